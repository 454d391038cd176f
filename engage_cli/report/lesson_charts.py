"""The drawings of the lesson report as SVG paths. Their size does not grow with the lesson's."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from engage_cli.formats.common import Json
from engage_cli.measures.windows import STILL
from engage_cli.report.charts import COLOURS, round_up
from engage_cli.report.lesson import Lesson
from engage_cli.runtime.arrays import Floats

WIDTH, HEIGHT = 800, 46
SHADES = ("#e3eef7", "#bcd7ec", "#86b9dc", "#4e96c8", "#206fae", "#0a4178")
_MOST_COLUMNS, _MOST_ROWS = 200, 80
_MOVEMENTS = STILL * np.array([0.5, 1, 2, 4, 8])
_TICKS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)
# Title, note, and the top of the axis if it is fixed.
ROWS: dict[str, tuple[str, str, float | None]] = {
    "people": ("People seen", "in view at once", None),
    "movement": ("Movement", "body heights a second", None),
    "stillness": ("Stillness", "share of the time", 1),
    "synchrony": ("Synchrony", "moving together", 1),
    "away": ("Out of seat", "students", None),
    "facing": ("Facing the target", "share of students", 1),
    "head_down": ("Heads down", "share of students", 1),
    "hand_up": ("Hands raised", "share of students", None),
}


def short_clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else minutes
    return f"{hours}:{second:02d}"


class Axis:
    """Time across the page, in columns of one or more windows."""

    def __init__(self, lesson: Lesson, seconds: float | None = None) -> None:
        self.seconds = seconds or float(lesson.ends.max())
        usual = float(np.median(lesson.ends - lesson.starts))
        self.column = usual * np.ceil(self.seconds / usual / _MOST_COLUMNS)
        places = ((lesson.starts + 0.01) // self.column).astype(int)
        _, first, self._of = np.unique(places, return_index=True, return_inverse=True)
        ends = np.maximum.reduceat(lesson.ends, first)
        self.edges = (np.c_[lesson.starts[first], ends] / self.seconds * WIDTH).round(1)

    def ticks(self) -> list[tuple[float, str]]:
        step = next((s for s in _TICKS if self.seconds / s <= 10), self.seconds / 8)
        moments = np.arange(0, self.seconds + 0.01, step)
        return [(round(t / self.seconds * WIDTH, 1), short_clock(t)) for t in moments.tolist()]

    def columns(self, values: Floats) -> Floats:
        known = np.isfinite(values)
        sums, counts = (np.bincount(self._of, w) for w in (np.where(known, values, 0), known))
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))

    def _known(self, *series: Floats) -> Iterator[list[float]]:
        table = np.column_stack([self.edges, *series]).round(1)
        yield from table[np.isfinite(table).all(1)].tolist()

    def line(self, y: Floats) -> str:
        """Steps, broken where nothing is known."""
        parts, end = [], None
        for left, right, height in self._known(y):
            parts.append(
                f"V{height:g}H{right:g}" if left == end else f"M{left:g} {height:g}H{right:g}"
            )
            end = right
        return "".join(parts)

    def band(self, top: Floats, bottom: Floats) -> str:
        return "".join(
            f"M{a:g} {c:g}H{b:g}V{d:g}H{a:g}z" for a, b, c, d in self._known(top, bottom)
        )

    def marks(self, chosen: Floats, top: float, bottom: float) -> str:
        y = np.where(chosen, 0.0, np.nan)
        return self.band(y + top, y + bottom)


def measure_row(lesson: Lesson, axis: Axis, key: str, top: float | None = None) -> Json:
    title, note, fixed = ROWS[key]
    values = axis.columns(lesson.series(key))
    most = float(np.nanmax(values, initial=0))
    top = (
        top
        or fixed
        or (round_up(max(most, 4)) if key in ("people", "away") else round_up(max(most, STILL)))
    )
    low = -1.0 if key == "synchrony" else 0.0
    y, zero = (HEIGHT * (top - v) / (top - low) for v in (values.clip(max=top), 0 * values))
    drawn = {"line": axis.line(y), "band": axis.band(y, zero), "height": HEIGHT}
    return {"title": title, "note": note, "top": f"{top:g}", "low": f"{low:g}", **drawn}


def level_row(lesson: Lesson, axis: Axis, height: int = 2 * HEIGHT) -> Json:
    level, spread = (axis.columns(lesson.series(key)) for key in ("level", "uncertainty"))
    top, middle, bottom = (height * (1 - (level + n * spread).clip(0, 1)) for n in (1, 0, -1))
    drawn = {"line": axis.line(middle), "band": axis.band(top, bottom), "height": height}
    ends = {"top": lesson.scale[-1], "low": lesson.scale[0]}
    return {"title": "Level", "note": "the band is its uncertainty", **ends, **drawn}


def class_areas(lesson: Lesson, axis: Axis, height: int = 2 * HEIGHT) -> list[Json]:
    """Each class's probability, stacked."""
    areas, below = [], np.full(len(axis.edges), float(height))
    for number, name in enumerate(lesson.classes):
        shares = np.array([x.get("probabilities", {}).get(name) for x in lesson.lines], float)
        above = below - height * axis.columns(shares)
        colour = COLOURS[number % len(COLOURS)]
        areas.append({"name": name, "colour": colour, "path": axis.band(above, below)})
        below = above
    return areas


