"""Drawn classrooms for the demo. They are synthetic, and nobody in them exists."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from av.video.frame import VideoFrame
from PIL import Image, ImageDraw, ImageFilter

from engage_cli.runtime.files import replacing
from engage_cli.video.encode import write_mp4

SIZE, RATE = (640, 360), 10
LEVELS = ("low", "mid", "high")
_FINE = 2
"""Pictures are drawn this much larger and scaled down, which smooths their edges."""
_SKINS = ((241, 200, 168), (224, 172, 130), (186, 130, 92), (141, 92, 62), (250, 216, 190))
_HAIRS = ((40, 30, 26), (92, 58, 34), (170, 122, 58), (22, 22, 26), (128, 60, 32))

Colour = tuple[int, ...]
Point = tuple[float, float]


@dataclass(frozen=True)
class Pupil:
    x: float
    y: float
    """The middle of the waist, at the desk's edge."""
    size: float
    shirt: Colour
    skin: Colour
    hair: Colour
    long_hair: bool


def _shade(colour: Colour, factor: float) -> Colour:
    return tuple(min(255, round(channel * factor)) for channel in colour)


class _Pen:
    """Draws in a pupil's own units, with y upwards."""

    def __init__(self, draw: ImageDraw.ImageDraw, pupil: Pupil) -> None:
        self.draw, self.pupil, self.unit = draw, pupil, pupil.size * _FINE

    def place(self, point: Point) -> Point:
        return self.pupil.x * _FINE + point[0] * self.unit, self.pupil.y * _FINE - point[
            1
        ] * self.unit

    def oval(self, centre: Point, width: float, height: float, colour: Colour) -> None:
        (x, y), a, b = self.place(centre), width * self.unit, height * self.unit
        self.draw.ellipse((x - a, y - b, x + a, y + b), colour)

    def limb(self, points: Sequence[Point], width: float, colour: Colour) -> None:
        self.draw.line(
            [self.place(point) for point in points], colour, round(2 * width * self.unit)
        )
        for point in points:
            self.oval(point, width, width, colour)

    def shape(self, points: Sequence[Point], colour: Colour) -> None:
        self.draw.polygon([self.place(point) for point in points], colour)


def _draw_head(pen: _Pen, x: float, y: float, turn: float, asleep: bool) -> None:
    pupil = pen.pupil
    for side in (-1, 1) if pupil.long_hair else ():
        pen.oval((x + side * 0.13, y - 0.07), 0.055, 0.2, pupil.hair)
    pen.oval((x, y + 0.05), 0.165, 0.18, pupil.hair)
    for side in (-1, 1):
        pen.oval((x + side * 0.145, y - 0.01), 0.025, 0.04, _shade(pupil.skin, 0.9))
    pen.oval((x, y - 0.02), 0.14, 0.18, pupil.skin)
    pen.oval((x - 0.02, y + 0.14), 0.13, 0.06, pupil.hair)
    x += 0.05 * turn
    for side in (-1, 1):
        eye = x + side * 0.058
        pen.limb([(eye - 0.025, y + 0.05), (eye + 0.025, y + 0.05)], 0.006, pupil.hair)
        pen.oval(
            (eye, y + 0.01),
            0.028,
            0.004 if asleep else 0.016,
            (40, 30, 30) if asleep else (250,) * 3,
        )
        if not asleep:
            pen.oval((eye + 0.012 * turn, y + 0.01), 0.013, 0.014, (40, 30, 30))
    pen.oval((x, y - 0.05), 0.02, 0.022, _shade(pupil.skin, 0.85))
    pen.oval((x, y - 0.115), 0.045, 0.013, (160, 80, 76))


