"""Giving each clip its label. Every row and clip that is left out is counted and named."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from engage_cli.formats.classes import NO_LABEL, Scale, class_of, order_classes, scale_of
from engage_cli.formats.common import Json
from engage_cli.formats.label_rows import Row, read_rows, sheet_subjects, split_named
from engage_cli.formats.lessons import Camera, by_file
from engage_cli.formats.names import NameIndex
from engage_cli.formats.table import fold
from engage_cli.formats.verdicts import CONTRADICTED, UNLABELLED, decide, end_of
from engage_cli.runtime.errors import EngageError, InputError, UsageError, some
from engage_cli.runtime.reporter import Reporter

_UNMATCHED, BLANK = "labels without a clip", "rows without a label"


@dataclass(frozen=True)
class LabelSource:
    """Where labels come from. Without `tables`, a clip's folder is its label."""

    tables: Sequence[Path] = ()
    label_column: str | None = None
    clip_column: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    """New names for classes. An empty one drops the class."""
    classes: Sequence[str] = ()
    """The order of an ordinal scale."""

    @property
    def rename(self) -> dict[str, str]:
        return {fold(old): fold(new) for old, new in self.mapping.items()}


@dataclass(frozen=True)
class Labels:
    by_clip: dict[str, str]
    """In order of id, whatever the order of the rows. The keys are those of `headers`."""
    fields: dict[str, dict[str, set[str]]]
    """For each clip and column, the values in the rows that gave it its label."""
    classes: list[str]
    ordinal: bool
    notes: dict[str, list[str]]
    """What was left out or is doubtful, by reason."""
    headers: dict[str, Json]
    """Of what is labelled: clips by id, or with `by_track` students by `track_key`."""
    by_track: bool
    uncertain: frozenset[str]
    """What a model chose for labelling. It is no fair sample, so it is never scored."""
    scale: Scale
    """Empty unless `ordinal`."""


def track_key(clip: str, track: int | None) -> str:
    return clip if track is None else f"{clip}#{track}"


def track_headers(headers: Mapping[str, Json]) -> dict[str, Json]:
    """Give a header for each student of each clip, with their `track`."""
    return {
        track_key(clip, track): {**header, "track": track}
        for clip, header in sorted(headers.items())
        for track in sorted(header["students"])
    }


def name_tracks(rows: Iterable[Row]) -> bool:
    """Say whether the rows are about single students. All that have a label must agree."""
    kinds = {row.track is not None: row.where for row in rows if fold(row.label) not in NO_LABEL}
    if len(kinds) > 1:
        raise EngageError(
            f"{kinds[True]} labels a track, but {kinds[False]} a whole clip. "
            "Keep the two kinds in separate tables, and give one kind at a time."
        )
    return True in kinds


def assign_labels(
    headers: Mapping[str, Json],
    source: LabelSource,
    reporter: Reporter,
    columns: Sequence[str] = (),
    cameras: Mapping[str, Camera] | None = None,
) -> Labels:
    """Label the clips. `columns` names others that the caller will ask for."""
    notes: dict[str, list[str]] = defaultdict(list)
    if source.tables:
        skipped: list[str] = []
        rows = read_rows(source.tables, source.label_column, source.clip_column, columns, skipped)
        notes.update({"sheets without labels": skipped} if skipped else {})
    else:
        rows = [_folder_row(clip) for clip in headers if "/" in clip]
    rows = list(by_file(rows, cameras)) if cameras and source.tables else rows
    rename = source.rename
    if unused := sorted(set(rename) - {fold(row.label) for row in rows}):
        notes["names in --map that no row has"] = unused
    by_track = name_tracks(rows)
    if by_track and not all("students" in header for header in headers.values()):
        raise UsageError(
            f"{some(source.tables)} labels tracks, which only features with a tubes store have. "
            "Give the folder from `engage extract`."
        )
    found = match_rows(rows, headers, rename, notes)
    units = track_headers(headers) if by_track else dict(sorted(headers.items()))
    by_clip, fields = {}, {}
    for key, header in units.items():
        verdict = decide(key, header, found.get(key, []), notes)
        if verdict.label is not None:
            by_clip[key], fields[key] = verdict.label, _fields(header, verdict.rows)
    if by_track and UNLABELLED in notes:
        notes["tracks without a label"] = notes.pop(UNLABELLED)
    report_notes(notes, source.tables, reporter)
    if not by_clip:
        remedy = "Check the names in" if source.tables else "Sort them into folders, or give"
        raise EngageError(
            f"None of the clips, such as {some(sorted(headers), 2)}, has a label. "
            f"{remedy} --labels."
        )
    classes, ordinal = order_classes(set(by_clip.values()), source.classes)
    labelled = {key: units[key] for key in by_clip}
    uncertain = frozenset(key for key in by_clip if any(row.uncertain for _, row in found[key]))
    scale = scale_of(set(classes), source.classes)
    return Labels(
        by_clip, fields, classes, ordinal, dict(notes), labelled, by_track, uncertain, scale
    )


