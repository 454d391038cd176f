"""Small SVG charts. They are laid out here, and drawn by the macro `chart` of parts.html."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

WIDTH = 300
HEIGHT = 200
"""The size of a chart's plot, in pixels. Positions count from its top left corner."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#999999")
"""Okabe and Ito's colours, which readers with colour blindness can tell apart."""
AXIS_STEPS = 4
"""The gaps between the ticks of an axis."""

_TICK_SHARES = (0, 0.25, 0.5, 0.75, 1)
_ROUND_STEPS = (1, 2, 3, 5, 10)
"""A gap between ticks is one of these, times a power of ten."""
_SHORTEST_AXIS = 1e-9
"""Zero has no logarithm."""
_MOST_POINTS = 300
"""Of one series, which keeps a page small."""
_HISTOGRAM_BINS = 20
_BAR_GAP = 1
"""In pixels."""


@dataclass(frozen=True)
class Series:
    """A curve or a cloud of dots, as `Chart.add_series` lays it out."""

    name: str
    colour: str
    dots: bool
    joined: bool
    points: list[list[float]]
    """Each is x and y, in pixels."""


class Bar(TypedDict):
    """The attributes of an SVG `rect`, in pixels."""

    x: float
    y: float
    width: float
    height: float


class Tick(NamedTuple):
    """A mark on an axis."""

    share: float
    """How far along the axis it is, from 0 to 1."""
    text: str


@dataclass
class Chart:
    """One plot. Its axes run from 0 to `x_max` and `y_max`."""

    title: str
    x_label: str
    y_label: str
    x_max: float = 1.0
    y_max: float = 1.0
    diagonal: bool = False
    """Whether a dashed line runs from corner to corner."""
    numbered: bool = True
    """Whether the ticks show their values."""
    series: list[Series] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)

    def add_series(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str = "",
        colour: int = 0,
        dots: bool = False,
        joined: bool = True,
    ) -> None:
        """Add a curve or a cloud of dots. A long one is thinned out evenly.

        Args:
            x: (points,), in the units of the x axis.
            y: (points,), in the units of the y axis. Values above its end are drawn at its end.
            name: For the legend. A series without one stays out of it.
            colour: A place in `COLOURS`, which repeat.
            dots: Mark each point.
            joined: Draw a line through the points.
        """
        across = np.asarray(x, float) / self.x_max * WIDTH
        down = HEIGHT - np.minimum(np.asarray(y, float) / self.y_max, 1) * HEIGHT
        kept = np.unique(np.linspace(0, len(across) - 1, _MOST_POINTS).round().astype(int))
        points = np.column_stack([across, down])[kept].round(1).tolist()
        self.series.append(Series(name, COLOURS[colour % len(COLOURS)], dots, joined, points))

    def ticks(self, axis: Literal["x", "y"]) -> list[Tick]:
        """List the marks of an axis.

        Args:
            axis: Which one.

        Returns:
            Evenly spaced ticks, from its start to its end.
        """
        if not self.numbered:
            return [Tick(share, "") for share in _TICK_SHARES]
        end = self.x_max if axis == "x" else self.y_max
        return [Tick(share, f"{share * end:g}") for share in _TICK_SHARES]


def round_up(value: float) -> float:
    """Choose the end of an axis, so that its ticks fall on round numbers.

    Args:
        value: The largest value that the axis must show.

    Returns:
        The lowest such end that is at least `value`.
    """
    power = 10 ** np.floor(np.log10(max(value, _SHORTEST_AXIS) / AXIS_STEPS))
    ends = [AXIS_STEPS * step * power for step in _ROUND_STEPS]
    return float(min(end for end in ends if end >= value))


def histogram(title: str, x_label: str, values: Sequence[float], x_max: float = 1.0) -> Chart:
    """Chart how many clips have each value.

    Args:
        title: Of the chart.
        x_label: What the values are.
        values: One for each clip. Those above `x_max` count in the last bar.
        x_max: The end of the x axis.

    Returns:
        A chart of bars.
    """
    counts, _ = np.histogram(np.minimum(values, x_max), _HISTOGRAM_BINS, (0, x_max))
    # With at least one clip a step, every tick is a whole number.
    chart = Chart(title, x_label, "clips", x_max, round_up(max(AXIS_STEPS, counts.max())))
    bin_width = WIDTH / _HISTOGRAM_BINS
    heights = (counts / chart.y_max * HEIGHT).round(1).tolist()
    for number, height in enumerate(heights):
        left = number * bin_width + _BAR_GAP / 2
        chart.bars.append(Bar(x=left, y=HEIGHT - height, width=bin_width - _BAR_GAP, height=height))
    return chart
