"""Giving each clip its label. Every row and clip that is left out is counted and named."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from engage_cli.formats.common import Json
from engage_cli.formats.labels import LabelSource
from engage_cli.formats.schema.values import Scale
from engage_cli.formats.table import comparable
from engage_cli.labels.cameras import Camera
from engage_cli.labels.classes import NO_LABEL, order_classes, scale_of
from engage_cli.labels.matching import OTHER_FOOTAGE, match_rows, track_key
from engage_cli.labels.rows import Row, plain_row, read_rows, split_named
from engage_cli.labels.verdicts import CONTRADICTED, UNLABELLED, decide
from engage_cli.runtime.errors import EngageError, InputError, UsageError, some
from engage_cli.runtime.memory import without_collection
from engage_cli.runtime.reporter import Reporter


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


def track_headers(headers: Mapping[str, Json]) -> dict[str, Json]:
    """Give a header for each student of each clip, with their `track`."""
    return {
        track_key(clip, track): {**header, "track": track}
        for clip, header in sorted(headers.items())
        for track in sorted(header["students"])
    }


def name_tracks(rows: Iterable[Row]) -> bool:
    """Say whether the rows are about single students. All that have a label must agree."""
    kinds = {bool(row.track_text): row for row in rows if comparable(row.label) not in NO_LABEL}
    if len(kinds) > 1:
        raise EngageError(
            f"{kinds[True].where} labels a track, but {kinds[False].where} a whole clip. "
            "Keep the two kinds in separate tables, and give one kind at a time."
        )
    return True in kinds


@without_collection()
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
        rows = read_rows(source.tables, source.label_column, source.clip_column, columns, notes)
    else:
        rows = [plain_row(c, PurePosixPath(c).parent.name) for c in headers if "/" in c]
    rename = source.rename
    if unused := sorted(set(rename) - {comparable(row.label) for row in rows}):
        notes["names in --map that no row has"] = unused
    by_track = name_tracks(rows)
    if by_track and not all("students" in header for header in headers.values()):
        raise UsageError(
            f"{some(source.tables)} labels tracks, which only features with a tubes store have. "
            "Give the folder from `engage extract`."
        )
    found = match_rows(rows, headers, rename, notes, cameras if source.tables else None)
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
        remedy = (
            "Check the names and times in" if source.tables else "Sort them into folders, or give"
        )
        if OTHER_FOOTAGE in notes:
            remedy = "Label this footage, since other videos of these names were labelled in"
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


def _fields(header: Json, rows: list[Row]) -> dict[str, set[str]]:
    """Collect the rows' cells, and what the layouts of the public datasets say besides."""
    fields: dict[str, set[str]] = defaultdict(set)
    tables = defaultdict(list)
    for row in rows:
        tables[row.layout].append(row.cells)
    for layout, table in tables.items():
        for key in {*layout.positions, *layout.defaults}:
            position, default = layout.positions.get(key), layout.defaults.get(key, "")
            written = {default} if position is None else {c[position] or default for c in table}
            for cell in filter(None, written):
                fields[key].add((key == "split" and split_named(cell)) or comparable(cell))
    parts = PurePosixPath(header["source"]).with_suffix("").parts
    if "subject" not in fields:
        if match := re.match(r"subject_(\d+)_", parts[-1], re.IGNORECASE):  # EngageNet
            fields["subject"].add(match[1])
        elif len(parts) > 3 and parts[-1] == parts[-2] and parts[-1].startswith(parts[-3]):
            fields["subject"].add(comparable(parts[-3]))  # DAiSEE
    if "split" not in fields:
        folders = PurePosixPath(header["recording"]).parent.parts
        if splits := {split for folder in folders if (split := split_named(folder))}:
            fields["split"] = splits
    return dict(fields)
