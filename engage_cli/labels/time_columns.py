"""Columns that place a row in time, in a table without start and end.

Ignoring one would give the label of a short episode to every window of its recording.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from engage_cli.formats.table import Table, column_key
from engage_cli.runtime.errors import EngageError, some

_SAMPLE = 1000
"""How many filled cells tell what a column holds."""
_HIGHEST_RATING = 10
"""Two columns of numbers up to this are likelier ratings than a start and an end."""

_NUMBER = r"\d+(?:[.,]\d+)?"
_CLOCK = r"\d+(?::\d\d){1,2}(?:[.,:;]\d+)?|\d+ ?(?:h|m|min|') ?\d+[\w\" ]{0,8}"
_MOMENT = re.compile(rf"(?:{_CLOCK})(?: ?[-\u2013] ?(?:{_CLOCK}))?")
_AMOUNT = re.compile(rf"{_NUMBER}(?: ?[-\u2013] ?{_NUMBER})? ?(?:s|secs?|ms|min|f)?")

# All three are matched against column keys, which have no spaces or punctuation.
_TIME_NAME = re.compile(
    r"time|frame|onset|offset|^(start|begin|end|stop)|(start|begin|stop)$|second|minute|msec"
    r"|millis|position|interval|segment|window|epoch|moment|elapsed"
    r"|^(t[012]?|ts|tc|pts|at|when|in|out|s|secs?|ms|mins?|from|to|until)$"
    r"|zeit|anfang|sekund|temps|d[eé]but|tiempo|tempo|in[ií]cio|inizio|segund|minut|tijd|czas"
    r"|^(von|bis|fin|fine|fim|desde|hasta|van|tot|tid|aika)$|время|начал|конец|кадр"
    r"|时间|時間|时刻|時刻|开始|開始|结束|結束|終了|秒|帧|시간|시작|종료"
)
_LENGTH_OR_DATE = re.compile(
    r"duration|length|dauer|dur[eé]e|duraci|dura[tç]|时长|total|count$|^(n|num|number)(of)?frames"
    r"|^frames$|rate$|fps|date$|^date|created|updated|submitted|spent|taken|timeofday"
    r"|(lead|response|reaction|coding|annotation|rating|labell?ing|run|class|lesson)time"
)
_OTHER_NUMBER = re.compile(
    r"id$|^(n|no|nr|age|row|index|unnamed\d+|[xywh][12]?)$|^num|number|grade|year|room|size|fold"
    r"|student|pupil|teacher|school|class|group|score|confidence|votes|raters|width|height"
)


@dataclass(frozen=True)
class TimeColumns:
    """Each is named as in the header, or by its place."""

    table: str
    likely: list[str]
    """Those that hold times by their names or by how their cells are written."""
    numeric: dict[int, str]
    """Other columns of numbers, by position. They are times if they tell a video's rows apart."""

    def refusal(self, columns: Sequence[str] = ()) -> EngageError:
        return EngageError(
            f"{self.table} seems to hold times in {some(columns or self.likely)}, but has no "
            "columns start and end. Give each label one row with those two, in seconds or "
            "h:mm:ss. If a row is about a whole recording, add them and leave them empty."
        )


def is_moment(cell: str) -> bool:
    return bool(_MOMENT.fullmatch(cell))


def named_as_time(name: str) -> bool:
    key = column_key(name)
    return bool(_TIME_NAME.search(key)) and not _LENGTH_OR_DATE.search(key)


def find_time_columns(table: Table, used: Collection[str]) -> TimeColumns:
    """Look at each column but those whose keys are `used` for something else."""
    likely, numeric, samples = {}, {}, {}
    for position, key in enumerate(table.columns or []):
        if key in used or _LENGTH_OR_DATE.search(key):
            continue
        name = table.heading[position] or f"column {position + 1}"
        filled = (cells[position] for _, cells in table.rows if cells[position])
        samples[position] = sample = list(islice(filled, _SAMPLE))
        if _mostly(_MOMENT, sample):
            likely[position] = name
        elif _mostly(_AMOUNT, sample):
            if named_as_time(key) or not (key or _numbers_the_rows(position, sample)):
                likely[position] = name
            elif key and not _OTHER_NUMBER.search(key):
                numeric[position] = name
    for first, second in pairwise(numeric):
        if second == first + 1 and _are_bounds(samples[first], samples[second]):
            likely.update({first: numeric[first], second: numeric[second]})
    return TimeColumns(table.name, [likely[position] for position in sorted(likely)], numeric)


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    """Allow for cells such as NA."""
    return bool(cells) and 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) >= len(cells)


def _numbers_the_rows(position: int, cells: list[str]) -> bool:
    """Tell the unnamed first column that pandas and R write. A filtered table's has gaps."""
    return position == 0 and all(map(str.isdigit, cells))


def _are_bounds(starts: list[str], ends: list[str]) -> bool:
    try:
        pairs = [
            (float(start.replace(",", ".")), float(end.replace(",", ".")))
            for start, end in zip(starts, ends, strict=True)
        ]
    except ValueError:
        return False
    return all(start < end for start, end in pairs) and max(e for _, e in pairs) > _HIGHEST_RATING
