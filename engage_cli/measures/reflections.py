"""Finding the reflections of students, in a mirror or a window, by how they move.

No two people move alike for long. A reflection copies its person's every move, and is the further
from the camera.
"""

from collections.abc import Sequence

import numpy as np

from engage_cli.measures.pair_sums import PairSums, pair_sums
from engage_cli.measures.students import Students
from engage_cli.measures.windows import STILL
from engage_cli.tracking.boxes import overlaps
from engage_cli.tracking.heads import sides_of

_LEAST_CORRELATION = 0.85
_LEAST_MOVING_STEPS = 25
"""Five seconds in which both move. A class may well share one start, or one turn of the head."""
_LEAST_SHARED_TIME = 0.5
"""Of the reflection's time in view."""
_MOST_SIZE = 0.95
"""Of the person's. Two of one size who move as one sit side by side, and do it on purpose."""
_MOST_COPIES = 2
"""More people than this who move as one are a dance, or a shaking camera."""


def find_reflections(windows: Sequence[Students]) -> set[int]:
    """Find the students who only copy another.

    Args:
        windows: All those of one recording.

    Returns:
        Their numbers.
    """
    numbers = sorted({number for students in windows for number in students.ids})
    row_of = {number: row for row, number in enumerate(numbers)}
    shape = (len(numbers), len(numbers))
    sums = PairSums(*(np.zeros(shape) for _ in PairSums._fields))
    # These too are of the first student of a pair, over the steps that the two share.
    moving = np.zeros(shape)
    touching = np.zeros(shape)
    sides = np.zeros(shape)
    for students in windows:
        if not students.ids or not students.window.has_picture_per_step or students.window.pans:
            continue
        speed = students.gather(students.window.speed)
        # The root keeps one large move, such as standing up on command, from deciding alone.
        excess = np.sqrt(np.maximum(speed - STILL, 0))
        moves = (excess > 0).astype(float)
        of_window = pair_sums(excess)
        shared = of_window.steps
        rows = [row_of[number] for number in students.ids]
        pairs = np.ix_(rows, rows)
        for total, part in zip(sums, of_window, strict=True):
            total[pairs] += part
        moving[pairs] += moves @ moves.T
        touching[pairs] += shared * (overlaps(students.usual_boxes, students.usual_boxes) > 0)
        sides[pairs] += shared * sides_of(students.usual_boxes)[:, None]

    copies = (sums.correlations() >= _LEAST_CORRELATION) & (moving >= _LEAST_MOVING_STEPS)
    # Where boxes overlap, one's flow is the other's.
    copies &= (touching == 0) & (sums.steps >= _LEAST_SHARED_TIME * sums.steps.diagonal()[:, None])
    copies[copies.sum(1) > _MOST_COPIES] = False
    is_smaller = sides < _MOST_SIZE * sides.T
    return {numbers[row] for row in np.flatnonzero((copies & is_smaller).any(1))}
