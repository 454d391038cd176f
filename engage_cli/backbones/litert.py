"""MediaPipe's model files on LiteRT, and the square regions that they look at."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from engage_cli.runtime.arrays import Floats, Picture
from engage_cli.runtime.errors import EngageError, extra

_STDERR = 2
_MARGIN = 0.3
"""How far around its box a person's picture reaches, in the box's shorter side."""
_FILL_STRIDE = 8
"""In pixels. A sparse sample is enough for a mean colour."""
_MOST_SHRINKING = 1.5
"""Bilinear sampling alone would alias a picture that it shrinks by much more than this."""


def interpreter() -> Any:
    """Import LiteRT.

    Returns:
        Its class `Interpreter`.

    Raises:
        EngageError: The extra `pose` is not installed.
    """
    with extra("pose"):
        from ai_edge_litert.interpreter import Interpreter

    return Interpreter


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Discard what native code writes to stderr."""
    stderr = os.dup(_STDERR)
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, _STDERR)
    try:
        yield
    finally:
        os.dup2(stderr, _STDERR)
        os.close(stderr)
        os.close(sink)


class Lite:
    """A model that any thread may call. Each thread gets an interpreter, which runs on one core.

    Args:
        content: Of a .tflite file.
        path: The file that it is from, for a message.

    Raises:
        EngageError: The content is damaged.
    """

    def __init__(self, content: bytes, path: Path) -> None:
        self._make_interpreter = partial(interpreter(), model_content=content, num_threads=1)
        self._of_thread = threading.local()
        try:
            # The first interpreter announces itself on stderr, and has no setting against that.
            with _without_stderr():
                self._make_interpreter().allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise EngageError(f"{path} is damaged. Replace it, or delete it.") from error

    def __call__(self, tensor: Floats, *outputs: int) -> list[Floats]:
        """Run the model.

        Args:
            tensor: One input, without a batch axis.
            *outputs: The numbers of the outputs that are wanted.

        Returns:
            Those outputs, as the model shapes them.
        """
        thread = self._of_thread
        if not hasattr(thread, "model"):
            thread.model = self._make_interpreter()
            thread.model.allocate_tensors()
            thread.input = thread.model.get_input_details()[0]["index"]
            thread.outputs = [output["index"] for output in thread.model.get_output_details()]
        thread.model.set_tensor(thread.input, tensor[None])
        thread.model.invoke()
        return [thread.model.get_tensor(thread.outputs[number]) for number in outputs]


class Region(NamedTuple):
    """A square about (x, y) in frame pixels, turned clockwise by `angle` in radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def axes(self, pixels: int) -> Floats:
        """Say how a crop of the region lies in the frame.

        Args:
            pixels: The crop's side.

        Returns:
            (2, 2): the step in the frame for one pixel to the right in the crop, and for one down.
        """
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.multiply([(cos, sin), (-sin, cos)], self.side / pixels)

    def place(self, points: Floats, pixels: int) -> Floats:
        """Map points from a crop of the region back to the frame.

        Args:
            points: (..., 2), x and y in the crop.
            pixels: The crop's side.

        Returns:
            (..., 2), x and y in the frame.
        """
        return np.asarray((points - pixels / 2) @ self.axes(pixels) + (self.x, self.y))


class Person:
    """What is in and around a box. The rest is plain, so that neighbours do not distract.

    Args:
        picture: The frame, uint8 (H, W, 3).
        box: x1, y1, x2, y2 in its pixels.
    """

    def __init__(self, picture: Picture, box: Floats) -> None:
        self.box = box
        self.sides = box[2:] - box[:2]
        """The box's width and height."""

        # The surroundings may reach beyond the frame, but have at least one pixel inside it.
        margin = _MARGIN * self.sides.min()
        size = np.array([picture.shape[1], picture.shape[0]])
        self._top_left = (box[:2] - margin).clip(-size, size - 1).astype(int)
        bottom_right = (box[2:] + margin).clip(1, 2 * size).astype(int)
        bottom_right = np.maximum(bottom_right, self._top_left + 1)

        x1, y1 = self._top_left.clip(0)
        x2, y2 = bottom_right.clip(max=size)
        surroundings = picture[y1:y2, x1:x2]
        mean_colour = surroundings[::_FILL_STRIDE, ::_FILL_STRIDE].mean((0, 1))
        self._fill = tuple(mean_colour.astype(int).tolist())

        # The models were trained with the frame's edge repeated beyond it.
        left, top = (x1, y1) - self._top_left
        right, bottom = bottom_right - (x2, y2)
        if left or top or right or bottom:
            surroundings = np.pad(surroundings, ((top, bottom), (left, right), (0, 0)), "edge")
        self._image = Image.fromarray(surroundings)

    def square(self, scale: float = 1.0) -> Region:
        """Give an upright square about the middle of the box.

        Args:
            scale: Its side, in the box's longer side.

        Returns:
            The square.
        """
        x, y = (self.box[:2] + self.sides / 2).tolist()
        return Region(x, y, scale * float(self.sides.max()))

    def holds(self, point: Floats, margin: float = 0.1) -> bool:
        """Say whether a point belongs to the box.

        Args:
            point: x and y in the frame.
            margin: How far outside it may lie, in the box's sides.

        Returns:
            True if it is in the box or its margin.
        """
        from_middle = np.abs(point - self.box[:2] - self.sides / 2)
        return bool((from_middle <= (0.5 + margin) * self.sides).all())

    def crop(self, region: Region, pixels: int) -> Picture:
        """Cut out a region.

        Args:
            region: In the frame.
            pixels: The side to scale it to.

        Returns:
            uint8 (pixels, pixels, 3).
        """
        reduction = max(1, int(region.side / pixels / _MOST_SHRINKING))
        image = self._image.reduce(reduction) if reduction > 1 else self._image
        origin = region.place(np.zeros(2), pixels) - self._top_left
        crop_to_image = np.c_[region.axes(pixels).T, origin] / reduction
        cropped = image.transform(
            (pixels, pixels),
            Image.Transform.AFFINE,
            crop_to_image.ravel().tolist(),
            Image.Resampling.BILINEAR,
            fillcolor=self._fill,
        )
        return np.asarray(cropped)

    def pixels(self, region: Region, pixels: int) -> Floats:
        """Cut out a region as a network's input.

        Args:
            region: In the frame.
            pixels: The side to scale it to.

        Returns:
            float32 (pixels, pixels, 3), from 0 to 1.
        """
        return np.multiply(self.crop(region, pixels), 1 / 255, dtype=np.float32)