def _draw_pupil(pen: _Pen, level: str, t: float, phase: float) -> None:
    """High: upright, a hand up or writing. Mid: swaying and looking around. Low: slumped."""
    pupil, beat = pen.pupil, math.sin(4 * t + 7 * phase)
    sway = math.sin(1.7 * t + 7 * phase)
    lean = {"high": 0.0, "mid": 0.1 * sway, "low": 0.12 if phase > 0.5 else -0.12}[level]
    top = 0.52 + 0.004 * sway if level == "low" else 0.72
    pen.shape(
        [
            (-0.23, -0.1),
            (0.23, -0.1),
            (lean + 0.27, top - 0.06),
            (lean + 0.08, top + 0.03),
            (lean - 0.08, top + 0.03),
            (lean - 0.27, top - 0.06),
        ],
        pupil.shirt,
    )
    pen.limb([(lean, top), (lean * 1.3, top + 0.1)], 0.06, _shade(pupil.skin, 0.85))
    desk = (150, 108, 66)
    pen.shape([(-0.55, 0.02), (0.55, 0.02), (0.62, -0.2), (-0.62, -0.2)], _shade(desk, 1.25))
    pen.shape([(-0.62, -0.2), (0.62, -0.2), (0.62, -0.55), (-0.62, -0.55)], desk)
    pen.shape([(-0.17, -0.03), (0.17, -0.03), (0.19, -0.17), (-0.19, -0.17)], (245, 245, 238))
    for side in (-1, 1):
        shoulder = (lean + side * 0.25, top - 0.1)
        elbow, hand = (side * 0.37, 0.12), (side * 0.1, -0.05)
        if level == "high" and side == 1:
            raised = (0.42, top + 0.17), (0.4 + 0.07 * beat, top + 0.52)
            elbow, hand = raised if phase > 0.35 else (elbow, (0.1 + 0.08 * beat, -0.07))
        pen.limb([elbow, hand], 0.052, pupil.skin)
        pen.oval(hand, 0.065, 0.07, pupil.skin)
        pen.limb([shoulder, elbow], 0.072, _shade(pupil.shirt, 0.82))
    rise = 0.1 if level == "low" else 0.25
    _draw_head(pen, lean * 1.6, top + rise, sway * (level == "mid"), asleep=level == "low")


class Classroom:
    """A room and its pupils, both decided by the seed."""

    def __init__(self, seed: Sequence[int]) -> None:
        self.random = random = np.random.default_rng(seed)
        (width, height), number = SIZE, int(random.integers(3, 5))
        self.room = Image.new("RGB", (width * _FINE, height * _FINE), self._colour(175, 235))
        draw = ImageDraw.Draw(self.room)
        board, window = random.permutation([random.uniform(30, 110), random.uniform(350, 420)])
        for box, colour in (
            ((0, 235, width, height), self._colour(90, 150)),
            ((board - 6, 24, board + 196, 136), (120, 90, 60)),
            ((board, 30, board + 190, 130), (44, 84, 66)),
            ((window, 24, window + 150, 140), (250, 250, 250)),
            ((window + 6, 30, window + 72, 134), (176, 214, 240)),
            ((window + 78, 30, window + 144, 134), (176, 214, 240)),
        ):
            draw.rectangle([_FINE * float(side) for side in box], colour)
        self.pupils = [
            Pupil(
                width * (seat + 0.5) / number + random.uniform(-6, 6),
                random.uniform(275, 300),
                random.uniform(112, 124),
                self._colour(20, 110),
                _SKINS[random.integers(len(_SKINS))],
                _HAIRS[random.integers(len(_HAIRS))],
                bool(random.integers(2)),
            )
            for seat in range(number)
        ]

    def _colour(self, low: int, high: int) -> Colour:
        return tuple(self.random.integers(low, high, 3).tolist())

    def frames(self, level: str, seconds: float) -> Iterator[VideoFrame]:
        """All but one pupil behave as `level` says."""
        levels = [level] * len(self.pupils)
        levels[self.random.integers(len(levels))] = LEVELS[self.random.integers(len(LEVELS))]
        phases = self.random.random(len(levels))
        # The detector was trained on photographs, and misses figures of flat colour and hard edges.
        grain = self.random.normal(0, 5, (*SIZE[::-1], 1))
        for number in range(round(seconds * RATE)):
            picture = self.room.copy()
            for pupil, own, phase in zip(self.pupils, levels, phases, strict=True):
                _draw_pupil(_Pen(ImageDraw.Draw(picture), pupil), own, number / RATE, phase)
            soft = np.asarray(picture.reduce(_FINE).filter(ImageFilter.GaussianBlur(1.2)))
            frame = VideoFrame.from_ndarray((soft + grain).clip(0, 255).astype(np.uint8), "rgb24")
            yield frame.reformat(format="yuv420p", dst_colorspace="ITU709")

    def film(self, path: Path, levels: Sequence[str], seconds: float) -> None:
        """Write a video with `seconds` of each level."""
        frames = (frame for level in levels for frame in self.frames(level, seconds))
        with replacing(path) as new:
            for _ in write_mp4(new, frames, SIZE, Fraction(RATE)):
                pass
