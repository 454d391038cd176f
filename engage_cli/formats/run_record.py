"""run.json: what `run` was told for a folder, so that later commands go on obeying it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from engage_cli.formats import timeline_table
from engage_cli.formats.common import Json, check_format, format_name, original_of
from engage_cli.formats.lines import dumps, first_kind, read_lines, write_text
from engage_cli.formats.schema.settings import Settings
from engage_cli.runtime.errors import EngageError

FILE = "run.json"
_TRACKING = ("preset", "window", "detect", "track")


@dataclass(frozen=True)
class RunRecord:
    exclude: list[str] = field(default_factory=list)
    target: str | None = None
    model: list[str] = field(default_factory=list)
    """Its absolute path, and its path from the folder, since either may outlast a move."""
    footage: dict[str, str] = field(default_factory=dict)
    """The original's hash for each recording that the folder then held."""
    tracking: Json = field(default_factory=dict)
    """The settings on which the students' ids depend."""


def split_recording(text: str) -> tuple[str, str]:
    """Give the recording that an exclusion names, or "", and whom it leaves out."""
    recording, _, what = text.strip().rpartition(":")
    return recording, what.strip()


def tracking_of(settings: Settings) -> Json:
    return {key: settings.get(key) for key in _TRACKING}


def is_record(path: Path) -> bool:
    try:
        return str(json.loads(path.read_bytes())["format"]).startswith("engage.run/")
    except (OSError, ValueError, KeyError, TypeError):
        return False


def read_record(folder: Path) -> RunRecord | None:
    """Where there is no record, the timeline's settings tell all of it but the model."""
    path = folder / FILE
    if not path.is_file():
        return _from_timeline(folder / timeline_table.FILE)
    try:
        fields = json.loads(path.read_bytes())
        check_format(fields, path, "run")
        return RunRecord(**{key: fields[key] for key in asdict(RunRecord())})
    except (ValueError, KeyError):
        raise EngageError(f"{path} is damaged. Delete it, and give run its flags again.") from None


def _from_timeline(path: Path) -> RunRecord | None:
    if not path.is_file() or first_kind(path) != "timeline":
        return None
    footage, settings = {}, {}
    for line in read_lines([path], "timeline"):
        footage[line["recording"]] = original_of(line["footage"] or "")
        settings = line["settings"]
    told = settings.get("measure", {})
    target = None if told.get("target") == "auto" else told.get("target")
    return RunRecord(told.get("exclude", []), target, [], footage, tracking_of(settings))


def joined(folders: Sequence[Path]) -> RunRecord | None:
    """Give the exclusions of merged folders, each kept to the recordings that it was given for."""
    records = [record for record in map(read_record, folders) if record and record.exclude]
    if not records:
        return None
    exclude = []
    for record in records:
        for name, what in map(split_recording, record.exclude):
            exclude += [f"{recording}:{what}" for recording in ([name] if name else record.footage)]
    footage = {name: hashed for record in records for name, hashed in record.footage.items()}
    return RunRecord(list(dict.fromkeys(exclude)), footage=footage, tracking=records[0].tracking)


def write_record(folder: Path, record: RunRecord) -> None:
    write_text([dumps({"format": format_name("run"), **asdict(record)})], folder / FILE)
