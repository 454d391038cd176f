"""The windows that raters' tables are about, found without any video."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from engage_cli.formats.extensions import IMAGE_EXTENSIONS
from engage_cli.formats.labels import LabelSource
from engage_cli.formats.schema.values import Notes
from engage_cli.labels.assign import labels_tracks
from engage_cli.labels.classes import classify
from engage_cli.labels.matching import UNMATCHED, refuse_hidden_times, too_many_windows, track_key
from engage_cli.labels.names import WINDOW_ID, path_parts
from engage_cli.labels.reading import read_rows
from engage_cli.labels.rows import Interval, Row
from engage_cli.labels.time_units import check_units_without_footage, is_open_end
from engage_cli.labels.verdicts import Verdict, decide
from engage_cli.runtime import limits
from engage_cli.runtime.memory import without_collection
from engage_cli.runtime.wording import clock

_SEVERAL_VIDEOS = "names that stand for several videos, whose labels are kept apart"
_UNTIMED_WINDOW = (0.0, 1.0)
"""Stands in where no row has times. Each row then covers all of it, so any length would do."""
_cached_clock = lru_cache(maxsize=2**12)(clock)  # Every recording has the same starts.


@dataclass(slots=True)
class Rated:
    """One window, and what the raters made of it."""

    name: str
    """The clip or recording, as a table spells it."""
    track: int | None
    interval: Interval | None
    """None if no row on the recording has times."""
    verdict: Verdict
    uncertain: bool
    """Whether a model chose it for labelling."""


class _Cut(NamedTuple):
    """One recording, or one student in it, cut into windows."""

    rows: list[Row]
    intervals: list[Interval]
    touched: list[range]
    """For each row, the positions of the intervals that it touches."""


@without_collection()
def read_rated(source: LabelSource, window: int, notes: Notes) -> list[Rated]:
    """Read raters' tables, and decide each window that they are about.

    Args:
        source: The tables. One without a rater column is one rater's, named after the file.
        window: The seconds by which to cut a recording on which the raters' intervals differ.
        notes: What is left out or doubtful is added to these.

    Returns:
        The windows, in order of recording, track and time.

    Raises:
        EngageError: A table cannot be read without doubt, or covers more windows than the limit.
    """
    raters = _raters_by_file(source.tables)
    rows = read_rows(list(raters), source.label_column, source.clip_column, (), notes, raters)
    labels_tracks(rows)  # It refuses a mix of tracks and whole clips.
    recordings = _by_recording(classify(rows, source.rename, notes), notes)

    # Every refusal comes before the long work.
    cuts = []
    windows_covered = 0
    for its_rows in recordings:
        check_units_without_footage(_recording_of(its_rows[0]), its_rows)
        refuse_hidden_times(
            row for row in its_rows if row.layout.time_columns and _may_be_long(row)
        )
        intervals = _intervals(its_rows, window)
        touched = _touched(its_rows, intervals)
        windows_covered += sum(map(len, touched))
        if windows_covered > limits.LABELLED_WINDOWS:
            raise too_many_windows(its_rows[-1])
        cuts.append(_Cut(its_rows, intervals, touched))

    windows: list[Rated] = []
    for cut in cuts:
        windows.extend(_decide_windows(cut, notes))
    return windows


def _raters_by_file(tables: Sequence[Path]) -> dict[Path, str]:
    """Name a rater after each different file: by its stem, unless two stems are alike."""
    paths = {path.resolve(): path for path in tables}.values()
    stems_differ = len({path.stem.casefold() for path in paths}) == len(paths)
    return {path: path.stem if stems_differ else str(path) for path in paths}


def _by_recording(rows: list[Row], notes: Notes) -> list[list[Row]]:
    """Collect the rows on each recording and track, however they spell its name."""
    # By spelling first, so that each name is parsed only once.
    by_spelling = defaultdict(list)
    for row in rows:
        if row.name is None:
            row.name = row.layout.sheet
        if row.name:
            by_spelling[row.name, row.track_text, row.interval is None].append(row)
        else:
            notes.setdefault(UNMATCHED, []).append(row.where)
    by_path_and_track = defaultdict(list)
    for alike in by_spelling.values():
        path = path_parts(_recording_of(alike[0]))[::-1]
        by_path_and_track[path, alike[0].track or 0].extend(alike)

    recordings: list[list[Row]] = []
    for key in sorted(by_path_and_track):
        its_rows = by_path_and_track[key]
        by_footage = defaultdict(list)
        for row in its_rows:
            by_footage[row.footage].append(row)
        if len(by_footage.keys() - {""}) > 1:
            notes.setdefault(_SEVERAL_VIDEOS, []).append(_recording_of(its_rows[0]))
            recordings.extend(by_footage.values())
        else:
            recordings.append(its_rows)
    return recordings


def _recording_of(row: Row) -> str:
    """A row with times is placed by them, even if it names a window."""
    name = row.name or ""
    return WINDOW_ID.sub("", name) if row.interval else name


def _may_be_long(row: Row) -> bool:
    name = row.name or ""
    is_image = PurePosixPath(name).suffix.casefold() in IMAGE_EXTENSIONS
    return not (is_image or WINDOW_ID.search(name))


def _intervals(rows: list[Row], window: int) -> list[Interval]:
    """Take the raters' intervals if they cut alike, and otherwise equal windows."""
    given = sorted({row.interval for row in rows if row.interval})
    if all(end <= next_start for (_, end), (next_start, _) in pairwise(given)):
        return given
    return _equal_windows(given, window)


