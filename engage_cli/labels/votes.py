"""One label from those of several raters."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

CANNOT_CODE = "cannot code"
RANDOM, UNCERTAIN, RESOLVE = "random", "uncertain", "resolve"
"""Why a window was offered to a rater: the values of the column `offered`."""


class Vote(NamedTuple):
    rater: str
    label: str
    resolves: bool = False


def majority(votes: Iterable[Vote]) -> str | None:
    """Give the label with most votes, or None for a tie. Resolving votes overrule the others.

    "Cannot code" wins only with more votes than any class, so it never makes a tie.
    """
    given = list(votes)
    if given and all(vote.label == given[0].label for vote in given):
        return given[0].label
    counts = Counter(vote.label for vote in [v for v in given if v.resolves] or given)
    unable = counts.pop(CANNOT_CODE, 0)
    most = max(counts.values(), default=0)
    leaders = [label for label, number in counts.items() if number == most]
    if unable > most:
        return CANNOT_CODE
    return leaders[0] if len(leaders) == 1 else None
