"""One label from those of several raters."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

CANNOT_CODE = "cannot code"

# Why a window was offered to a rater: the values of the column `offered`.
RANDOM = "random"
UNCERTAIN = "uncertain"
RESOLVE = "resolve"


class Vote(NamedTuple):
    """One rater's label for one window."""

    rater: str
    label: str
    resolves: bool = False
    """Whether it was given to settle a tie."""


def majority(votes: Sequence[Vote]) -> str | None:
    """Find the label with most votes. Resolving votes overrule the others.

    "Cannot code" wins only with more votes than any class, so it never makes a tie.

    Args:
        votes: Those on one window.

    Returns:
        The label, or None for a tie or no votes.
    """
    if votes and all(vote.label == votes[0].label for vote in votes):
        return votes[0].label  # The usual case, which needs no counting.
    resolving = [vote for vote in votes if vote.resolves]
    counts = Counter(vote.label for vote in resolving or votes)
    cannot_code = counts.pop(CANNOT_CODE, 0)
    most = max(counts.values(), default=0)
    if cannot_code > most:
        return CANNOT_CODE
    leaders = [label for label, number in counts.items() if number == most]
    return leaders[0] if len(leaders) == 1 else None
