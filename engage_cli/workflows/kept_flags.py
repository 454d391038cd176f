"""What an earlier `run` was told for a folder, applied to the recordings that it holds now."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from engage_cli.formats import results
from engage_cli.formats.common import differences, original_of
from engage_cli.formats.features import kinds_in
from engage_cli.formats.run_record import RunRecord, read_record, split_recording, tracking_of
from engage_cli.measures.exclusion import is_student
from engage_cli.runtime.errors import UsageError, some
from engage_cli.runtime.files import StrPath, absolute
from engage_cli.runtime.reporter import Reporter

NONE = "none"
"""Given for --exclude or --model, it drops the earlier ones."""


def _is_none(text: StrPath) -> bool:
    return str(text).strip().casefold() == NONE


def given_exclusions(exclude: Sequence[str]) -> list[str]:
    return [text for text in exclude if not _is_none(text)]


def _originals(folder: Path) -> dict[str, str]:
    return {name: original_of(footage) for name, footage in results.stored_footage(folder).items()}


def record_of(
    folder: Path, exclude: Sequence[str], target: str | None, model: StrPath | None
) -> RunRecord:
    paths = []
    if model is not None:
        paths = [str(absolute(model)), os.path.relpath(Path(model).resolve(), folder.resolve())]
    tracking = tracking_of(kinds_in([folder]).get("tubes", {}))
    return RunRecord(list(exclude), target, paths, _originals(folder), tracking)


def kept_model(folder: Path, model: StrPath | None, reporter: Reporter) -> StrPath | None:
    if model is not None:
        return None if _is_none(model) else model
    record = read_record(folder)
    if record is None or not record.model:
        return None
    for path in (folder / place for place in record.model):
        if path.is_file():
            reporter.note(f"Kept from the last run: --model {path}. --model {NONE} drops it.")
            return path
    raise UsageError(
        f"The levels in {folder} are from {record.model[0]}, which is no longer there. "
        f"Say where it is by --model, or go on without levels by --model {NONE}."
    )


def kept_target(folders: Sequence[Path], target: str | None, reporter: Reporter) -> str | None:
    if target is not None:
        return None if target.strip().casefold() == "auto" else target
    targets = {(read_record(folder) or RunRecord()).target for folder in folders}
    if len(targets) > 1:
        raise UsageError(
            f"{some(folders)} were run with different targets. Give --target, or one at a time."
        )
    if kept := next(iter(targets), None):
        reporter.note(f"Kept from the last run: --target {kept}. --target auto drops it.")
    return kept


def kept_exclusions(
    folders: Sequence[Path], exclude: Sequence[str], reporter: Reporter, alone: bool = True
) -> list[str]:
    """Give the earlier exclusions and then `exclude`. `alone` says that nothing else is read."""
    if any(map(_is_none, exclude)):
        return given_exclusions(exclude)
    kept = [
        text
        for folder in folders
        for text in _exclusions_of(folder, reporter, alone and len(folders) == 1)
        if text not in exclude
    ]
    if kept:
        flags = " ".join(f"--exclude {text}" for text in kept)
        reporter.note(f"Kept from the last run: {flags}. --exclude {NONE} drops that.")
    return list(dict.fromkeys([*kept, *exclude]))


def _exclusions_of(folder: Path, reporter: Reporter, alone: bool) -> list[str]:
    record = read_record(folder)
    if record is None or not record.exclude:
        return []
    stored, texts = _originals(folder), []
    for text in record.exclude:
        name, what = split_recording(text)
        if not name and not is_student(what):
            texts += [text] if alone else [f"{recording}:{what}" for recording in stored]
            continue
        earlier = name or next(iter(record.footage), "")
        recordings = _showing(earlier, record, stored)
        if not is_student(what):  # A region is a place in the room, whatever the day.
            recordings = [earlier] if earlier in stored else recordings
        elif recordings:
            _check_same_ids(folder, record, text)
        if not recordings:
            reporter.warn(f"--exclude {text} is dropped: {folder} no longer holds that footage.")
        as_typed = not name and alone and len(stored) == 1
        texts += [text if as_typed else f"{recording}:{what}" for recording in recordings]
    return texts


def _showing(earlier: str, record: RunRecord, stored: Mapping[str, str]) -> list[str]:
    """Find the footage that a recording had then, which may since have been renamed."""
    same = [name for name, footage in stored.items() if footage == record.footage.get(earlier)]
    return [earlier] if earlier in same else same


def _check_same_ids(folder: Path, record: RunRecord, text: str) -> None:
    if change := differences(tracking_of(kinds_in([folder])["tubes"]), record.tracking):
        raise UsageError(
            f"{folder} was run with --exclude {text}, but its students have been numbered anew "
            f"({change}). Give --exclude {NONE}, and then the ids that the report shows."
        )
