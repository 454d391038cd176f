"""Telling intervals that are not in seconds, by how they lie in their recordings.

A table may honestly reach past the footage, or cover only its beginning. So it is refused only if
it fits badly as seconds, and well in another unit.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from engage_cli.formats.common import Json
from engage_cli.labels.rows import Row
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, clock

_FAR_PAST_THE_END, _FAR_PAST_A_PART = 3, 8
"""Reaching this many times as far as the footage fits badly. More, if it may be only a part."""
_ROUGHLY, _EXACTLY = 1.1, 1.02
"""By what factor the last time may miss the recording's end."""
_FRAME_RATES, _USUAL_RATE = (24, 25, 30, 50, 60), 25
_FEWEST_FRAMES, _FEWEST_MILLISECONDS = 100, 500
"""A typical interval is at least this long in such a unit. Shorter ones are seconds."""
_LONGEST_LESSON, _SCHOOL_DAY = 3 * 3600, 9 * 3600
_LONG_UNITS = {"minutes": 60, "hours": 3600, "days, as a spreadsheet keeps times": 86400}
_LEAST_COVER, _LEAST_COVER_OF_ONE = 0.5, 0.9
"""The share of its recording that a table in a long unit reaches; and a lone interval."""
_WHOLE_MINUTES = re.compile(r"0|\d+:\d\d:00")

_MILLISECONDS = (
    "The times look like milliseconds. Divide them by 1000; or if they are seconds, name the "
    "columns start_s and end_s."
)
_FRAMES = (
    "The times look like frame numbers. Divide them by the frame rate; or if they are seconds, "
    "name the columns start_s and end_s."
)
_HOURS_FOR_MINUTES = (
    "The times look like m:ss that a spreadsheet took as h:mm, so that 0:20 became 20 minutes. "
    "Type 0:00:20, or seconds. If they are right, give them in seconds under start_s and end_s."
)


@dataclass(frozen=True)
class Length:
    """How far the footage of a recording or lesson reaches."""

    seconds: float
    whole: bool
    """Whether it surely ends there. If it ends with a full window, more may follow."""


def recording_lengths(headers: Iterable[Json]) -> dict[str, Length]:
    windows = defaultdict(list)
    for header in headers:
        windows[header["recording"]].append(header)
    lengths = {}
    for recording, clips in windows.items():
        last = max(clips, key=lambda header: header["start"])
        whole = last["clip"] == recording or last["seconds"] % 1 > 0
        whole = whole or any(header["seconds"] != last["seconds"] for header in clips)
        lengths[recording] = Length(last["start"] + last["seconds"], whole)
    return lengths


def is_open_end(seconds: float) -> bool:
    """Tell 9999 and its like, which mean "to the end"."""
    return seconds >= 999 and set(f"{seconds:.0f}") == {"9"}


