"""The windows that raters' tables are about, found without any video."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath

from engage_cli.formats.common import IMAGE_EXTENSIONS, Json
from engage_cli.formats.labels import LabelSource
from engage_cli.labels.assign import name_tracks
from engage_cli.labels.matching import (
    UNMATCHED,
    Labelled,
    refuse_hidden_times,
    too_many_windows,
    track_key,
    with_classes,
)
from engage_cli.labels.names import WINDOW_ID, path_parts
from engage_cli.labels.rows import Row, read_rows
from engage_cli.labels.time_units import check_units_without_footage, is_open_end
from engage_cli.labels.verdicts import Verdict, decide
from engage_cli.runtime import limits
from engage_cli.runtime.errors import clock
from engage_cli.runtime.memory import without_collection

_Interval = tuple[float, float]
_clock = lru_cache(2**12)(clock)
_FOOTAGES = "names that stand for several videos, whose labels are kept apart"


@dataclass(slots=True)
class Rated:
    name: str
    track: int | None
    interval: _Interval | None
    verdict: Verdict
    uncertain: bool


@without_collection()
def read_rated(source: LabelSource, window: int, notes: Json) -> list[Rated]:
    """A table without a rater column is one rater's, who is named after the file."""
    paths = list({path.resolve(): path for path in source.tables}.values())
    apart = len({path.stem.casefold() for path in paths}) == len(paths)
    raters = {path: path.stem if apart else str(path) for path in paths}
    rows = read_rows(paths, source.label_column, source.clip_column, (), notes, raters)
    name_tracks(rows)
    recordings = list(_by_recording(with_classes(rows, source.rename, notes), notes))
    cuts, total = [], 0
    for labelled in recordings:  # Every refusal comes before the long work.
        given = [row for _, row in labelled]
        check_units_without_footage(_recording(given[0]), given)
        refuse_hidden_times(r for r in given if r.layout.time_columns and _may_be_long(r))
        intervals = _intervals(given, window)
        spans = _spans(given, intervals)
        total += sum(map(len, spans))
        if total > limits.LABELLED_WINDOWS:
            raise too_many_windows(given[-1])
        cuts.append((labelled, intervals, spans))
    return [rated for cut in cuts for rated in _windows(*cut, notes)]


def _by_recording(labelled: list[Labelled], notes: Json) -> Iterator[list[Labelled]]:
    """Collect the rows on each recording and track, however they spell its name."""
    spellings = defaultdict(list)
    for entry in labelled:
        row = entry[1]
        row.name = row.layout.sheet if row.name is None else row.name
        if row.name:
            spellings[row.name, row.track_text, row.interval is None].append(entry)
        else:
            notes[UNMATCHED].append(row.where)
    about = defaultdict(list)
    for entries in spellings.values():
        row = entries[0][1]
        about[path_parts(_recording(row))[::-1], row.track or 0].extend(entries)
    for key in sorted(about):
        by_footage = defaultdict(list)
        for entry in about[key]:
            by_footage[entry[1].footage].append(entry)
        if len(by_footage.keys() - {""}) > 1:
            notes[_FOOTAGES].append(_recording(about[key][0][1]))
            yield from by_footage.values()
        else:
            yield about[key]


def _recording(row: Row) -> str:
    return WINDOW_ID.sub("", row.name or "") if row.interval else row.name or ""


def _may_be_long(row: Row) -> bool:
    name = row.name or ""
    is_image = PurePosixPath(name).suffix.casefold() in IMAGE_EXTENSIONS
    return not (is_image or WINDOW_ID.search(name))


def _intervals(rows: list[Row], window: int) -> list[_Interval]:
    """Take the raters' intervals if they cut alike, and otherwise equal windows."""
    given = sorted({row.interval for row in rows if row.interval})
    if all(before[1] <= after[0] for before, after in pairwise(given)):
        return given
    # Nobody knows how much footage an open end stands for. All that follows the last stated time
    # counts as one window, or thousands of imagined ones would decide the kappa.
    last_end = max(end for _, end in given)
    stated = max(time for span in given for time in span if not is_open_end(time))
    known = math.ceil(max(stated, given[-1][0]) / window)
    numbers: list[int] = []
    for start, end in given:
        first = max(int(start // window), numbers[-1] + 1 if numbers else 0)
        numbers.extend(range(first, min(math.ceil(end / window), known)))
    windows = [(float(n * window), float((n + 1) * window)) for n in numbers]
    return [*windows, (float(known * window), last_end)] if last_end > known * window else windows


def _spans(rows: list[Row], intervals: list[_Interval]) -> list[range]:
    """Give the numbers of the intervals that each row touches."""
    starts, ends = [start for start, _ in intervals], [end for _, end in intervals]
    everything = range(max(len(intervals), 1))
    return [
        range(bisect_right(ends, row.interval[0]), bisect_left(starts, row.interval[1]))
        if row.interval
        else everything
        for row in rows
    ]


def _windows(
    labelled: list[Labelled], intervals: list[_Interval], spans: list[range], notes: Json
) -> Iterator[Rated]:
    track = labelled[0][1].track
    windows: list[_Interval | None] = [*intervals] or [None]
    touching: list[list[Labelled]] = [[] for _ in windows]
    for entry, span in zip(labelled, spans, strict=True):
        for number in span:
            touching[number].append(entry)
    for interval, entries in zip(windows, touching, strict=True):
        start, end = interval or (0.0, 1.0)
        name = min([r.name or "" if r.interval == interval else _recording(r) for _, r in entries])
        key = track_key(name, track)
        key += f" at {_clock(start)}" if start and not WINDOW_ID.search(name) else ""
        verdict = decide(key, {"start": start, "seconds": end - start}, entries, notes)
        yield Rated(name, track, interval, verdict, any(row.uncertain for _, row in entries))
