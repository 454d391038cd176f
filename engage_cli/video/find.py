"""From the paths that a user gives to recordings with ids."""

import mimetypes
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from engage_cli.formats.common import VIDEO_EXTENSIONS, Json, given_fps, id_fault, kind_of
from engage_cli.formats.store import Store, is_store, read_attributes
from engage_cli.runtime.arrays import Picture
from engage_cli.runtime.errors import EngageError, InputError, UsageError, some
from engage_cli.runtime.files import StrPath, absolute
from engage_cli.runtime.reporter import Reporter
from engage_cli.video.container import is_video
from engage_cli.video.origin import read_origin

UNFINISHED = ".unfinished-normalize-"
"""How the name of a file begins that marks a folder while a job writes to it."""
_CLUTTER = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "recycler"}
_DATA_EXTENSIONS = {".engage", ".jsonl", ".npy", ".pt"}
_SIDECAR_BYTES = 16 * 2**20
"""The indexes and logs that cameras write beside their recordings are smaller."""


@dataclass(frozen=True)
class Source:
    """A recording that has been found and not yet opened."""

    id: str
    path: Path
    bytes: int
    origin: Json | None = None
    """The record of the original, if `normalize` wrote this."""
    store: Store | None = None
    """The frames store that holds it, if it is no video file."""
    fps: float | None = None
    """The user's word on its frame rate. It counts only if the file states none."""
    pictures: Sequence[Picture] = field(default=(), repr=False, compare=False)
    """Its frames, if they are in memory. They are `fps` apart, and `path` is only a name."""


def find_sources(
    inputs: Sequence[StrPath], reporter: Reporter, exclude: Path | None = None
) -> list[Source]:
    """List the recordings in files, folders and frames stores. `exclude` is a folder to skip."""
    what = "video files, such as .mp4, .mov, .avi or .mkv"
    return find_files(inputs, reporter, VIDEO_EXTENSIONS, what, exclude)


def find_files(
    inputs: Sequence[StrPath],
    reporter: Reporter,
    extensions: Set[str],
    what: str,
    exclude: Path | None = None,
) -> list[Source]:
    """List the files that are given, and those with one of the `extensions` in folders."""
    found: dict[tuple[str, Path], Source] = {}
    skipped = {exclude.resolve()} if exclude else set()
    for given in inputs:
        path = absolute(given)
        if not path.exists():
            raise UsageError(f"{given}: no such file or folder. Only local files are read.")
        if is_store(path):
            sources = list(_in_store(path, ""))
        elif marks := sorted(path.glob(f"{UNFINISHED}*")):
            raise EngageError(
                f"{given} is unfinished: the normalize that writes it was stopped or is still "
                f"running. Run it again, or to use what is there, delete {marks[0]}."
            )
        elif path.is_dir():
            sources = list(_in_folder(path, "", skipped, reporter, extensions))
        else:
            sources = [source_of(path)]
        if not sources:
            raise EngageError(f"{given} holds no {what}.")
        found.update({(source.id, source.path): source for source in sources})
    usable = []
    for source in found.values():
        if fault := id_fault(source.id):
            reporter.problem(InputError(source.path, f"its id {fault}. Rename it"))
        else:
            usable.append(source)
    _refuse_clashes(usable)
    return usable


def source_of(path: Path, prefix: str = "") -> Source:
    # macOS writes accents as two characters; label tables have them as one.
    name = unicodedata.normalize("NFC", prefix + path.stem)
    return Source(name, path, path.stat().st_size if path.exists() else 0, read_origin(path))


def recorded_sources(headers: Iterable[Json]) -> list[Source]:
    """List the recordings that lines or stored clips name, whether or not they are still there."""
    by_recording = {header["recording"]: header for header in headers}
    return [recorded_source(header) for header in by_recording.values()]


def recorded_source(header: Json) -> Source:
    """Give the recording that a line or a stored clip names, at the rate that it was read at."""
    source = source_of(Path(header["source"]))
    return replace(source, id=header["recording"], fps=given_fps(header["footage"] or ""))


def _in_store(path: Path, prefix: str) -> Iterator[Source]:
    store = Store(path, "frames")
    for name, origin in store.clips().items():
        yield Source(prefix + name, path / name, origin["frames"], origin, store)


def _in_folder(
    folder: Path, prefix: str, seen: set[Path], reporter: Reporter, extensions: Set[str]
) -> Iterator[Source]:
    seen = seen | {folder.resolve()}
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        reporter.problem(InputError(folder, f"cannot be read: {error.strerror}"))
        return
    for path in children:
        if path.name.startswith(".") or path.name.casefold() in _CLUTTER:
            continue
        if not path.is_dir():
            if path.suffix.casefold() in extensions:
                yield source_of(path, prefix)
            elif extensions is VIDEO_EXTENSIONS and _may_be_video(path):
                reporter.warn(
                    f"{path} is passed over for its extension. If it is a recording, give the "
                    "file itself as an input."
                )
        elif path.resolve() in seen:
            continue
        elif not is_store(path):
            yield from _in_folder(path, f"{prefix}{path.name}/", seen, reporter, extensions)
        elif kind_of(read_attributes(path)) == "frames":
            reporter.note(f"{path} is left out. To use its frames, give it as an input.")


def _may_be_video(path: Path) -> bool:
    """Tell a recording under an unusual name, or in a maker's own format, from a sidecar file."""
    media_type, _ = mimetypes.guess_type(path)
    if media_type and media_type.startswith(("text/", "image/", "audio/")):
        return False
    if not path.is_file() or path.suffix.casefold() in _DATA_EXTENSIONS:
        return False
    return is_video(path) or (media_type is None and path.stat().st_size > _SIDECAR_BYTES)


def _refuse_clashes(sources: list[Source]) -> None:
    # Letter case is ignored, as the file systems of macOS and Windows ignore it.
    by_id: dict[str, Source] = {}
    for source in sources:
        if (other := by_id.setdefault(source.id.casefold(), source)) is not source:
            raise EngageError(
                f"{other.path} and {source.path} both have the id {source.id!r}. "
                "Rename one, or give a folder above both."
            )
    for name, source in by_id.items():
        for parent in Path(name).parents[:-1]:
            if holder := by_id.get(str(parent)):
                raise EngageError(
                    f"The id of {holder.path} is the folder of {source.path}. Rename one."
                )
        if holder := by_id.get(match[1] if (match := re.fullmatch(r"(.*)@\d{6}", name)) else ""):
            raise EngageError(f"{source.path} is named like a window of {holder.path}. Rename it.")


def inherited_preset(sources: Sequence[Source]) -> str:
    """Give the preset that `normalize` wrote the sources with."""
    presets = {s.origin["settings"]["preset"] if s.origin else "default": s for s in sources}
    if len(presets) > 1:
        examples = some(f"{source.path} ({name})" for name, source in presets.items())
        raise UsageError(f"The inputs have different presets: {examples}. Choose one by --preset.")
    return next(iter(presets), "default")
