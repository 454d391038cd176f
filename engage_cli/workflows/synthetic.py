"""Drawn classrooms for the demo. They are synthetic, and nobody in them exists."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np
from av.video.frame import VideoFrame
from PIL import Image, ImageDraw, ImageFilter

from engage_cli.runtime.files import replacing
from engage_cli.video.encode import write_mp4
from engage_cli.workflows.synthetic_pupil import OVERSAMPLING, Colour, Pupil, draw_pupil

WIDTH = 640
HEIGHT = 360
RATE = 10
"""Frames a second."""
LEVELS = ("low", "mid", "high")

_FEWEST_PUPILS = 3
_MOST_PUPILS = 4

# Each pair is the range of a random draw. Places and sizes are in pixels of the finished picture.
_WALL_BRIGHTNESS = (175, 235)
_FLOOR_BRIGHTNESS = (90, 150)
_SHIRT_BRIGHTNESS = (20, 110)
_LEFT_FIXTURE_X = (30, 110)
_RIGHT_FIXTURE_X = (350, 420)
_SEAT_SHIFT = (-6, 6)
_WAIST_Y = (275, 300)
_PUPIL_SIZE = (112, 124)

_FLOOR_Y = 235
_BOARD_FRAME = (120, 90, 60)
_BOARD = (44, 84, 66)
_WINDOW_FRAME = (250, 250, 250)
_SKY = (176, 214, 240)
_SKINS = ((241, 200, 168), (224, 172, 130), (186, 130, 92), (141, 92, 62), (250, 216, 190))
_HAIRS = ((40, 30, 26), (92, 58, 34), (170, 122, 58), (22, 22, 26), (128, 60, 32))

# The detector was trained on photographs, and misses figures of flat colour and hard edges.
_BLUR_PIXELS = 1.2
_GRAIN_DEVIATION = 5
"""In grey levels of 255."""


class Classroom:
    """A room and its pupils.

    Args:
        seed: Decides how they look, and how they behave in each video that is made of them.
    """

    def __init__(self, seed: Sequence[int]) -> None:
        self._random = np.random.default_rng(seed)
        seats = int(self._random.integers(_FEWEST_PUPILS, _MOST_PUPILS + 1))
        self._room = self._draw_room()
        self._pupils = [self._make_pupil(WIDTH * (seat + 0.5) / seats) for seat in range(seats)]

    def frames(self, level: str, seconds: float) -> Iterator[VideoFrame]:
        """Draw a stretch of video. One pupil has a random level, and the others the given one.

        Args:
            level: One of `LEVELS`.
            seconds: How long the stretch is.

        Yields:
            `RATE` frames for each second, in yuv420p.
        """
        levels = [level] * len(self._pupils)
        odd_level = LEVELS[self._random.integers(len(LEVELS))]
        odd_pupil = self._random.integers(len(levels))
        levels[odd_pupil] = odd_level
        variations = self._random.random(len(levels))
        grain = self._random.normal(0, _GRAIN_DEVIATION, (HEIGHT, WIDTH, 1))

        for number in range(round(seconds * RATE)):
            picture = self._room.copy()
            for pupil, pupil_level, variation in zip(self._pupils, levels, variations, strict=True):
                draw_pupil(picture, pupil, pupil_level, number / RATE, variation)
            blurred = picture.reduce(OVERSAMPLING).filter(ImageFilter.GaussianBlur(_BLUR_PIXELS))
            pixels = (np.asarray(blurred) + grain).clip(0, 255).astype(np.uint8)
            frame = VideoFrame.from_ndarray(pixels, "rgb24")
            yield frame.reformat(format="yuv420p", dst_colorspace="ITU709")

    def film(self, path: Path, levels: Sequence[str], seconds: float) -> None:
        """Write an MP4 in which the class goes through some levels.

        Args:
            path: The file, which is replaced if it exists.
            levels: Any of `LEVELS`, in their order in the video.
            seconds: How long each lasts.
        """
        frames = chain.from_iterable(self.frames(level, seconds) for level in levels)
        with replacing(path) as temporary:
            for _ in write_mp4(temporary, frames, (WIDTH, HEIGHT), Fraction(RATE)):
                pass  # It writes as it is iterated.

    def _draw_room(self) -> Image.Image:
        """Draw a wall with a board and a window, in either order, and the floor."""
        wall = self._random_colour(_WALL_BRIGHTNESS)
        places = [self._random.uniform(*_LEFT_FIXTURE_X), self._random.uniform(*_RIGHT_FIXTURE_X)]
        board_x, window_x = self._random.permutation(places)
        floor = self._random_colour(_FLOOR_BRIGHTNESS)

        room = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), wall)
        draw = ImageDraw.Draw(room)
        for box, colour in (
            ((0, _FLOOR_Y, WIDTH, HEIGHT), floor),
            ((board_x - 6, 24, board_x + 196, 136), _BOARD_FRAME),
            ((board_x, 30, board_x + 190, 130), _BOARD),
            ((window_x, 24, window_x + 150, 140), _WINDOW_FRAME),
            ((window_x + 6, 30, window_x + 72, 134), _SKY),
            ((window_x + 78, 30, window_x + 144, 134), _SKY),
        ):
            draw.rectangle([OVERSAMPLING * float(edge) for edge in box], colour)
        return room

    def _make_pupil(self, seat_x: float) -> Pupil:
        return Pupil(
            x=seat_x + self._random.uniform(*_SEAT_SHIFT),
            y=self._random.uniform(*_WAIST_Y),
            size=self._random.uniform(*_PUPIL_SIZE),
            shirt=self._random_colour(_SHIRT_BRIGHTNESS),
            skin=_SKINS[self._random.integers(len(_SKINS))],
            hair=_HAIRS[self._random.integers(len(_HAIRS))],
            long_hair=bool(self._random.integers(2)),
        )

    def _random_colour(self, brightness: tuple[int, int]) -> Colour:
        """Draw red, green and blue from one range."""
        return tuple(self._random.integers(*brightness, size=3).tolist())
