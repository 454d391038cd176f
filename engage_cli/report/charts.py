"""Small SVG charts, laid out here and drawn by the templates, which escape all text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 300, 200
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#999999")
_MOST_POINTS = 300


@dataclass
class Chart:
    title: str
    x_label: str
    y_label: str
    x_max: float = 1.0
    y_max: float = 1.0
    diagonal: bool = False
    scales: bool = True
    lines: list[dict[str, Any]] = field(default_factory=list)
    bars: list[dict[str, float]] = field(default_factory=list)

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        name: str,
        colour: int,
        dots: bool = False,
        joined: bool = True,
    ) -> None:
        """Add a line. One without a name stays out of the legend."""
        across = np.asarray(x, float) / self.x_max * WIDTH
        down = HEIGHT - np.minimum(np.asarray(y, float) / self.y_max, 1) * HEIGHT
        kept = np.unique(np.linspace(0, len(across) - 1, _MOST_POINTS).round().astype(int))
        points = np.c_[across, down][kept].round(1).tolist()
        own = {
            "name": name,
            "colour": COLOURS[colour % len(COLOURS)],
            "dots": dots,
            "joined": joined,
        }
        self.lines.append({**own, "points": points})

    def ticks(self, axis: str) -> list[tuple[float, str]]:
        top = self.x_max if axis == "x" else self.y_max
        return [(share, f"{share * top:g}" * self.scales) for share in (0, 0.25, 0.5, 0.75, 1)]


def round_up(value: float) -> float:
    """Give an axis end that four round steps reach."""
    power = 10 ** np.floor(np.log10(max(value, 1e-9) / 4))
    return float(next(4 * step * power for step in (1, 2, 3, 5, 10) if 4 * step * power >= value))


def histogram(title: str, x_label: str, values: Sequence[float], x_max: float = 1.0) -> Chart:
    counts = np.histogram(np.minimum(values, x_max), 20, (0, x_max))[0]
    chart = Chart(title, x_label, "clips", x_max, round_up(max(4, counts.max())))
    width = WIDTH / len(counts)
    heights = (counts / chart.y_max * HEIGHT).round(1).tolist()
    chart.bars = [
        {"x": n * width + 0.5, "y": HEIGHT - height, "width": width - 1, "height": height}
        for n, height in enumerate(heights)
    ]
    return chart
