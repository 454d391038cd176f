"""What lines, stores and model files share: format names, settings and clip ids."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from engage_cli.runtime.errors import EngageError, some

Json = dict[str, Any]

_VERSIONS = {"predictions": 2, "timeline": 2}
"""The kinds that are past version 1. `migrations.py` reads the earlier ones."""
HEADER = ("clip", "recording", "source", "footage", "start", "seconds", "size")
"""The fields that say which footage a line or an array is about."""

IMPORTED = "imported-"
"""How the `footage` of an import begins. The rest is a hash of its own file."""

VIDEO_EXTENSIONS = frozenset(
    {".3g2", ".3gp", ".264", ".265", ".asf", ".avi", ".dv", ".f4v", ".flv", ".h264", ".h265"}
    | {".hevc", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".mxf", ".nut", ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv"}
    | {".3gpp", ".avc", ".dav", ".divx", ".ivf", ".m1v", ".m2p", ".mjpeg", ".mjpg", ".mpe", ".mpv"}
    | {".ogm", ".tod", ".trp", ".y4m"}
)

IMAGE_EXTENSIONS = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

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


def format_name(kind: str) -> str:
    return f"engage.{kind}/{_VERSIONS.get(kind, 1)}"


def kind_of(record: object) -> str | None:
    """Give "tracks" for a record of format engage.tracks/1, and None for a foreign one."""
    name = record.get("format") if isinstance(record, dict) else None
    if isinstance(name, str) and name.startswith("engage."):
        return name.removeprefix("engage.").partition("/")[0]
    return None


def check_format(record: object, where: object, *kinds: str) -> str:
    """Return the record's kind, which must be one of `kinds` if any are given."""
    kind = kind_of(record)
    wanted = " or ".join(f"{k} (from `engage {_WRITERS.get(k, k)}`)" for k in kinds)
    if kind is None or not isinstance(record, dict):
        raise EngageError(f"{where} was not written by engage. Give {wanted or 'its output'}.")
    if kinds and kind not in kinds:
        raise EngageError(f"{where} holds {kind}, but {wanted} belongs here. Give that instead.")
    readable = [f"engage.{kind}/{version}" for version in range(1, _VERSIONS.get(kind, 1) + 1)]
    if record["format"] not in readable:
        raise EngageError(
            f"{where} has format {record['format']}, newer than the {format_name(kind)} that "
            "this version reads. Upgrade engage-cli."
        )
    return kind


def differences(found: Mapping[str, object], wanted: Mapping[str, object]) -> str:
    """Describe how two sets of settings differ, or return "" if they do not."""

    def walk(a: Any, b: Any, name: str) -> Iterator[str]:
        if isinstance(a, dict) and isinstance(b, dict):
            for key in {**a, **b}:
                yield from walk(a.get(key), b.get(key), f"{name} {key}".strip())
        elif a != b:
            yield f"{name} is {json.dumps(a)}, not {json.dumps(b)}"

    return some(walk(found, wanted, ""), most=3)


def shared_differences(found: Mapping[str, object], wanted: Mapping[str, object]) -> str:
    """Describe how two sets of settings differ in the steps that both have."""
    both = [key for key in found if key in wanted]
    return differences({key: found[key] for key in both}, {key: wanted[key] for key in both})


def other_settings(output: object, change: str) -> EngageError:
    return EngageError(
        f"{output} was made with other settings ({change}). "
        "Choose another output, or replace it with --overwrite."
    )


def id_fault(clip: str) -> str | None:
    """Say why an id cannot name an array below a store, if it cannot."""
    for part in clip.split("/"):
        if not part.strip(".") or part.casefold() == "zarr.json":
            return f"has the part {part!r}"
        if "\\" in part or "\0" in part:
            return "has a backslash or a null character"
        if len(part.encode(errors="replace")) > 255:
            return "has a part longer than 255 bytes"
    return None


def unlike_settings(one: object, other: object, change: str) -> EngageError:
    return EngageError(
        f"{one} was made with other settings than {other} ({change}). "
        "Make it again with the same ones."
    )


def original_of(footage: str) -> str:
    """Give the original's hash, with which that of a normalised copy begins."""
    return footage.partition("-")[0]


def with_fps(footage: str, fps: float) -> str:
    """Name a raw stream at the rate that the user gave. At another rate it is other footage."""
    return f"{footage}-{fps:.6f}fps"


def given_fps(footage: str) -> float | None:
    """Undo `with_fps`."""
    match = re.match(r"\w+-(\d+\.\d+)fps", footage)
    return float(match[1]) if match else None
