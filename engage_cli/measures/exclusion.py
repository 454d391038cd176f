"""What `--exclude` leaves out of the measures: regions, students, or everyone without a seat."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from engage_cli.formats.run_record import split_recording
from engage_cli.measures.seats import Seating
from engage_cli.measures.windows import Window
from engage_cli.runtime.arrays import Mask
from engage_cli.runtime.errors import UsageError, some


def is_student(what: str) -> bool:
    return bool(re.fullmatch(r"#?\d+", what))


class Exclusion:
    def __init__(self, texts: Sequence[str] = ()) -> None:
        self.texts = list(texts)
        self._unseated: set[str] = set()
        self._regions: dict[str, tuple[str, list[float]]] = {}
        self._students: dict[str, tuple[str, int]] = {}
        self._used: set[str] = set()
        for text in texts:
            recording, what = split_recording(text)
            if what.casefold() == "unseated":
                self._unseated.add(recording)
            elif is_student(what):
                self._students[text] = recording, int(what.lstrip("#"))
            else:
                self._regions[text] = recording, _region(text, re.split(r"[,;\s]+", what))

    def check(self, recordings: Collection[str]) -> None:
        named = (name for name, _ in (*self._students.values(), *self._regions.values()))
        for name in (*named, *self._unseated):
            if name and name not in recordings:
                raise UsageError(
                    f"--exclude names {name}, but there is {some(sorted(recordings))}."
                )
        if len(recordings) > 1 and (
            ids := [id for name, id in self._students.values() if not name]
        ):
            raise UsageError(
                f"Each recording has its own ids. Write --exclude {min(recordings)}:{ids[0]}."
            )

    def mask(self, window: Window, seating: Seating) -> Mask:
        """Mark the (tracks, steps) that are left out."""
        names, out = ("", window.header["recording"]), np.zeros_like(window.present)
        centres = (window.boxes[..., :2] + window.boxes[..., 2:]) / 2
        for text, (name, id) in self._students.items():
            if name in names and (own := window.present & (seating.students == id)).any():
                out |= own
                self._used.add(text)
        for text, (name, region) in self._regions.items():
            corners = np.reshape(region, (2, 2)) * (
                window.header["size"] if max(region) <= 1 else 1
            )
            own = window.present & ((corners[0] <= centres) & (centres <= corners[1])).all(2)
            if name in names and own.any():
                out |= own
                self._used.add(text)
        unseated = not self._unseated.isdisjoint(names)
        return out | (unseated & ~np.isin(seating.students, list(seating.seats)))

    @property
    def unused(self) -> list[str]:
        return [text for text in (*self._students, *self._regions) if text not in self._used]


def _region(text: str, words: list[str]) -> list[float]:
    try:
        x1, y1, x2, y2 = map(float, words)
    except ValueError:
        x1 = y1 = x2 = y2 = 0.0
    if not (0 <= x1 < x2 and 0 <= y1 < y2):
        raise UsageError(
            f"--exclude {text} must be one student's id, the word unseated, or a region "
            "X1,Y1,X2,Y2 from top left to bottom right. Repeat the flag for several."
        )
    return [x1, y1, x2, y2]
