"""Finding the clip or recording that a table's cell names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from engage_cli.formats.common import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS, Json
from engage_cli.runtime.errors import EngageError, some

WINDOW_ID = re.compile(r"@\d{6}$")
"""How the id of a window ends."""
_Parts = tuple[str, ...]


@lru_cache(16)  # One name is asked for several times in a row.
def path_parts(name: str, with_extension: bool = True) -> _Parts:
    """Give a path's parts from the file's name upwards."""
    path = unicodedata.normalize("NFC", name.strip().replace("\\", "/")).casefold()
    parts = [part for part in reversed(path.split("/")) if part not in ("", ".")]
    if with_extension and parts:
        stem, _, extension = parts[0].rpartition(".")
        if stem and (f".{extension}" in VIDEO_EXTENSIONS or f".{extension}" in IMAGE_EXTENSIONS):
            parts[0] = stem
    if path.startswith("/"):
        parts.append("/")
    return tuple(map(str.strip, parts))


def _shared(a: _Parts, b: _Parts) -> int:
    return next(
        (n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


class NameIndex:
    """Matches ids, paths and bare file names, with either slash and in any letter case."""

    def __init__(self, headers: Mapping[str, Json], names: Iterable[str]) -> None:
        self._clips: dict[str, list[str]] = defaultdict(list)
        self._paths: dict[str, tuple[_Parts, _Parts]] = {}
        """The parts of each id, and of its source."""
        self._exactly: dict[_Parts, list[str]] = defaultdict(list)
        self._ending_in: dict[_Parts, list[str]] = defaultdict(list)
        for clip, header in headers.items():
            for name in {clip, header["recording"]}:
                self._clips[name].append(clip)
                if name not in self._paths:
                    self._add(name, header["source"])
        self.doubtful: list[str] = []
        """The names with a folder that were matched by their last part alone."""
        self._folders = {
            level
            for name in set(names)
            if "/" in name or "\\" in name
            for level in enumerate(path_parts(name))
        }

    def _add(self, name: str, source: str) -> None:
        parts = path_parts(name, with_extension=False)
        self._paths[name] = parts, parts[:1] + path_parts(source)[1:]
        self._exactly[parts].append(name)
        for length in range(1, len(parts) + 1):
            self._ending_in[parts[:length]].append(name)

    def _candidates(self, parts: _Parts) -> list[str]:
        """Give the ids that end in the name or that it ends in. Thousands may share a file name."""
        if parts in self._exactly:
            return self._exactly[parts]
        shorter = [key for n in range(1, len(parts)) for key in self._exactly.get(parts[:n], ())]
        return shorter + self._ending_in.get(parts, [])

    def find(self, name: str, where: str) -> list[str]:
        """Give the clips of the one thing that `name` means, or none."""
        readings = dict.fromkeys([path_parts(name), path_parts(name, with_extension=False)])
        for parts in filter(None, readings):
            fits = {key: self._fit(parts, *self._paths[key]) for key in self._candidates(parts)}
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
