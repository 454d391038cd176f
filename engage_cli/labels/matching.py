"""Which windows each row of a label table bears on."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from engage_cli.formats.common import Json
from engage_cli.formats.table import comparable
from engage_cli.labels.cameras import Camera, by_file, lesson_lengths
from engage_cli.labels.classes import class_of
from engage_cli.labels.names import WINDOW_ID, NameIndex
from engage_cli.labels.rows import Layout, Row, footage_cell, sheet_subjects
from engage_cli.labels.time_units import check_units, recording_lengths
from engage_cli.labels.verdicts import end_of
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError

UNMATCHED, BLANK = "labels without a clip", "rows without a label"
OTHER_FOOTAGE = (
    "labels left out, since they were given to another video of that name; if it is a copy of "
    "the same lesson, empty their footage cells"
)
_SLACK = 1e-6

Labelled = tuple[str, Row]
"""A row with its class."""


@dataclass(frozen=True)
class _Target:
    """What one name in a table means: a clip, or the windows of a recording in their order."""

    recording: str
    clips: list[str]
    starts: list[float]
    ends: list[float]
    footage: str

    def is_other_footage(self, row: Row) -> bool:
        return bool(row.footage and self.footage) and row.footage != self.footage

    def covered(self, interval: tuple[float, float] | None) -> list[str]:
        if interval is None:
            return self.clips
        first = bisect_right(self.ends, interval[0] + _SLACK)
        return self.clips[first : bisect_left(self.starts, interval[1] - _SLACK)]


def track_key(clip: str, track: int | None) -> str:
    return clip if track is None else f"{clip}#{track}"


def with_classes(rows: Sequence[Row], rename: Mapping[str, str], notes: Json) -> list[Labelled]:
    """Give the rows that have a label, and note the others."""
    examples = {row.label: row for row in rows}
    classes = {text: class_of(row, rename) for text, row in examples.items()}
    labelled = []
    for row in rows:
        if (label := classes[row.label]) is None:
            notes[BLANK].append(f"{row.name or row.layout.sheet} ({row.where})")
        else:
            labelled.append((label, row))
    return labelled


def match_rows(
    rows: list[Row],
    headers: Mapping[str, Json],
    rename: Mapping[str, str],
    notes: Json,
    cameras: Mapping[str, Camera] | None = None,
) -> dict[str, list[Labelled]]:
    """Give the rows that bear on each clip or track. Refuse a table whose times are misread."""
    lengths = recording_lengths(headers.values())
    if cameras:
        lessons = lesson_lengths(cameras, lengths)
        timed = _named(rows, set(lessons))
        names = {row.name or "" for row in timed}
        check_units(
            timed, {n: (n, lessons[comparable(n)]) for n in names if comparable(n) in lessons}
        )
        rows = list(by_file(rows, cameras))
    rows = _named(rows, set(lengths))
    labelled = with_classes(rows, rename, notes)
    targets = _targets(labelled, (row.name or "" for row in rows), headers, notes)

    # A row that names a window needs no times to be placed, and one of a lesson was judged above.
    about = {
        name: (target.recording, lengths[target.recording])
        for name, target in targets.items()
        if not WINDOW_ID.search(name)
    }
    placed = [
        row
        for _, row in labelled
        if row.name in targets and not targets[row.name].is_other_footage(row)
    ]
    check_units([row for row in placed if not row.in_lesson_time], about)
    untimed = (row for row in placed if row.layout.time_columns)
    refuse_hidden_times(row for row in untimed if len(targets[row.name or ""].clips) > 1)
    return _by_window(labelled, targets, headers, notes)


def refuse_hidden_times(rows: Iterable[Row]) -> None:
    """Refuse rows that would label a whole recording, though they seem to be about a moment."""
    firsts: dict[tuple[Layout, str | None, str, str], Row] = {}
    for row in rows:
        if (times := row.layout.time_columns) is None:
            continue
        if times.likely:
            raise times.refusal()
        if times.numeric:
            first = firsts.setdefault((row.layout, row.name, row.rater, row.track_text), row)
            if apart := [
                name for n, name in times.numeric.items() if row.cells[n] != first.cells[n]
            ]:
                raise times.refusal(apart)


def too_many_windows(row: Row) -> EngageError:
    return EngageError(
        f"{row.where}: the rows up to here cover more windows in sum than the limit of "
        f"{limits.LABELLED_WINDOWS:,}. Check their times, or split the table."
    )


def _named(rows: list[Row], candidates: set[str]) -> list[Row]:
    """Give the rows of coding sheets the name of what they are about."""
    if not (subjects := sheet_subjects(rows, candidates)):
        return rows
    return [
        replace(row, name=subjects[row.layout.sheet]) if row.name is None else row for row in rows
    ]


def _targets(
    labelled: list[Labelled], names: Iterable[str], headers: Mapping[str, Json], notes: Json
) -> dict[str, _Target]:
    index = NameIndex(dict(sorted(headers.items())), names)
    targets = {}
    firsts: dict[str, Row] = {}
    for _, row in labelled:
        firsts.setdefault(row.name or "", row)
    for name, row in firsts.items():
        if clips := index.find(name, row.where):
            first = headers[clips[0]]
            starts = [headers[clip]["start"] for clip in clips]
            ends = [end_of(headers[clip]) for clip in clips]
            targets[name] = _Target(first["recording"], clips, starts, ends, footage_cell(first))
    if index.doubtful:
        notes["rows matched by file name, though they name another folder"] = index.doubtful
    return targets


def _by_window(
    labelled: list[Labelled],
    targets: Mapping[str, _Target],
    headers: Mapping[str, Json],
    notes: Json,
) -> dict[str, list[Labelled]]:
    found = defaultdict(list)
    # A row about a lesson comes once for each camera, with the same cells. One match is enough.
    matched: set[int] = set()
    missed: dict[int, Row] = {}
    long_rows, total = set(), 0
    for entry in labelled:
        row = entry[1]
        target = targets.get(row.name or "")
        if row.footage and target and target.is_other_footage(row):
            notes[OTHER_FOOTAGE].append(f"{row.name} ({row.where})")
            continue
        clips = target.covered(row.interval) if target else []
        if len(clips) > 1:  # A repeated row adds nothing, and would cost as much again.
            if (identity := (row.layout, row.name, row.cells)) in long_rows:
                continue
            long_rows.add(identity)
        total += len(clips)
        if total > limits.LABELLED_WINDOWS:
            raise too_many_windows(row)
        if row.track_text:
            track = row.track
            students = (c for c in clips if track in headers[c].get("students", ()))
            clips = [track_key(clip, track) for clip in students]
        for key in clips:
            found[key].append(entry)
        if not clips:
            missed.setdefault(id(row.cells), row)
        elif row.in_lesson_time:
            matched.add(id(row.cells))
    if unmatched := [row for cells, row in missed.items() if cells not in matched]:
        notes[UNMATCHED] = [f"{track_key(r.name or '', r.track)} ({r.where})" for r in unmatched]
    return found
