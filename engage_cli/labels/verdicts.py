"""One window's label, from the rows and the raters that bear on it."""

from collections import defaultdict
from dataclasses import dataclass

from engage_cli.formats.common import Json
from engage_cli.labels.classes import DROPPED
from engage_cli.labels.rows import Row
from engage_cli.labels.votes import CANNOT_CODE, Vote, majority
from engage_cli.runtime.errors import some

CONTRADICTED = "clips with contradictory rows"
_MIXED = "mixed windows, given the label that covers most"
UNLABELLED, _EVEN = "clips without a label", "windows left out, since two labels cover as much"
_TIED = "ties between raters, left out until `engage label --resolve` settles them"
_LEFT_OUT = {DROPPED: "clips of a dropped class", CANNOT_CODE: "clips that could not be coded"}


@dataclass(slots=True)
class Verdict:
    label: str | None
    votes: list[Vote]
    rows: list[Row]
    """Those that gave the label."""

    @property
    def tied(self) -> bool:
        return bool(self.votes) and majority(self.votes) is None


def end_of(header: Json) -> float:
    return float(header["start"] + header["seconds"])


def decide(key: str, header: Json, rows: list[tuple[str, Row]], notes: Json) -> Verdict:
    """Find the class that most raters gave to most of the clip, or note why there is none."""
    by_rater = defaultdict(list)
    for entry in rows:
        row = entry[1]
        by_rater[row.rater, row.resolves].append(entry)
    votes, mixed, reason = [], False, UNLABELLED
    start, end = header["start"], end_of(header)
    for (rater, resolves), given in by_rater.items():
        cover = _cover(start, end, given)
        if cover is None:
            places = some(sorted(row.where for _, row in given), 4)
            notes[CONTRADICTED].append(f"{key} ({places})")
            return Verdict(None, [], [])
        ranked, uncoded = cover
        mixed = mixed or len(ranked) > 1
        if not ranked or ranked[0][0] < uncoded:
            continue
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            reason = _EVEN
        else:
            votes.append(Vote(rater, ranked[0][1], resolves))
    if mixed:
        notes[_MIXED].append(key)
    winner = majority(votes)
    if winner is None:
        notes[_TIED if votes else reason].append(key)
    elif winner in _LEFT_OUT:
        notes[_LEFT_OUT[winner]].append(key)
    else:
        return Verdict(winner, votes, [row for label, row in rows if label == winner])
    return Verdict(None, votes, [])


def _cover(
    start: float, end: float, rows: list[tuple[str, Row]]
) -> tuple[list[tuple[int, str]], int] | None:
    """Give the milliseconds that each label covers, most first, and those that none covers.

    Give None if two labels overlap.
    """
    if len(rows) == 1:
        label, row = rows[0]
        if not row.interval or (row.interval[0] <= start and end <= row.interval[1]):
            return [(round((end - start) * 1000), label)], 0
    seconds: dict[str, float] = defaultdict(float)
    reached, current = start, None
    for (first, last), label in sorted((row.interval or (start, end), c) for c, row in rows):
        first, last = max(first, start), min(last, end)
        if first >= last:
            continue
        if first < reached and label != current:
            return None
        if last > reached:
            seconds[label] += last - max(first, reached)
            reached, current = last, label
    ranked = sorted(((round(s * 1000), label) for label, s in seconds.items()), reverse=True)
    return ranked, round((end - start - sum(seconds.values())) * 1000)