def _student_key(lesson: Lesson) -> str:
    first = (next(iter(own.values())) for own in lesson.students.values())
    return "level" if any(track.get("level") is not None for track in first) else "movement"


def _shade(key: str, values: ArrayLike) -> Floats:
    edges = _MOVEMENTS if key == "movement" else np.arange(1, len(SHADES)) / len(SHADES)
    return np.where(np.isfinite(values), np.searchsorted(edges, values), -1)


def heat_map(lesson: Lesson, axis: Axis) -> Json:
    key, students = _student_key(lesson), lesson.students
    shown = sorted(sorted(students, key=lambda id: -len(students[id]))[:_MOST_ROWS])
    step = 16 if len(shown) <= 16 else 11
    paths = [""] * (len(SHADES) + 1)  # The last is for shade -1, which is unmeasured.
    away_paths = []
    for row, id in enumerate(shown):
        shades = _shade(key, axis.columns(lesson.student_series(id, key)))
        seen = np.isfinite(axis.columns(lesson.student_series(id, "seen")))
        for shade in range(-1, len(SHADES)):
            paths[shade] += axis.marks(seen & (shades == shade), row * step, (row + 1) * step - 1)
        away = axis.columns(lesson.student_series(id, "away")) > 0.1
        away_paths.append(axis.marks(away, (row + 1) * step - 4, (row + 1) * step - 1))
    return {
        "key": key,
        "ids": shown,
        "left_out": len(students) - len(shown),
        "step": step,
        "shades": list(zip((*SHADES, "#d8d8d8"), paths, strict=True)),
        "away": "".join(away_paths),
    }


def seat_map(lesson: Lesson) -> Json | None:
    """The seats in the view that the camera had for longest."""
    key, seats = _student_key(lesson), defaultdict[int, dict[int, list[float]]](dict)
    views: Counter[int] = Counter()
    for id, own in lesson.students.items():
        for track in (track for track in own.values() if track.get("seat")):
            seats[track["view"]][id] = track["seat"]
            views[track["view"]] += 1
    if not views:
        return None
    own_seats = seats[views.most_common(1)[0][0]]
    corners = np.array([[0, 0, *lesson.lines[0]["size"]], *own_seats.values()]).reshape(-1, 2)
    low, size = corners.min(0), np.ptp(corners, axis=0)
    scale, found = min(520 / size[0], 340 / size[1]), []
    for id, box in own_seats.items():
        x, y = ((np.reshape(box, (2, 2)).mean(0) - low) * scale).round(1).tolist()
        values = lesson.student_series(id, key)
        shade = int(_shade(key, np.nanmean(values) if np.isfinite(values).any() else values[0]))
        colour = SHADES[shade] if shade >= 0 else "#d8d8d8"
        found.append({"id": id, "x": x, "y": y, "fill": colour, "dark": shade >= 3})
    return {"size": (size * scale).round().tolist(), "seats": found, "views": len(views)}
