"""The name and version that each record carries in its `format`."""

from engage_cli.runtime.errors import EngageError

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
