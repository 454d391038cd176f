"""A lesson's time across the page, and SVG paths along it that stay small however long it is."""

import numpy as np

from engage_cli.report.lesson import SAME_MOMENT, Lesson
from engage_cli.runtime.arrays import Floats, Mask

WIDTH = 800
"""In the SVG's units, as are all places and sizes here."""
_MOST_COLUMNS = 200
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)
_MOST_TICK_STEPS = 10
_TICK_STEPS_OF_DAYS = 8
"""For a recording that is too long for any of the round steps."""


def short_clock(seconds: float) -> str:
    """Write a time as briefly as a player does.

    Args:
        seconds: From the recording's start.

    Returns:
        Such as 4:05, or 1:04:05.
    """
    whole_minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(whole_minutes, 60)
    if hours:
        return f"{hours}:{minute:02d}:{second:02d}"
    return f"{minute}:{second:02d}"


class Axis:
    """Time across the page, in columns of one or more windows.

    Args:
        lesson: Whose windows make the columns.
        seconds: The time that the whole width stands for. By default it is the lesson's.

    Attributes:
        column: A column's length in seconds.
        edges: (columns, 2): each column's left and right.
    """

    def __init__(self, lesson: Lesson, seconds: float | None = None) -> None:
        self.seconds = seconds or float(lesson.ends.max())
        window_seconds = float(np.median(lesson.ends - lesson.starts))
        self.column = window_seconds * np.ceil(self.seconds / window_seconds / _MOST_COLUMNS)
        slots = ((lesson.starts + SAME_MOMENT) // self.column).astype(int)
        _, first_windows, self._column_of_window = np.unique(
            slots, return_index=True, return_inverse=True
        )
        starts = lesson.starts[first_windows]
        ends = np.maximum.reduceat(lesson.ends, first_windows)
        self.edges = (np.c_[starts, ends] / self.seconds * WIDTH).round(1)

    def ticks(self) -> list[tuple[float, str]]:
        """Choose round times to mark.

        Returns:
            The x and the text of each.
        """
        fitting = [step for step in _TICK_SECONDS if self.seconds / step <= _MOST_TICK_STEPS]
        tick_seconds = fitting[0] if fitting else self.seconds / _TICK_STEPS_OF_DAYS
        times = np.arange(0, self.seconds + SAME_MOMENT, tick_seconds).tolist()
        return [(round(time / self.seconds * WIDTH, 1), short_clock(time)) for time in times]

    def columns(self, values: Floats) -> Floats:
        """Average the windows of each column.

        Args:
            values: (windows,), with NaN for unknown.

        Returns:
            (columns,), with NaN where every window is unknown.
        """
        known = np.isfinite(values)
        sums = np.bincount(self._column_of_window, np.where(known, values, 0))
        counts = np.bincount(self._column_of_window, known)
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))

    def line(self, heights: Floats) -> str:
        """Draw a line of steps.

        Args:
            heights: (columns,): each one's y. The line breaks at a NaN.

        Returns:
            An SVG path.
        """
        parts = []
        last_right = None
        for left, right, y in self._known_columns(heights):
            start = f"V{y:g}" if left == last_right else f"M{left:g} {y:g}"
            parts.append(f"{start}H{right:g}")
            last_right = right
        return "".join(parts)

    def band(self, tops: Floats, bottoms: Floats) -> str:
        """Draw a rectangle in each column.

        Args:
            tops: (columns,): the y of each one's top. A NaN leaves the column empty.
            bottoms: Likewise, of its bottom.

        Returns:
            An SVG path.
        """
        return "".join(
            f"M{left:g} {top:g}H{right:g}V{bottom:g}H{left:g}z"
            for left, right, top, bottom in self._known_columns(tops, bottoms)
        )

    def marks(self, chosen: Mask, top: float, bottom: float) -> str:
        """Draw a rectangle of the same height in some columns.

        Args:
            chosen: (columns,).
            top: The y of their top.
            bottom: The y of their bottom.

        Returns:
            An SVG path.
        """
        return self.band(np.where(chosen, top, np.nan), np.where(chosen, bottom, np.nan))

    def _known_columns(self, *series: Floats) -> list[list[float]]:
        """Give the left, the right and the values of each column that has them all."""
        table = np.column_stack([self.edges, *series]).round(1)
        rows: list[list[float]] = table[np.isfinite(table).all(1)].tolist()
        return rows
