"""The drawing of one synthetic pupil at a desk.

The bare numbers here are the drawing itself. They are in units of the pupil's `size`, from the
middle of the waist, with x to the right and y upwards.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

OVERSAMPLING = 2
"""Pictures are drawn this much larger and then scaled down, which smooths their edges."""

Colour = tuple[int, ...]
Point = tuple[float, float]

_LEFT = -1
_RIGHT = 1
_SIDES = (_LEFT, _RIGHT)

_DARK_EYE = (40, 30, 30)
_EYE_WHITE = (250, 250, 250)
_LIPS = (160, 80, 76)
_DESK = (150, 108, 66)
_PAPER = (245, 245, 238)

_HAND_SPEED = 4
_SWAY_SPEED = 1.7
"""Both in radians a second."""
_PHASE_RADIANS = 7
"""The range over which pupils' movements are out of step: a little over a full turn."""
_SLUMPS_RIGHT_ABOVE = 0.5
_RAISES_HAND_ABOVE = 0.35
"""Both are values of `variation`."""


@dataclass(frozen=True)
class Pupil:
    """Where a pupil sits and what they look like."""

    x: float
    y: float
    """The middle of the waist, at the desk's edge, in pixels of the finished picture."""
    size: float
    """In the same pixels. It is about the height from the waist to the top of the head."""
    shirt: Colour
    skin: Colour
    hair: Colour
    long_hair: bool


@dataclass(frozen=True)
class _Posture:
    """How a pupil sits at one moment."""

    lean: float
    """How far the neck is to the right of the waist."""
    neck_height: float
    head_rise: float
    """From the neck to the middle of the head."""
    head_turn: float = 0.0
    """From -1, to the left, to 1."""
    asleep: bool = False
    right_arm: tuple[Point, Point] | None = None
    """The elbow and the hand on the picture's right, unless they rest on the desk."""


class _Pen:
    """Draws in a pupil's units."""

    def __init__(self, picture: Image.Image, pupil: Pupil) -> None:
        self.pupil = pupil
        self._draw = ImageDraw.Draw(picture)
        self._unit = pupil.size * OVERSAMPLING

    def oval(self, centre: Point, half_width: float, half_height: float, colour: Colour) -> None:
        x, y = self._in_pixels(centre)
        across = half_width * self._unit
        down = half_height * self._unit
        self._draw.ellipse((x - across, y - down, x + across, y + down), colour)

    def limb(self, joints: Sequence[Point], radius: float, colour: Colour) -> None:
        thickness = round(2 * radius * self._unit)
        self._draw.line([self._in_pixels(joint) for joint in joints], colour, thickness)
        for joint in joints:
            self.oval(joint, radius, radius, colour)

    def polygon(self, corners: Sequence[Point], colour: Colour) -> None:
        self._draw.polygon([self._in_pixels(corner) for corner in corners], colour)

    def _in_pixels(self, point: Point) -> Point:
        right, up = point
        x = self.pupil.x * OVERSAMPLING + right * self._unit
        y = self.pupil.y * OVERSAMPLING - up * self._unit
        return x, y


def draw_pupil(
    picture: Image.Image, pupil: Pupil, level: str, time: float, variation: float
) -> None:
    """Draw a pupil and their desk.

    Args:
        picture: The room, `OVERSAMPLING` times as large as the finished picture. It is changed.
        pupil: Whom to draw.
        level: "high" is upright, with a hand up or writing. "mid" sways and looks around.
            "low" is slumped and asleep.
        time: In seconds.
        variation: From 0 to 1. It sets this pupil's rhythm, and their way of showing the level.
    """
    pen = _Pen(picture, pupil)
    posture = _posture(level, time, variation)
    _draw_trunk(pen, posture)
    _draw_desk(pen)
    _draw_arms(pen, posture)
    _draw_head(pen, posture)


def _posture(level: str, time: float, variation: float) -> _Posture:
    sway = math.sin(_SWAY_SPEED * time + _PHASE_RADIANS * variation)
    if level == "low":
        lean = 0.12 if variation > _SLUMPS_RIGHT_ABOVE else -0.12
        breath = 0.004 * sway
        return _Posture(lean, neck_height=0.52 + breath, head_rise=0.1, asleep=True)

    upright = 0.72
    if level == "mid":
        return _Posture(lean=0.1 * sway, neck_height=upright, head_rise=0.25, head_turn=sway)

    wave = math.sin(_HAND_SPEED * time + _PHASE_RADIANS * variation)
    if variation > _RAISES_HAND_ABOVE:
        elbow = (0.42, upright + 0.17)
        hand = (0.4 + 0.07 * wave, upright + 0.52)
    else:  # Writing.
        elbow, _ = _resting_arm(_RIGHT)
        hand = (0.1 + 0.08 * wave, -0.07)
    return _Posture(lean=0.0, neck_height=upright, head_rise=0.25, right_arm=(elbow, hand))


