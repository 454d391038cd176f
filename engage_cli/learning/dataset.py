"""Examples packed on the device, so that a batch is one gather and no Python loop."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from engage_cli.formats.store import Reel
from engage_cli.learning.examples import Example
from engage_cli.models.base import Batch, Pixels
from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.device import batch_bytes, to_device
from engage_cli.runtime.parallel import cores, in_order
from engage_cli.runtime.weights import weights_of

_BLACK = Reel(1, lambda frames, side: np.zeros((len(frames), side, side, 3), np.uint8))
_LEAST_SPAN = 0.7


def _stacked(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """Pad the first axis with zeros, since clips have different numbers of embeddings."""
    found = np.zeros((len(arrays), *max(array.shape for array in arrays)), arrays[0].dtype)
    for row, array in enumerate(arrays):
        found[row : row + 1][(slice(1), *map(slice, array.shape))] = array
    return found


class Dataset:
    def __init__(
        self, examples: Sequence[Example], device: torch.device, pixels: Pixels | None = None
    ) -> None:
        self.device, self.pixels = device, pixels
        self._reels = [example.reel or _BLACK for example in examples]
        self.headers = [example.header for example in examples]
        self.students = [example.students for example in examples]
        self.frames = np.stack([example.frame for example in examples])
        first = examples[0]
        self.summary = {key: np.stack([e.summary[key] for e in examples]) for key in first.summary}
        self.counts = np.array([len(example.students) for example in examples])
        self.steps = np.array([example.present.shape[1] for example in examples])
        self.widths = {
            "motion": first.motion.shape[2],
            "looks": first.looks.shape[1],
            "scene": len(first.scene),
            **{name: array.shape[-1] for name, array in first.arrays.items() if array.ndim},
        }
        # All students in a row, and one more of zeros that stands for padding.
        self._starts = np.cumsum(self.counts) - self.counts
        self._nobody = int(self.counts.sum())
        motion = np.zeros((self._nobody + 1, self.steps.max(), self.widths["motion"]), np.float32)
        present = np.zeros(motion.shape[:2], bool)
        looks = np.zeros((len(motion), self.widths["looks"]), np.float32)
        for start, example in zip(self._starts, examples, strict=True):
            number, steps = example.present.shape
            motion[start : start + number, :steps] = example.motion
            present[start : start + number, :steps] = example.present
            looks[start : start + number] = example.looks
        arrays = [motion, present, looks, np.stack([example.scene for example in examples])]
        arrays += [_stacked([e.arrays[name] for e in examples]) for name in first.arrays]
        # What is too large for the device stays in main memory, and goes over a batch at a time.
        fits = sum(array.nbytes for array in arrays) < batch_bytes(device) / 2
        self._home = device if fits else torch.device("cpu")
        self._motion, self._present, self._looks, self._scene, *own = (
            torch.from_numpy(array).to(self._home) for array in arrays
        )
        self._arrays = dict(zip(first.arrays, own, strict=True))

    def __len__(self) -> int:
        return len(self.headers)

    @property
    def most_frames(self) -> int:
        """Count the frames, or for a video network the embeddings, that a clip has at most."""
        if not self.pixels or weights_of(self.pixels.model).video:
            return 1
        return min(self.pixels.frames, max(reel.frames for reel in self._reels))

    def _frames(self, row: int, random: np.random.Generator | None) -> Rows:
        """In training, a random frame or a random part of the clip. Otherwise even ones."""
        assert self.pixels
        have, video = self._reels[row].frames, weights_of(self.pixels.model).video
        if random and not video:
            return random.integers(have, size=1)
        number = self.pixels.frames if video else min(self.pixels.frames, have)
        span = random.uniform(_LEAST_SPAN, 1) if random else 1.0
        start = random.uniform(0, 1 - span) if random else 0.0
        return ((start + span * (np.arange(number) + 0.5) / number) * have).astype(np.int64)

    def batches(
        self, pieces: Sequence[Rows], random: np.random.Generator | None = None
    ) -> Iterator[Batch]:
        """Yield a batch for each piece, with pictures read ahead by workers."""
        if not (pixels := self.pixels):
            yield from map(self.batch, pieces)
            return

        def read(rows: Rows, frames: list[Rows]) -> Iterator[list[NDArray[np.uint8]]]:
            most = max(map(len, frames))
            found = (
                self._reels[row].read(own, pixels.size)
                for row, own in zip(rows, frames, strict=True)
            )
            yield [np.pad(own, ((0, most - len(own)), (0, 0), (0, 0), (0, 0))) for own in found]

        chosen = [[self._frames(row, random) for row in rows.tolist()] for rows in pieces]
        tasks = (partial(read, *pair) for pair in zip(pieces, chosen, strict=True))
        for rows, frames, found in zip(
            pieces, chosen, in_order(tasks, min(cores(), 12)), strict=True
        ):
            batch, count = self.batch(rows), torch.tensor([len(own) for own in frames])
            own = {"pixels": to_device(found, self.device), "count": count.to(self.device)}
            yield batch._replace(arrays={**batch.arrays, **own})

    def batch(self, rows: Rows) -> Batch:
        """Without pictures."""
        counts, steps = self.counts[rows], self.steps[rows]
        places = np.arange(max(1, counts.max()))
        members = np.where(
            places < counts[:, None], self._starts[rows, None] + places, self._nobody
        )
        students, longest = torch.from_numpy(members).to(self._home), steps.max()
        clips = torch.from_numpy(rows).to(self._home)
        parts = (
            self._motion[:, :longest][students],
            self._present[:, :longest][students],
            torch.from_numpy(steps),
            self._looks[students],
            self._scene[clips],
        )
        arrays = {name: array[clips].to(self.device) for name, array in self._arrays.items()}
        motion, present, lengths, looks, scene = (part.to(self.device) for part in parts)
        return Batch(motion, present, lengths, looks, scene, arrays)

    def pieces(self, rows: Rows, most_tokens: float, most_clips: float) -> Iterator[Rows]:
        """Split rows, in order, into pieces of at most so many students' steps and clips."""
        start, students, steps = 0, 0, 0
        for end, row in enumerate(rows.tolist()):
            students, steps = students + max(1, self.counts[row]), max(steps, self.steps[row])
            if (students * steps > most_tokens or end - start + 1 > most_clips) and end > start:
                yield rows[start:end]
                start, students, steps = end, max(1, self.counts[row]), self.steps[row]
        if start < len(rows):
            yield rows[start:]