def report_notes(notes: Json, tables: Sequence[Path], reporter: Reporter) -> None:
    for reason, names in notes.items():
        message = f"{reason} ({len(names)}): {some(names)}"
        if reason == CONTRADICTED:
            reporter.problem(InputError(some(tables), f"left out {message}"))
        else:
            reporter.warn(message)


def _folder_row(clip: str) -> Row:
    return Row(clip, clip, PurePosixPath(clip).parent.name, None, {}, "")


def match_rows(
    rows: list[Row], headers: Mapping[str, Json], rename: dict[str, str], notes: Json
) -> dict[str, list[tuple[str, Row]]]:
    """Give the rows that bear on each clip or track, each with its class."""
    index = NameIndex(dict(sorted(headers.items())), (row.name for row in rows if row.name))
    subjects = sheet_subjects(rows, {header["recording"] for header in headers.values()})
    found = defaultdict(list)
    unmatched: dict[str, str | None] = {}
    for row in rows:
        label = class_of(row, rename)
        name = subjects[row.sheet] if row.name is None else row.name
        if label is None:
            notes[BLANK].append(f"{name} ({row.where})")
            continue
        clips = index.find(name, row.where)
        if row.interval:
            start, end = row.interval
            first = bisect_right(clips, start + 1e-6, key=lambda c: end_of(headers[c]))
            clips = clips[first : bisect_left(clips, end - 1e-6, key=lambda c: headers[c]["start"])]
        if (track := row.track) is not None:
            clips = [clip for clip in clips if track in headers[clip].get("students", ())]
        # A row about a lesson comes once for each camera, and any one of them is a match.
        if clips or row.where not in unmatched:
            unmatched[row.where] = None if clips else f"{track_key(name, track)} ({row.where})"
        for clip in clips:
            found[track_key(clip, track)].append((label, row))
    if index.doubtful:
        notes["rows matched by file name, though they name another folder"] = index.doubtful
    if any(unmatched.values()):
        notes[_UNMATCHED] = [text for text in unmatched.values() if text]
    return found


def _fields(header: Json, rows: list[Row]) -> dict[str, set[str]]:
    """Collect the rows' cells, and what the layouts of the public datasets say besides."""
    fields: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for key, cell in row.fields.items():
            fields[key].add((key == "split" and split_named(cell)) or fold(cell))
    parts = PurePosixPath(header["source"]).with_suffix("").parts
    if "subject" not in fields:
        if match := re.match(r"subject_(\d+)_", parts[-1], re.IGNORECASE):  # EngageNet
            fields["subject"].add(match[1])
        elif len(parts) > 3 and parts[-1] == parts[-2] and parts[-1].startswith(parts[-3]):
            fields["subject"].add(fold(parts[-3]))  # DAiSEE
    if "split" not in fields:
        folders = PurePosixPath(header["recording"]).parent.parts
        if splits := {split for folder in folders if (split := split_named(folder))}:
            fields["split"] = splits
    return dict(fields)