def _equal_windows(given: list[Interval], window: int) -> list[Interval]:
    """Give the windows that any of the sorted intervals touches.

    Nobody knows how much footage an open end stands for. All that follows the last stated time
    counts as one window, or thousands of imagined ones would decide the kappa.
    """
    last_stated = max(start for start, _ in given)
    for _, end in given:
        if end > last_stated and not is_open_end(end):
            last_stated = end
    stated_windows = math.ceil(last_stated / window)

    numbers: list[int] = []
    for start, end in given:
        first_unlisted = numbers[-1] + 1 if numbers else 0
        first = max(int(start // window), first_unlisted)
        numbers.extend(range(first, min(math.ceil(end / window), stated_windows)))
    windows = [(float(number * window), float((number + 1) * window)) for number in numbers]

    last_end = max(end for _, end in given)
    if last_end > stated_windows * window:
        windows.append((float(stated_windows * window), last_end))
    return windows


def _touched(rows: list[Row], intervals: list[Interval]) -> list[range]:
    """Give the positions of the intervals that each row touches."""
    starts = [start for start, _ in intervals]
    ends = [end for _, end in intervals]
    everything = range(max(len(intervals), 1))  # Without intervals there is one untimed window.
    touched = []
    for row in rows:
        if row.interval:
            start, end = row.interval
            touched.append(range(bisect_right(ends, start), bisect_left(starts, end)))
        else:
            touched.append(everything)
    return touched


def _decide_windows(cut: _Cut, notes: Notes) -> Iterator[Rated]:
    track = cut.rows[0].track
    intervals: Sequence[Interval | None] = cut.intervals if cut.intervals else [None]
    rows_by_window: list[list[Row]] = [[] for _ in intervals]
    for row, positions in zip(cut.rows, cut.touched, strict=True):
        for position in positions:
            rows_by_window[position].append(row)

    for interval, rows in zip(intervals, rows_by_window, strict=True):
        start, end = interval or _UNTIMED_WINDOW
        # A window's id is only its name where the row is about exactly this interval.
        name = min(
            [(row.name or "") if row.interval == interval else _recording_of(row) for row in rows]
        )
        key = track_key(name, track)
        if start and not WINDOW_ID.search(name):
            key += f" at {_cached_clock(start)}"
        verdict = decide(key, start, end - start, rows, notes)
        yield Rated(name, track, interval, verdict, any(row.uncertain for row in rows))
