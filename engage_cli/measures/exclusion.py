"""What `--exclude` leaves out of the measures: regions, students, or everyone without a seat."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from engage_cli.formats.run_record import split_recording
from engage_cli.formats.schema.header import frame_size
from engage_cli.formats.schema.values import Box
from engage_cli.measures.seating import Seating
from engage_cli.measures.windows import Window
from engage_cli.runtime.arrays import Mask
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.wording import some
from engage_cli.tracking.boxes import centres

_EVERY_RECORDING = ""
"""The recording of an exclusion that names none."""


class _Student(NamedTuple):
    recording: str
    id: int


class _Region(NamedTuple):
    recording: str
    box: Box
    """In pixels, or in frame sides if no number is over 1."""


def is_student(what: str) -> bool:
    """Say whether an exclusion is of a student.

    Args:
        what: The exclusion, without its recording.

    Returns:
        Whether it is an id, such as 7 or #7.
    """
    return bool(re.fullmatch(r"#?\d+", what))


class Exclusion:
    """The values of `--exclude`, and which of them have left somebody out so far.

    Args:
        texts: Each a student's id, the word unseated, or a region X1,Y1,X2,Y2. A recording and a
            colon may come first.

    Raises:
        UsageError: A text is none of these.
    """

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self.texts = list(texts)
        self._students: dict[str, _Student] = {}
        self._regions: dict[str, _Region] = {}
        self._unseated_in: set[str] = set()
        self._used_texts: set[str] = set()
        for text in texts:
            recording, what = split_recording(text)
            if what.casefold() == "unseated":
                self._unseated_in.add(recording)
            elif is_student(what):
                self._students[text] = _Student(recording, int(what.lstrip("#")))
            else:
                self._regions[text] = _Region(recording, _parse_region(what, text))

    def check(self, recordings: Collection[str]) -> None:
        """Refuse exclusions that do not fit the recordings.

        Args:
            recordings: The names of all that are to be measured.

        Raises:
            UsageError: One names another recording, or gives an id without saying in which.
        """
        named = [student.recording for student in self._students.values()]
        named += [region.recording for region in self._regions.values()]
        named += self._unseated_in
        for name in named:
            if name != _EVERY_RECORDING and name not in recordings:
                raise UsageError(
                    f"--exclude names {name}, but there is {some(sorted(recordings))}."
                )
        for student in self._students.values():
            if student.recording == _EVERY_RECORDING and len(recordings) > 1:
                raise UsageError(
                    "Each recording has its own ids. "
                    f"Write --exclude {min(recordings)}:{student.id}."
                )

    def mask(self, window: Window, seating: Seating) -> Mask:
        """Mark what is left out of a window.

        Args:
            window: The window.
            seating: Who its tracks are.

        Returns:
            (tracks, steps).
        """
        applies_to = (_EVERY_RECORDING, window.header["recording"])
        hits_by_text = {}
        for text, student in self._students.items():
            if student.recording in applies_to:
                hits_by_text[text] = window.present & (seating.students == student.id)
        for text, region in self._regions.items():
            if region.recording in applies_to:
                hits_by_text[text] = window.present & _centred_in(region.box, window)

        left_out = np.zeros_like(window.present)
        for text, hits in hits_by_text.items():
            if hits.any():
                left_out |= hits
                self._used_texts.add(text)
        if not self._unseated_in.isdisjoint(applies_to):
            left_out |= ~np.isin(seating.students, list(seating.seats))
        return left_out

    @property
    def unused(self) -> list[str]:
        """The students and regions that no call of `mask` has met."""
        return [text for text in (*self._students, *self._regions) if text not in self._used_texts]


def _centred_in(region: Box, window: Window) -> Mask:
    corners = np.reshape(region, (2, 2))
    if max(region) <= 1:
        corners = corners * frame_size(window.header)
    top_left, bottom_right = corners
    box_centres = centres(window.boxes)
    return np.asarray(((top_left <= box_centres) & (box_centres <= bottom_right)).all(2))


def _parse_region(what: str, whole_text: str) -> Box:
    refusal = UsageError(
        f"--exclude {whole_text} must be one student's id, the word unseated, or a region "
        "X1,Y1,X2,Y2 from top left to bottom right. Repeat the flag for several."
    )
    try:
        x1, y1, x2, y2 = map(float, re.split(r"[,;\s]+", what))
    except ValueError:
        raise refusal from None
    if not (0 <= x1 < x2 and 0 <= y1 < y2):
        raise refusal
    return [x1, y1, x2, y2]
