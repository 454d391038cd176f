"""Finding the clip or recording that a table's cell names."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from engage_cli.formats.common import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS, Json
from engage_cli.runtime.errors import EngageError, some

_Parts = tuple[str, ...]


def path_parts(name: str, with_extension: bool = True) -> _Parts:
    """Give a path's parts from the file's name upwards."""
    path = PurePosixPath(unicodedata.normalize("NFC", name.strip().replace("\\", "/")).casefold())
    if with_extension and (path.suffix in VIDEO_EXTENSIONS or path.suffix in IMAGE_EXTENSIONS):
        path = path.with_suffix("")
    return tuple(part.strip() for part in reversed(path.parts))


def _shared(a: _Parts, b: _Parts) -> int:
    return next(
        (n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


class NameIndex:
    """Matches ids, paths and bare file names, with either slash and in any letter case."""

    def __init__(self, headers: Mapping[str, Json], names: Iterable[str]) -> None:
        self._clips: dict[str, list[str]] = defaultdict(list)
        self._by_file: dict[str, dict[str, tuple[_Parts, _Parts]]] = defaultdict(dict)
        for clip, header in headers.items():
            for name in {clip, header["recording"]}:
                self._clips[name].append(clip)
                own = path_parts(name, with_extension=False)
                self._by_file[own[0]][name] = (own, own[:1] + path_parts(header["source"])[1:])
        self.doubtful: list[str] = []
        """The names with a folder that were matched by their last part alone."""
        self._folders = {level for name in names for level in enumerate(path_parts(name))}

    def find(self, name: str, where: str) -> list[str]:
        """Give the clips of the one thing that `name` means, or none."""
        readings = dict.fromkeys([path_parts(name), path_parts(name, with_extension=False)])
        for parts in filter(None, readings):
            candidates = self._by_file.get(parts[0], {})
            fits = {key: self._fit(parts, *known) for key, known in candidates.items()}
            if not any(fits.values()):
                continue
            top = max(fits.values())
            best = sorted(key for key, fit in fits.items() if fit == top)
            if len(best) > 1:
                raise EngageError(
                    f"{where}: {name!r} may be any of {some(best, 10)}. Write its folder too."
                )
            if top == 1 < len(parts):
                self.doubtful.append(name)
            return self._clips[best[0]]
        return []

    def _fit(self, name: _Parts, own: _Parts, source: _Parts) -> int:
        shared = _shared(name, own)
        if name == own:
            return 10**6
        if shared < min(len(name), len(own)):
            return 0
        # Above its id a path may have changed, as when a folder is moved. But a file in "high"
        # is not the one that a row calls low/view12, in a table that also uses "high".
        level = _shared(name, source)
        if (
            shared <= level < min(len(name), len(source))
            and (level, source[level]) in self._folders
        ):
            return 0
        return max(shared, level)