def _resting_arm(side: int) -> tuple[Point, Point]:
    """Give the elbow and the hand."""
    return (side * 0.37, 0.12), (side * 0.1, -0.05)


def _shade(colour: Colour, factor: float) -> Colour:
    return tuple(min(255, round(channel * factor)) for channel in colour)


def _draw_trunk(pen: _Pen, posture: _Posture) -> None:
    lean = posture.lean
    top = posture.neck_height
    shirt = [
        (-0.23, -0.1),
        (0.23, -0.1),
        (lean + 0.27, top - 0.06),
        (lean + 0.08, top + 0.03),
        (lean - 0.08, top + 0.03),
        (lean - 0.27, top - 0.06),
    ]
    pen.polygon(shirt, pen.pupil.shirt)
    neck = [(lean, top), (lean * 1.3, top + 0.1)]
    pen.limb(neck, 0.06, _shade(pen.pupil.skin, 0.85))


def _draw_desk(pen: _Pen) -> None:
    top = [(-0.55, 0.02), (0.55, 0.02), (0.62, -0.2), (-0.62, -0.2)]
    front = [(-0.62, -0.2), (0.62, -0.2), (0.62, -0.55), (-0.62, -0.55)]
    sheet = [(-0.17, -0.03), (0.17, -0.03), (0.19, -0.17), (-0.19, -0.17)]
    pen.polygon(top, _shade(_DESK, 1.25))
    pen.polygon(front, _DESK)
    pen.polygon(sheet, _PAPER)


def _draw_arms(pen: _Pen, posture: _Posture) -> None:
    for side in _SIDES:
        shoulder = (posture.lean + side * 0.25, posture.neck_height - 0.1)
        if side == _RIGHT and posture.right_arm is not None:
            elbow, hand = posture.right_arm
        else:
            elbow, hand = _resting_arm(side)
        pen.limb([elbow, hand], 0.052, pen.pupil.skin)
        pen.oval(hand, 0.065, 0.07, pen.pupil.skin)
        pen.limb([shoulder, elbow], 0.072, _shade(pen.pupil.shirt, 0.82))


def _draw_head(pen: _Pen, posture: _Posture) -> None:
    pupil = pen.pupil
    x = posture.lean * 1.6
    y = posture.neck_height + posture.head_rise
    if pupil.long_hair:
        for side in _SIDES:
            pen.oval((x + side * 0.13, y - 0.07), 0.055, 0.2, pupil.hair)
    pen.oval((x, y + 0.05), 0.165, 0.18, pupil.hair)
    for side in _SIDES:
        ear = (x + side * 0.145, y - 0.01)
        pen.oval(ear, 0.025, 0.04, _shade(pupil.skin, 0.9))
    pen.oval((x, y - 0.02), 0.14, 0.18, pupil.skin)
    fringe = (x - 0.02, y + 0.14)
    pen.oval(fringe, 0.13, 0.06, pupil.hair)
    _draw_face(pen, posture, (x + 0.05 * posture.head_turn, y))


def _draw_face(pen: _Pen, posture: _Posture, centre: Point) -> None:
    x, y = centre
    for side in _SIDES:
        eye_x = x + side * 0.058
        eye_y = y + 0.01
        brow = [(eye_x - 0.025, y + 0.05), (eye_x + 0.025, y + 0.05)]
        pen.limb(brow, 0.006, pen.pupil.hair)
        if posture.asleep:
            pen.oval((eye_x, eye_y), 0.028, 0.004, _DARK_EYE)
        else:
            pen.oval((eye_x, eye_y), 0.028, 0.016, _EYE_WHITE)
            pen.oval((eye_x + 0.012 * posture.head_turn, eye_y), 0.013, 0.014, _DARK_EYE)
    nose = (x, y - 0.05)
    pen.oval(nose, 0.02, 0.022, _shade(pen.pupil.skin, 0.85))
    mouth = (x, y - 0.115)
    pen.oval(mouth, 0.045, 0.013, _LIPS)
