"""The windows that raters' tables are about, found without any video."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from engage_cli.formats.classes import class_of
from engage_cli.formats.common import Json
from engage_cli.formats.label_rows import Row, read_rows
from engage_cli.formats.labels import BLANK, LabelSource, name_tracks, track_key
from engage_cli.formats.names import path_parts
from engage_cli.formats.verdicts import Verdict, decide
from engage_cli.runtime.errors import clock

_Interval = tuple[float, float]
_WINDOW = re.compile(r"@\d{6}$")


@dataclass(frozen=True)
class Rated:
    name: str
    track: int | None
    interval: _Interval | None
    verdict: Verdict
    uncertain: bool


def read_rated(source: LabelSource, window: int, notes: Json) -> list[Rated]:
    """A table without a rater column is one rater's, who is named after the file."""
    paths = list({path.resolve(): path for path in source.tables}.values())
    apart = len({path.stem.casefold() for path in paths}) == len(paths)
    rows, skipped = [], list[str]()
    for path in paths:
        unnamed = {"rater": path.stem if apart else str(path)}
        for row in read_rows([path], source.label_column, source.clip_column, (), skipped):
            name = row.sheet if row.name is None else row.name
            rows.append(replace(row, name=name, fields={**unnamed, **row.fields}))
    notes.update({"sheets without labels": skipped} if skipped else {})
    name_tracks(rows)
    rename, about = source.rename, defaultdict(list)
    for row in rows:
        if (label := class_of(row, rename)) is None:
            notes[BLANK].append(f"{row.name} ({row.where})")
        elif not row.name:
            notes["labels without a clip"].append(row.where)
        else:
            about[path_parts(_recording(row))[::-1], row.track].append((label, row))
    return [one for key in sorted(about) for one in _windows(about[key], window, notes)]


def _recording(row: Row) -> str:
    return _WINDOW.sub("", row.name or "") if row.interval else row.name or ""


def _intervals(given: Sequence[_Interval], window: int) -> Sequence[_Interval | None]:
    """Take the raters' intervals if they cut alike, and otherwise equal windows."""
    if all(before[1] <= after[0] for before, after in pairwise(given)):
        return list(given) or [None]
    touched = {n for a, b in given for n in range(int(a // window), -int(-b // window))}
    return [(float(n * window), float((n + 1) * window)) for n in sorted(touched)]


def _windows(rows: list[tuple[str, Row]], window: int, notes: Json) -> Iterator[Rated]:
    track = rows[0][1].track
    for interval in _intervals(sorted({row.interval for _, row in rows if row.interval}), window):
        start, end = interval or (0.0, 1.0)
        own = [
            (label, row)
            for label, row in rows
            if not row.interval or (row.interval[0] < end and start < row.interval[1])
        ]
        name = min(
            row.name or "" if row.interval == interval else _recording(row) for _, row in own
        )
        key = track_key(name, track)
        key += f" at {clock(start)}" if start and not _WINDOW.search(name) else ""
        verdict = decide(key, {"start": start, "seconds": end - start}, own, notes)
        yield Rated(name, track, interval, verdict, any(row.uncertain for _, row in own))
