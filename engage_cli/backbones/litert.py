"""MediaPipe's model files on LiteRT, and the square regions that they look at."""

import math
import os
import threading
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.special import expit

from engage_cli.runtime.arrays import Floats, Picture
from engage_cli.runtime.errors import EngageError, extra

_MARGIN = 0.3


def interpreter() -> Any:
    with extra("pose"):
        from ai_edge_litert.interpreter import Interpreter

    return Interpreter


class Lite:
    """A model that any thread may call. Each gets an interpreter of its own, on one core."""

    def __init__(self, content: bytes, name: object) -> None:
        self._make = partial(interpreter(), model_content=content, num_threads=1)
        self._own = threading.local()
        # The first interpreter announces itself on stderr, and has no setting against that.
        kept, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
        os.dup2(sink, 2)
        try:
            self._make().allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise EngageError(f"{name} is damaged. Replace it, or delete it.") from error
        finally:
            os.dup2(kept, 2)
            os.close(kept)
            os.close(sink)

    def __call__(self, tensor: Floats, *outputs: int) -> list[Floats]:
        own = self._own
        if not hasattr(own, "model"):
            own.model = self._make()
            own.model.allocate_tensors()
            own.input = own.model.get_input_details()[0]["index"]
            own.outputs = [one["index"] for one in own.model.get_output_details()]
        own.model.set_tensor(own.input, tensor[None])
        own.model.invoke()
        return [own.model.get_tensor(own.outputs[number]) for number in outputs]


class Region(NamedTuple):
    """A square about (x, y), turned clockwise by `angle`."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def axes(self, pixels: int) -> Floats:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.multiply([(cos, sin), (-sin, cos)], self.side / pixels)

    def place(self, points: Floats, pixels: int) -> Floats:
        """From a crop of that many pixels back to the frame."""
        return np.asarray((points - pixels / 2) @ self.axes(pixels) + (self.x, self.y))


class Person:
    """What is in and around a box. The rest is plain, so that neighbours do not distract."""

    def __init__(self, picture: Picture, box: Floats) -> None:
        self.box, self.sides = box, box[2:] - box[:2]
        reach, size = _MARGIN * self.sides.min(), np.array(picture.shape[1::-1])
        self._corner = (box[:2] - reach).clip(-size, size - 1).astype(int)
        end = np.maximum((box[2:] + reach).clip(1, 2 * size).astype(int), self._corner + 1)
        (x1, y1), (x2, y2) = self._corner.clip(0), end.clip(max=size)
        part = picture[y1:y2, x1:x2]
        self._fill = tuple(part[::8, ::8].mean((0, 1)).astype(int).tolist())
        # The models were trained with the frame's edge repeated beyond it.
        beyond = np.c_[(x1, y1) - self._corner, end - (x2, y2)][::-1]
        self._image = Image.fromarray(
            np.pad(part, (*beyond, (0, 0)), "edge") if beyond.any() else part
        )

    def square(self, scale: float = 1.0) -> Region:
        x, y = (self.box[:2] + self.sides / 2).tolist()
        return Region(x, y, scale * float(self.sides.max()))

    def holds(self, point: Floats, margin: float = 0.1) -> bool:
        return bool(
            (np.abs(point - self.box[:2] - self.sides / 2) <= (0.5 + margin) * self.sides).all()
        )

    def crop(self, region: Region, pixels: int) -> Picture:
        # Bilinear sampling alone would alias a large person.
        step = max(1, int(region.side / pixels / 1.5))
        image = self._image.reduce(step) if step > 1 else self._image
        origin = region.place(np.zeros(2), pixels) - self._corner
        matrix = (np.c_[region.axes(pixels).T, origin] / step).ravel().tolist()
        how = Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        return np.asarray(image.transform((pixels, pixels), *how, fillcolor=self._fill))

    def pixels(self, region: Region, pixels: int) -> Floats:
        return np.multiply(self.crop(region, pixels), 1 / 255, dtype=np.float32)


@cache
def _anchors(pixels: int, layers: tuple[tuple[int, int], ...]) -> Floats:
    grids = [(np.indices((pixels // s,) * 2).transpose(1, 2, 0), s, n) for s, n in layers]
    return np.concatenate([(g.reshape(-1, 2)[:, ::-1].repeat(n, 0) + 0.5) * s for g, s, n in grids])


@dataclass(frozen=True)
class FaceFinder:
    """BlazeFace, or BlazePose's detector, which also finds people by their face."""

    model: Lite
    pixels: int
    layers: tuple[tuple[int, int], ...]
    """The stride of each, and its anchors a cell."""
    least: float

    def __call__(self, person: Person, region: Region) -> tuple[Floats, float] | None:
        """Give the face's centre and its keypoints (1 + K, 2), and its side, in the frame."""
        found, logits = self.model(person.pixels(region, self.pixels) * 2 - 1, 0, 1)
        scores = expit(logits.ravel())
        kept = np.flatnonzero(scores > self.least)
        rows = found[0, kept].reshape(len(kept), found.shape[2] // 2, 2)
        sides = rows[:, 1].mean(1) * region.side / self.pixels
        points = np.delete(rows, 1, 1) + _anchors(self.pixels, self.layers)[kept, None]
        points, scores = region.place(points, self.pixels), scores[kept]
        # Of several faces, the box's own is the one nearest the middle of its top.
        off = (points[:, 0] - person.box[:2]) / person.sides - (0.5, 0.25)
        merit = (scores - np.linalg.norm(off, axis=1) + 2) * [
            person.holds(p, 0) for p in points[:, 0]
        ]
        if not merit.any():
            return None
        best = merit.argmax()
        weights = scores * (
            np.linalg.norm(points[:, 0] - points[best, 0], axis=1) < sides[best] / 2
        )
        if not weights.any():
            return None
        return np.average(points, 0, weights), float(np.average(sides, weights=weights))
