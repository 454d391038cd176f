"""Deciding which of a frame's detections continues which track."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from engage_cli.runtime.arrays import Floats, Mask

# A pair's cost is the share by which its boxes fail to overlap, plus two weighted distances.
_MOTION_WEIGHT = 0.25
_APPEARANCE_WEIGHT = 0.5
_UNMATCHED_COST = 1.75
"""The fixed price of leaving a track out, so that two poor matches never beat a good one."""
_HIGHEST_COST = 1.7
"""Just below that price, so that an allowed pair is always better than none."""

# Least overlaps, as intersection over union.
_STAYED_PUT_OVERLAP = 0.7
_MOVED_OVERLAP = 0.3
_WEAK_BOX_OVERLAP = 0.5

_FRESH_SECONDS = 1.5
"""After this long unseen, position says little. A track then needs a closer appearance, or if it
has none, a box that it overlaps."""
_FRESH_APPEARANCE_GATE = 1.0
_STALE_APPEARANCE_GATE = 0.5


class Pairs(NamedTuple):
    """How well each track fits each detection. Every array is (tracks, detections)."""

    overlap: Floats
    """The intersection over union of the expected box and the detected one."""
    motion: Floats
    """The Kalman filter's distance, scaled so that its gate is 1."""
    appearance: Floats
    """The cosine distance, scaled so that its gate is 1. It is 0 where it is not known."""


class Candidates(NamedTuple):
    """What is known of the tracks. Every array is (tracks, 1), to broadcast against `Pairs`."""

    last_seen: Floats
    """In seconds."""
    established: Mask
    """Those that are confirmed, and have lasted longer than a flicker."""
    has_appearance: Mask


def match(
    pairs: Pairs,
    tracks: Candidates,
    strong: Mask,
    now: float,
    previous_time: float,
    *,
    fresh_first: bool,
) -> dict[int, int]:
    """Pair tracks with detections in five passes, from the surest pairs to the least sure.

    Deep SORT has one cascade. Here those who stayed put go first, or a pupil who is missed for a
    frame would take a neighbour's box: at one frame a second the gate spans seats.

    Args:
        pairs: How well each track fits each detection.
        tracks: What is known of each track.
        strong: (detections,): those whose score could start a track.
        now: The time of this frame, in seconds.
        previous_time: The time of the frame before.
        fresh_first: Whether long-lost tracks get only the boxes that fresh ones leave in the first
            two passes. If not, one of them may take the box of someone who walks over its place.

    Returns:
        For the row of each matched track, the index of its detection.
    """
    overlap, motion, appearance = pairs
    cost = (1 - overlap) + _MOTION_WEIGHT * motion + _APPEARANCE_WEIGHT * appearance
    assignment = _Assignment(np.minimum(cost, _HIGHEST_COST) - _UNMATCHED_COST)

    just_seen = tracks.last_seen >= previous_time
    fresh = just_seen | (tracks.last_seen >= now - _FRESH_SECONDS)
    appearance_gate = np.where(fresh, _FRESH_APPEARANCE_GATE, _STALE_APPEARANCE_GATE)
    within_gates = (motion < 1) & (appearance <= appearance_gate)
    sure = within_gates & tracks.established & strong
    leading = sure & fresh if fresh_first else sure

    # Pass 1, stayed put: established tracks whose box is where it was.
    assignment.assign_latest_first(leading & (overlap >= _STAYED_PUT_OVERLAP), tracks.last_seen)

    # Pass 2, moved a little: established tracks that still overlap their box.
    overlapping = sure & (overlap >= _MOVED_OVERLAP)
    assignment.assign(overlapping & leading)
    assignment.assign(overlapping & ~leading)
    if len(assignment.matches) == min(cost.shape):  # Most frames of a classroom end here.
        return assignment.matches

    # Pass 3, by overlap alone: tracks of the frame before, be they new or outside a gate.
    assignment.assign(just_seen & strong & (overlap >= _MOVED_OVERLAP))

    # Pass 4, weak boxes: one of a low score may continue a track that it overlaps well.
    assignment.assign((just_seen | within_gates) & (overlap >= _WEAK_BOX_OVERLAP))

    # Pass 5, found again: by the gates alone, with no overlap. This is Deep SORT's cascade.
    recognisable = tracks.has_appearance | fresh
    assignment.assign_latest_first(within_gates & strong & recognisable, tracks.last_seen)
    return assignment.matches


class _Assignment:
    """The matches so far. Each pass chooses among the tracks and detections that are left."""

    def __init__(self, cost: Floats) -> None:
        self.matches: dict[int, int] = {}
        self._cost = cost
        self._free = np.ones(cost.shape, bool)

    def assign(self, allowed: Mask) -> None:
        """Make the cheapest set of matches among the allowed pairs."""
        allowed = allowed & self._free
        if not np.count_nonzero(allowed):
            return
        rows, columns = linear_sum_assignment(np.where(allowed, self._cost, 0))
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            if allowed[row, column]:
                self.matches[row] = column
                self._free[row] = False
                self._free[:, column] = False

    def assign_latest_first(self, allowed: Mask, last_seen: Floats) -> None:
        """Let tracks that were seen more recently choose first: a long-lost one's gate is wide."""
        rows, _ = (allowed & self._free).nonzero()
        for moment in sorted(set(last_seen.take(rows).tolist()), reverse=True):
            self.assign(allowed & (last_seen == moment))
