"""The base of the steps that look at each track in the full-resolution frames."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from engage_cli.backbones.litert import Person, Region, interpreter
from engage_cli.formats.common import Json
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats, Picture
from engage_cli.runtime.parallel import cores
from engage_cli.steps.settings import with_weights
from engage_cli.tracking.boxes import everyone_at
from engage_cli.video.clips import Clip
from engage_cli.video.picture import View
from engage_cli.video.sample import Frames, Sample

Look = tuple[Floats, Region | None]
"""What was found of one person, and where to look in the next frame."""


@cache
def _pool() -> ThreadPoolExecutor:
    """Shared by the decoders, so that one crowded clip uses every core too."""
    return ThreadPoolExecutor(cores())


def with_mediapipe(settings: Json, name: str) -> Json:
    """A missing extra is named before its model is downloaded."""
    interpreter()
    return with_weights(settings, name)


class TrackStep(ABC):
    """The frames are reduced as they are decoded. A 4K window would otherwise take a gigabyte."""

    name: str
    blank: Floats
    """The result for someone who is not there, or not found."""
    least_frames = 8

    def __init__(self, settings: Json, device: str | None = None) -> None:
        self.settings, self.device = settings, device
        self.lines: dict[str, Json] = {}

    @property
    def network(self) -> Any:
        return None

    @abstractmethod
    def look(self, person: Person, region: Region | None) -> Look | None:
        """Called in the workers, for one person in one frame."""

    @abstractmethod
    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Floats) -> Entry:
        """Take (students, steps, ...) of each."""

    def sample(self, clip: Clip) -> Sample:
        number = max(self.least_frames, round(clip.length * self.settings["rate"]))
        positions = np.unique(clip.nearest((np.arange(number) + 0.5) * clip.length / number))
        boxes, present = everyone_at(self.lines[clip.id], clip.times[positions])
        regions: list[Region | None] = [None] * len(boxes)

        left, running = len(np.unique(clip.frames[positions])), list[Future[None]]()

        def one(picture: Picture, step: int, row: int, out: Floats) -> None:
            found = (
                self.look(Person(picture, boxes[row, step]), regions[row])
                if present[row, step]
                else None
            )
            out[row], regions[row] = found or (self.blank, None)

        def wait() -> None:
            while running:
                running.pop().result()

        def take(step: int, picture: Picture) -> Floats:
            """The result fills while the next frame is decoded. A clip's last one is waited for."""
            nonlocal left
            wait()
            out, left = np.empty((len(boxes), *self.blank.shape), self.blank.dtype), left - 1
            running.extend(_pool().submit(one, picture, step, row, out) for row in range(len(out)))
            if not left:
                wait()
            return out

        return Sample(View(clip.size), positions, take)

    def compute(self, batch: Sequence[Frames]) -> list[Entry]:
        entries = []
        for frames in batch:
            clip, line = frames.clip, self.lines[frames.clip.id]
            boxes, present = everyone_at(line, clip.times[frames.positions])
            found = np.stack([frames.pictures[i] for i in frames.which], 1)
            entry = self.finish(clip, found, boxes, present)
            areas = (boxes[..., 2:] - boxes[..., :2]).prod(2) * present / np.prod(clip.size)
            entry.attrs.update(
                students=[track["id"] for track in line["tracks"]],
                prominence=areas.mean(1).round(6).tolist(),
                times=clip.times[frames.positions].round(4).tolist(),
            )
            entries.append(entry)
        return entries
