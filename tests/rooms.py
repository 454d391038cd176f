"""Lines of detections of a synthetic room, as `detect` writes them, without any video."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from fakes import header, make_line, texture

from engage_cli.formats import backdrop
from engage_cli.steps.track import track

SIZE = (1280, 720)
FACE = 40
"""The side of everyone's face, in pixels."""
WINDOW = 10
_COATS = 16
_CELL = SIZE[0] // backdrop.SIZE[0]


class Someone(NamedTuple):
    """Whoever or whatever is in the room at one time."""

    name: str
    x: float
    y: float = 300
    """These two are of the middle of the face, in the room."""
    coat: float = 0
    """Whole numbers have nothing in common. A third apart, two coats are somewhat alike."""
    score: float = 0.97
    """0 if the detectors miss them."""
    has_face: bool = True
    lifeless: bool = False
    side: float = FACE

    @property
    def face(self):
        half = self.side / 2
        return [self.x - half, self.y - half, self.x + half, self.y + half]

    @property
    def box(self):
        return (
            np.array([self.x, self.y] * 2) + self.side * np.array([-1.3, -0.75, 1.3, 2.3])
        ).tolist()


class Room:
    """`people(t)` gives a list of `Someone`. There is a frame every second.

    `camera(t)` is how far it has panned, `view(t)` which wall it faces, and `light(t)` 1 or less.
    """

    def __init__(self, people, camera=lambda t: 0, view=lambda t: 0, light=lambda t: 1):
        self.people, self.camera, self.view, self.light = people, camera, view, light
        self._walls = [texture((128, backdrop.SIZE[1]), seed)[..., 1] for seed in range(2)]

    def lines(self, seconds, without=()):
        for start in range(0, seconds, WINDOW):
            frames = [{**self.frame(start + t), "t": float(t)} for t in range(WINDOW)]
            frames = [{k: v for k, v in frame.items() if k not in without} for frame in frames]
            yield line_of(frames, start)

    def frame(self, t):
        present = self.in_picture(t)
        found = [one for one in present if one.score]
        before, after = (
            {(one.name, one.x, one.y) for one in self.people(max(t + step, 0))} for step in (-1, 1)
        )
        places = [(one.name, one.x + self.camera(t), one.y) for one in found]
        return {
            "boxes": [one.box for one in found],
            "scores": [one.score for one in found],
            "appearance": [self._colours(one, t) for one in found],
            "faces": [one.face if one.has_face else None for one in found],
            "changed": [[0.9 * (p not in before), 0.9 * (p not in after)] for p in places],
            "lifeless": [row for row, one in enumerate(found) if one.lifeless],
            "shift": [float(self.camera(max(t - 1, 0)) - self.camera(t)), 0.0],
            "backdrop": self._backdrop(present, t),
        }

    def in_picture(self, t):
        moved = [one._replace(x=one.x - self.camera(t)) for one in self.people(t)]
        return [one for one in moved if 0 < one.x < SIZE[0]]

    def _colours(self, one, t):
        """A change of light changes everyone's a good deal."""
        whole, part = divmod(one.coat % _COATS, 1)
        colours = np.zeros(_COATS + 2)
        colours[int(whole) : int(whole) + 2] = np.cos(part * np.pi / 2), np.sin(part * np.pi / 2)
        colours[-1] = self.light(t) != 1
        return (70 * colours).round().tolist()

    def _backdrop(self, present, t):
        left = round(self.camera(t) / _CELL)
        picture = self._walls[self.view(t)][:, left : left + backdrop.SIZE[0]].copy()
        for one in present:
            x1, y1, x2, y2 = np.round(np.divide(one.box, _CELL)).clip(0).astype(int)
            picture[y1:y2, x1:x2] = 200 + 3 * (one.coat % _COATS)
        return backdrop.pack((picture * self.light(t)).astype(np.uint8))

    def numbers(self, seconds, without=(), **settings):
        """Track the room. Give by name each number that someone was detected under."""
        numbers = defaultdict(set)
        for number, t, box, is_observed in steps_of(self.tracks(seconds, without, **settings)):
            if is_observed:
                found = [one for one in self.in_picture(t) if one.score]
                nearest = min(found, key=lambda one: np.abs(np.subtract(one.box, box)).sum())
                numbers[nearest.name].add(number)
        return dict(numbers)

    def tracks(self, seconds, without=(), **settings):
        return list(track(self.lines(seconds, without), {"track": settings}))


def line_of(frames, start=0, seconds=WINDOW):
    clip = {**header(f"room@{start:06d}", float(start), float(seconds)), "size": list(SIZE)}
    return make_line("detections", clip, {"preset": "default"}, frames=frames)


def steps_of(lines):
    """Yield the number, second, box and `observed` of every step of every track."""
    for line in lines:
        for one in line["tracks"]:
            for t, box, is_observed in zip(one["t"], one["boxes"], one["observed"], strict=True):
                yield one["id"], round(line["start"] + t), box, is_observed


def seconds_of(number, lines):
    return {t for own, t, *_ in steps_of(lines) if own == number}
