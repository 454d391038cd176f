"""What lines, stores and model files share: format names, settings and clip ids."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from engage_cli.runtime.errors import EngageError, some

Json = dict[str, Any]
"""An object of unknown shape. Whatever has a known one is declared in `schema/`."""

HEADER = ("clip", "recording", "source", "footage", "start", "seconds", "size")
"""The fields that say which footage a line or an array is about."""

VIDEO_EXTENSIONS = frozenset(
    {".3g2", ".3gp", ".264", ".265", ".asf", ".avi", ".dv", ".f4v", ".flv", ".h264", ".h265"}
    | {".hevc", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".mxf", ".nut", ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv"}
    | {".3gpp", ".avc", ".dav", ".divx", ".ivf", ".m1v", ".m2p", ".mjpeg", ".mjpg", ".mpe", ".mpv"}
    | {".ogm", ".tod", ".trp", ".y4m"}
)

IMAGE_EXTENSIONS = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

_FORMAT_PREFIX = "engage."

_VERSIONS = {"predictions": 2, "timeline": 2}
"""The kinds that are past version 1. `migrations.py` reads the earlier ones."""

_WRITERS = {
    "manifest": "normalize",
    "frames": "normalize",
    "detections": "detect",
    "tracks": "track",
    "scene": "embed-scene",
    "predictions": "predict",
    "timeline": "measure",
    "model": "train",
    "metrics": "cv",
}
"""The command that writes each kind, where it is not named after it."""


def format_name(kind: str) -> str:
    """Name the format that this release writes.

    Args:
        kind: Such as "tracks".

    Returns:
        Such as "engage.tracks/1".
    """
    return _versioned_name(kind, _latest_version(kind))


def _latest_version(kind: str) -> int:
    return _VERSIONS.get(kind, 1)


def _versioned_name(kind: str, version: int) -> str:
    return f"{_FORMAT_PREFIX}{kind}/{version}"


def kind_of(record: object) -> str | None:
    """Tell what a record is by its `format`.

    Args:
        record: Any parsed JSON.

    Returns:
        Such as "tracks" for engage.tracks/1, or None if engage did not write the record.
    """
    name = record.get("format") if isinstance(record, dict) else None
    if isinstance(name, str) and name.startswith(_FORMAT_PREFIX):
        return name.removeprefix(_FORMAT_PREFIX).partition("/")[0]
    return None


def check_format(record: object, where: object, *kinds: str) -> str:
    """Check that a record is of a kind and a version that can be read here.

    Args:
        record: Any parsed JSON.
        where: Its file or line, for messages.
        *kinds: The kinds that belong here. None means any.

    Returns:
        The record's kind.

    Raises:
        EngageError: The record is foreign, of another kind or newer.
    """
    kind = kind_of(record)
    if kind is None or not isinstance(record, dict):
        wanted = _describe_kinds(kinds) or "its output"
        raise EngageError(f"{where} was not written by engage. Give {wanted}.")
    if kinds and kind not in kinds:
        wanted = _describe_kinds(kinds)
        raise EngageError(f"{where} holds {kind}, but {wanted} belongs here. Give that instead.")
    versions = range(1, _latest_version(kind) + 1)
    if record["format"] not in [_versioned_name(kind, version) for version in versions]:
        raise EngageError(
            f"{where} has format {record['format']}, newer than the {format_name(kind)} that "
            "this version reads. Upgrade engage-cli."
        )
    return kind


def _describe_kinds(kinds: tuple[str, ...]) -> str:
    return " or ".join(f"{kind} (from `engage {_WRITERS.get(kind, kind)}`)" for kind in kinds)


_DIFFERENCES_SHOWN = 3


def differences(found: Mapping[str, object], wanted: Mapping[str, object]) -> str:
    """Describe how two sets of settings differ. A missing setting counts as null.

    Args:
        found: The settings of what is there.
        wanted: The settings that it should have.

    Returns:
        Such as "flow size is 64, not 128", or "" if they do not differ.
    """
    return some(_each_difference(found, wanted, ""), most=_DIFFERENCES_SHOWN)


def _each_difference(found: object, wanted: object, name: str) -> Iterator[str]:
    if isinstance(found, dict) and isinstance(wanted, dict):
        for key in found | wanted:
            yield from _each_difference(found.get(key), wanted.get(key), f"{name} {key}".strip())
    elif found != wanted:
        yield f"{name} is {json.dumps(found)}, not {json.dumps(wanted)}"


def shared_differences(found: Mapping[str, object], wanted: Mapping[str, object]) -> str:
    """Describe how two sets of settings differ in the steps that both have.

    Args:
        found: The settings of what is there.
        wanted: The settings that it should have.

    Returns:
        As `differences` does.
    """
    shared = [key for key in found if key in wanted]
    return differences({key: found[key] for key in shared}, {key: wanted[key] for key in shared})


def other_settings(output: object, change: str) -> EngageError:
    """Word the refusal to continue an output with other settings than it has.

    Args:
        output: Its path.
        change: From `differences`.

    Returns:
        The error to raise.
    """
    return EngageError(
        f"{output} was made with other settings ({change}). "
        "Choose another output, or replace it with --overwrite."
    )


def unlike_settings(name: object, reference: object, change: str) -> EngageError:
    """Word the refusal to combine two inputs whose settings differ.

    Args:
        name: The input to make again.
        reference: What it was compared with.
        change: From `differences`.

    Returns:
        The error to raise.
    """
    return EngageError(
        f"{name} was made with other settings than {reference} ({change}). "
        "Make it again with the same ones."
    )


_FILE_NAME_BYTES = 255
"""The most that common file systems allow."""


def id_fault(clip: str) -> str | None:
    """Say why an id cannot name an array below a store.

    Args:
        clip: The id, whose parts between slashes become folders.

    Returns:
        The reason, worded to follow the id, or None if the id is sound.
    """
    for part in clip.split("/"):
        if not part.strip(".") or part.casefold() == "zarr.json":
            return f"has the part {part!r}"
        if "\\" in part or "\0" in part:
            return "has a backslash or a null character"
        if len(part.encode(errors="replace")) > _FILE_NAME_BYTES:
            return f"has a part longer than {_FILE_NAME_BYTES} bytes"
    return None


IMPORTED = "imported-"
"""How the `footage` of an import begins. The rest is a hash of its own file."""


def original_of(footage: str) -> str:
    """Give the hash of the original file.

    Args:
        footage: Of an original, or of a normalised copy, which begins with its original's.

    Returns:
        The hash alone.
    """
    return footage.partition("-")[0]


def with_fps(footage: str, fps: float) -> str:
    """Name a raw stream at the rate that the user gave. At another rate it is other footage.

    Args:
        footage: The hash of the file.
        fps: Frames a second.

    Returns:
        The `footage` to record.
    """
    return f"{footage}-{fps:.6f}fps"


def given_fps(footage: str) -> float | None:
    """Undo `with_fps`.

    Args:
        footage: As it is recorded.

    Returns:
        The frames a second that the user gave, or None if the file has its own.
    """
    match = re.match(r"\w+-(\d+\.\d+)fps", footage)
    return float(match[1]) if match else None