def check_units(rows: Sequence[Row], about: Mapping[str, tuple[str, Length]]) -> None:
    """Refuse a table in another unit. `about` gives the recording that each name means."""
    tables: dict[str, dict[tuple[str, Length], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        recording = about.get(row.name or "")
        if row.interval and recording and recording[1].seconds:  # A picture has no length.
            tables[row.layout.table][recording].append(row)
    for recordings in tables.values():
        for (name, length), timed in recordings.items():
            beyond = [row for row in timed if _end(row) > length.seconds]
            if beyond and (cause := _too_long(timed, beyond, length)):
                raise _refusal(beyond, f"{name} ends at {clock(length.seconds)}", cause)
        _refuse_long_units(recordings)


def check_units_without_footage(name: str, rows: Sequence[Row]) -> None:
    """Judge the rows on one recording by what recordings there are, and by the other raters'."""
    raters = defaultdict(list)
    for row in rows:
        if row.interval:
            raters[row.rater].append(row)
    reaches = {rater: _reach(timed) for rater, timed in raters.items()}
    shortest = min(filter(None, reaches.values()), default=0)
    for rater, timed in raters.items():
        if cause := _too_long_for_a_lesson(timed, reaches[rater]):
            raise _refusal(timed, f"few lessons last {clock(reaches[rater])}", cause)
        if shortest and (cause := _unit_that_ends_at(timed, shortest)):
            raise _refusal(timed, f"another rater's {name} ends at {clock(shortest)}", cause)
        last = max(timed, key=_end)
        if _end(last) > limits.RECORDING_HOURS * 3600:
            raise EngageError(
                f"{last.where}: the end {last.times[1]} is over the limit of "
                f"{limits.RECORDING_HOURS} hours for a recording. Write the time at which "
                f"{name} ends, in seconds."
            )


def _too_long_for_a_lesson(rows: list[Row], reach: float) -> str | None:
    if reach <= _LONGEST_LESSON or len({row.interval for row in rows}) == 1:
        return None
    if _in_bare_numbers(rows) and _typical(rows) > _LONGEST_LESSON / 3:
        return _MILLISECONDS
    if _in_whole_minutes(rows) and reach - min(map(_start, rows)) > _SCHOOL_DAY:
        return _HOURS_FOR_MINUTES
    return None


def _too_long(timed: list[Row], beyond: list[Row], length: Length) -> str | None:
    """Give the cause, if the rows that end `beyond` the footage are in another unit."""
    reach, seconds = _reach(beyond), length.seconds
    if reach < _FAR_PAST_THE_END * seconds:
        return None
    all_start_inside = all(_start(row) <= seconds * _ROUGHLY for row in beyond)
    lone = len({row.interval for row in timed}) == 1
    if all_start_inside and not lone:  # Only the last row's end is far off.
        return _unit_that_ends_at(beyond, seconds)
    first_takes_all = not lone and len(beyond) == len(timed)
    if not (length.whole or first_takes_all) and reach < _FAR_PAST_A_PART * seconds:
        return None

    def fits(unit: float) -> bool:
        # A lone row from 0 that covers everything in either unit gives the same labels in both.
        return not all_start_inside or reach / unit < _LEAST_COVER_OF_ONE * seconds

    if _in_whole_minutes(beyond):
        return _HOURS_FOR_MINUTES if fits(60) else None
    if not _in_bare_numbers(beyond):
        return None
    typical = _typical(beyond)
    if all_start_inside:
        if reach > _LONGEST_LESSON and fits(1000):
            return _MILLISECONDS
    elif typical >= _FEWEST_MILLISECONDS and reach > max(_FRAME_RATES) * _ROUGHLY * seconds:
        return _MILLISECONDS
    if typical >= _FEWEST_FRAMES and _in_whole_numbers(beyond) and fits(_USUAL_RATE):
        return _FRAMES
    if typical >= _LONGEST_LESSON and not lone:
        return _MILLISECONDS
    return None if lone else _unit_that_ends_at(beyond, seconds)


def _unit_that_ends_at(rows: list[Row], seconds: float) -> str | None:
    """Give the cause, if in some unit the rows last a second or more and end at just that time."""
    factor = _reach(rows) / seconds
    if factor < _FAR_PAST_THE_END:
        return None

    def is_unit(unit: float) -> bool:
        return unit / _EXACTLY <= factor <= unit * _EXACTLY and _typical(rows) >= unit - 1

    if is_unit(60) and _in_whole_minutes(rows) and any(map(_start, rows)):
        return _HOURS_FOR_MINUTES
    if is_unit(1000) and _in_bare_numbers(rows):
        return _MILLISECONDS
    several = len({row.interval for row in rows}) > 1
    if several and any(map(is_unit, _FRAME_RATES)) and _in_bare_numbers(rows):
        return _FRAMES if _in_whole_numbers(rows) else None
    return None


def _refuse_long_units(recordings: Mapping[tuple[str, Length], list[Row]]) -> None:
    """Refuse a table that stays in the first moments of each recording, and would fill one."""
    reaches = {key: _reach(timed) for key, timed in recordings.items()}
    for unit, factor in _LONG_UNITS.items():
        covers = {key: reach * factor / key[1].seconds for key, reach in reaches.items()}
        if max(covers.values()) > _ROUGHLY * _ROUGHLY:
            return
        for (name, length), timed in recordings.items():
            lone = len({row.interval for row in timed}) == 1
            if covers[name, length] < (_LEAST_COVER_OF_ONE if lone else _LEAST_COVER):
                continue
            if _in_bare_numbers(timed):
                cause = (
                    f"The times look like {unit}. Multiply them by {factor}; or if they are "
                    "seconds, name the columns start_s and end_s."
                )
            elif factor == 60 and all(row.times[1].count(":") == 1 for row in timed):
                cause = "The times look like h:mm, but are read as m:ss. Write them as h:mm:ss."
            else:
                continue
            raise _refusal(timed, f"{name} lasts until {clock(length.seconds)}", cause)


def _refusal(rows: list[Row], against: str, cause: str) -> EngageError:
    last = max(rows, key=_start)
    start, end = last.times
    return EngageError(f"{last.where} runs from {start} to {end}, but {against}. {cause}")


def _start(row: Row) -> float:
    return row.interval[0] if row.interval else 0.0


def _end(row: Row) -> float:
    return row.interval[1] if row.interval else 0.0


def _reach(rows: list[Row]) -> float:
    """Give the latest time that is no open end."""
    intervals = [row.interval for row in rows if row.interval]
    last = max(end for _, end in intervals)
    if not is_open_end(last):
        return last
    return max(start if is_open_end(end) else end for start, end in intervals)


def _typical(rows: list[Row]) -> float:
    return median_low(_end(row) - _start(row) for row in rows)


def _in_bare_numbers(rows: list[Row]) -> bool:
    """Say whether neither the header nor the cells state a unit."""
    return not any(
        row.layout.states_seconds or ":" in row.times[1] or row.times[1].endswith("s")
        for row in rows
    )


def _in_whole_numbers(rows: list[Row]) -> bool:
    return all(_start(row).is_integer() and _end(row).is_integer() for row in rows)


def _in_whole_minutes(rows: list[Row]) -> bool:
    return all(is_open_end(_end(row)) or _WHOLE_MINUTES.fullmatch(row.times[1]) for row in rows)
