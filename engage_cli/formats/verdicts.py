"""One window's label, from the rows and the raters that bear on it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from engage_cli.formats.classes import DROPPED
from engage_cli.formats.common import Json
from engage_cli.formats.label_rows import Row
from engage_cli.formats.votes import CANNOT_CODE, Vote, majority
from engage_cli.runtime.errors import some

CONTRADICTED = "clips with contradictory rows"
_MIXED = "mixed windows, given the label that covers most"
UNLABELLED, _EVEN = "clips without a label", "windows left out, since two labels cover as much"
_TIED = "ties between raters, left out until `engage label --resolve` settles them"
_LEFT_OUT = {DROPPED: "clips of a dropped class", CANNOT_CODE: "clips that could not be coded"}


@dataclass(frozen=True)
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
    for label, row in rows:
        by_rater[row.rater, row.resolves].append((label, row))
    votes, mixed, reason = [], False, UNLABELLED
    for (rater, resolves), own in by_rater.items():
        cover = _cover(header, own)
        if cover is None:
            places = some(sorted(row.where for _, row in own), 4)
            notes[CONTRADICTED].append(f"{key} ({places})")
            return Verdict(None, [], [])
        uncoded = cover.pop(None, 0)
        ranked = cover.most_common()
        mixed = mixed or len(ranked) > 1
        if not ranked or ranked[0][1] < uncoded:
            continue
        if len(ranked) > 1 and ranked[0][1] == ranked[1][1]:
            reason = _EVEN
        else:
            votes.append(Vote(rater, str(ranked[0][0]), resolves))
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


def _cover(header: Json, rows: list[tuple[str, Row]]) -> Counter[str | None] | None:
    """Give the milliseconds of the clip that each label covers, or None if two overlap."""
    start, end = header["start"], end_of(header)
    spans = [(row.interval or (start, end), label) for label, row in rows]
    edges = sorted({start, end, *(min(max(t, start), end) for span, _ in spans for t in span)})
    cover: Counter[str | None] = Counter()
    for a, b in pairwise(edges):
        here = {label for (first, last), label in spans if first <= a and b <= last}
        if len(here) > 1:
            return None
        cover[here.pop() if here else None] += round((b - a) * 1000)
    return cover
