"""What the tracker of seats remembers of one person, or of something that may be one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.deep_sort import LiveTrack
from engage_cli.tracking.evidence import Evidence
from engage_cli.tracking.gallery import with_appearance
from engage_cli.tracking.sightings import Sightings

SETTLED_SECONDS = 3.0
"""Someone who has stayed at a spot for so long is expected to stay on."""
_SEAT_SECONDS = 15.0
"""A spot that was kept for so long waits for its person to come back."""
_SPOT_REACH = 1.5
"""In sides of the face. Leaning over the desk takes a head about so far."""
_SPOT_MEMORY = 20
"""A spot is the mean of about so many of the latest heads."""
_GUESS_WEIGHT = 0.25
"""Of a head that is guessed from a box, against one that is found."""
_LONGEST_STEP = 5.0
"""In seconds. Time in which someone is not seen counts as a stay only up to this."""
_STEADINESS_FRAMES = 10
_GALLERY_SIZE = 12


@dataclass(eq=False)
class Spot:
    """Where somebody's head stays."""

    head: Floats
    """x, y and side, in the pixels of the latest frame."""
    weight: float = 0.0
    seconds: float = 0.0
    colours: Floats | None = None
    """The mean appearance of whoever is there."""

    def holds(self, head: Floats) -> bool:
        """Say whether a head is at this spot.

        Args:
            head: x, y and side.

        Returns:
            Whether it is within a lean of it.
        """
        reach = _SPOT_REACH * max(self.head[2], head[2])
        return bool(np.hypot(*(head[:2] - self.head[:2])) < reach)


@dataclass(eq=False)
class Person:
    """Times are in seconds on the tracker's clock, and lengths in the latest frame's pixels."""

    evidence: Evidence
    spot: Spot
    """Where they are, or were last."""
    head: Floats
    box: Floats
    """These two are of their latest detection."""
    last_seen: float
    has_face: bool = False
    """Whether the latest head was found, and not guessed."""
    may_have_gone: bool = False
    """Whether the picture changes after their latest detection, where that was."""
    is_displaced: bool = False
    """Somebody else has been seen in their place since."""
    steadiness: float = 0.5
    """The share of the latest frames in which they had a strong detection."""
    seat: Spot | None = None
    """The spot that they have kept longest."""
    number: int | None = None
    """None until the evidence suffices."""
    gallery: Floats | None = None
    """(vectors, length): their latest appearances."""
    trail: LiveTrack | None = None
    """Deep SORT's track of their latest detection."""

    @classmethod
    def newcomer(cls, sightings: Sightings, row: int, time: float, frames_before: int) -> Self:
        """Begin someone new. Their first detection is still to be given to `see`.

        Args:
            sightings: A frame's.
            row: Which of them.
            time: The frame's.
            frames_before: How many frames the tracker had had before the frame's window.

        Returns:
            Someone without a number.
        """
        head = sightings.heads[row]
        evidence = Evidence(time, head.copy(), frames_before)
        return cls(evidence, Spot(head.copy()), head, sightings.boxes[row], time)

    @property
    def is_settled(self) -> bool:
        """Whether they have stayed for a while where they were last seen."""
        return self.spot.seconds >= SETTLED_SECONDS

    def see(self, sightings: Sightings, row: int, time: float) -> None:
        """Take a detection as theirs.

        Args:
            sightings: A frame's.
            row: Which of them.
            time: The frame's.
        """
        head = sightings.heads[row]
        has_face = bool(sightings.has_face[row])
        if self.seat and self.seat.holds(head):
            self.spot = self.seat
        elif not self.spot.holds(head):
            self.spot = Spot(head.copy())
        if self.spot.weight:
            self.spot.seconds += min(time - self.last_seen, _LONGEST_STEP)
        weight = 1.0 if has_face else _GUESS_WEIGHT
        self.spot.weight = min(self.spot.weight + weight, _SPOT_MEMORY)
        self.spot.head += (head - self.spot.head) * weight / self.spot.weight
        if self.spot.seconds >= (self.seat.seconds if self.seat else _SEAT_SECONDS):
            self.seat = self.spot

        self.head = head.copy()
        self.box = sightings.boxes[row].copy()
        self.has_face = has_face
        self.is_displaced = False
        self.may_have_gone = bool(sightings.stirs_next[row])
        self.last_seen = time
        if sightings.colours is not None:
            self.gallery = with_appearance(self.gallery, sightings.colours[row], _GALLERY_SIZE)
            self.spot.colours = self.gallery.mean(0)

    def count_frame(self, is_strong: bool) -> None:
        """Note whether they had a strong detection in a frame.

        Args:
            is_strong: Whether they did.
        """
        self.steadiness += (is_strong - self.steadiness) / _STEADINESS_FRAMES
        self.evidence.unbroken = self.evidence.unbroken + 1 if is_strong else 0
        self.evidence.longest_run = max(self.evidence.longest_run, self.evidence.unbroken)

    def absorb(self, other: Self) -> None:
        """Carry on from someone who has turned out to be this person.

        Args:
            other: Not to be used afterwards.
        """
        self.evidence.windows |= other.evidence.windows
        self.evidence.lifeless_windows |= other.evidence.lifeless_windows
        if other.last_seen < self.last_seen:
            return
        if self.seat and self.seat.holds(other.spot.head):
            self.spot = self.seat
        elif not self.is_settled:
            self.spot = other.spot
        self.head = other.head
        self.box = other.box
        self.has_face = other.has_face
        self.is_displaced = False
        self.may_have_gone = other.may_have_gone
        self.last_seen = other.last_seen
        self.gallery = other.gallery
        self.trail = other.trail

    def move(self, zoom: float, shift: Floats) -> None:
        """Follow the camera, which takes a point p to zoom * p + shift.

        Args:
            zoom: 1 for none.
            shift: x and y.
        """
        for spot in {self.spot, self.seat or self.spot}:
            spot.head = zoom * spot.head + (*shift, 0)
        self.head = zoom * self.head + (*shift, 0)
        self.evidence.first_head = zoom * self.evidence.first_head + (*shift, 0)
        self.box = zoom * self.box + np.tile(shift, 2)
