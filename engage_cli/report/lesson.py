"""One recording's timeline as arrays, and what a reader wants to know of it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats

_MOST_STRETCHES = 3
_MOST_CLASSES = 8


@dataclass(frozen=True)
class Stretch:
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Lesson:
    name: str
    lines: list[Json]
    """In order of time."""

    def series(self, key: str) -> Floats:
        """NaN where a window lacks the value."""
        return np.array([line.get(key) for line in self.lines], float)

    @cached_property
    def starts(self) -> Floats:
        return self.series("start")

    @cached_property
    def ends(self) -> Floats:
        return np.asarray(self.starts + self.series("seconds"))

    @cached_property
    def classes(self) -> list[str]:
        return list({name: None for line in self.lines for name in line.get("probabilities", {})})

    @cached_property
    def scale(self) -> list[str]:
        """The classes from lowest to highest, with those that had no labels in training."""
        return next((list(line["scale"]) for line in self.lines if "scale" in line), self.classes)

    def has(self, key: str) -> bool:
        return bool(np.isfinite(self.series(key)).any())

    def mean(self, key: str) -> float | None:
        values = self.series(key)
        known = np.isfinite(values)
        weights = (self.ends - self.starts)[known]
        return float(np.average(values[known], weights=weights)) if known.any() else None

    @cached_property
    def students(self) -> dict[int, dict[int, Json]]:
        """Each student's records, by the number of the window."""
        found: dict[int, dict[int, Json]] = defaultdict(dict)
        for number, line in enumerate(self.lines):
            for track in line["tracks"]:
                found[track["id"]][number] = track
        return dict(sorted(found.items()))

    def student_series(self, id: int, key: str) -> Floats:
        values, own = np.full(len(self.lines), np.nan), self.students[id]
        values[list(own)] = np.array([track.get(key) for track in own.values()], float)
        return values

    def stretches(self) -> dict[str, list[Stretch]]:
        """Give the longest runs of each kind, under its title."""
        if self.has("level"):
            level = self.series("level")
            known = np.isfinite(level)
            kinds = {"Low level": level < 1 / 3, "High level": level > 2 / 3}
        elif self.classes:
            labels = np.array([line.get("label") for line in self.lines], object)
            known = np.array([label is not None for label in labels])
            kinds = {name: labels == name for name in self.classes[:_MOST_CLASSES]}
        elif self.has("movement"):
            moved = self.series("movement")
            known = np.isfinite(moved)
            low, high = np.nanquantile(moved, [1 / 3, 2 / 3])
            # The margins keep an even lesson from being split by noise.
            least, most = moved <= min(low * 1.1, high * 0.8), moved >= max(high * 0.9, low * 1.25)
            kinds = {"Least movement": least, "Most movement": most & (moved > 0)}
        else:
            return {}
        return {title: self._longest(inside, known) for title, inside in kinds.items()}

    def _longest(self, inside: NDArray[np.bool_], known: NDArray[np.bool_]) -> list[Stretch]:
        """One odd window does not end a stretch that has two on each side. An unknown one does."""
        padded = np.pad(inside, 2)
        inside = inside | (known & padded[:-4] & padded[1:-3] & padded[3:-1] & padded[4:])
        found: list[Stretch] = []
        for start, end in zip(self.starts[inside], self.ends[inside], strict=True):
            joins = bool(found) and abs(found[-1].end - start) < 0.01
            found.append(Stretch(found.pop().start if joins else float(start), float(end)))
        return sorted(found, key=lambda one: round(one.start - one.end))[:_MOST_STRETCHES]
