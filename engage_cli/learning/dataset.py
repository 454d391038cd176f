"""Examples packed on the device, so that a batch is one gather and no Python loop."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from engage_cli.formats.store import Reel
from engage_cli.learning.examples import Example
from engage_cli.models.base import Batch, Pixels
from engage_cli.models.recipe import Shapes
from engage_cli.runtime.arrays import Pictures, Rows
from engage_cli.runtime.device import batch_bytes, to_device
from engage_cli.runtime.parallel import cores, in_order
from engage_cli.runtime.weights import weights_of

_BLACK = Reel(1, lambda frames, side: np.zeros((len(frames), side, side, 3), np.uint8))
"""Stands in where an example has no pictures."""
_LEAST_SPAN = 0.7
"""In training, a video network sees at least this share of a clip."""
_MOST_READERS = 12
"""Threads that read pictures ahead."""
_SHARE_OF_DEVICE = 0.5
"""How much of the memory for batches the packed examples may take."""


def _padded_stack(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """Stack arrays, padding their first axis with zeros: clips differ in their frames."""
    largest_shape = max(array.shape for array in arrays)
    stack = np.zeros((len(arrays), *largest_shape), arrays[0].dtype)
    for row, array in enumerate(arrays):
        corner: tuple[int | slice, ...] = (row, *map(slice, array.shape))
        stack[corner] = array
    return stack


def _widths(example: Example) -> Shapes:
    widths = {
        "motion": example.motion.shape[2],
        "looks": example.looks.shape[1],
        "scene": len(example.scene),
    }
    for name, array in example.arrays.items():
        if array.ndim:
            widths[name] = array.shape[-1]
    return cast(Shapes, widths)  # An architecture names its own arrays.


class Dataset:
    """Examples that can be asked for in batches. A row is an example's number.

    Args:
        examples: At least one, all read in the same way.
        device: Where batches are wanted.
        pixels: How the batches should hold pictures, if at all.

    Attributes:
        headers: Each example's, as are `students`, `tracks` and `histograms`.
        frames: (examples, features), the embedding of each middle frame.
        summary: (examples, features) for each block of the summaries.
        counts: How many students each example has.
        steps: How many steps each example has.
        widths: The number of features of each input, by its name in a `Batch`.
    """

    def __init__(
        self, examples: Sequence[Example], device: torch.device, pixels: Pixels | None = None
    ) -> None:
        self.device = device
        self.pixels = pixels
        self.headers = [example.header for example in examples]
        self.students = [example.students for example in examples]
        self.tracks = [example.track for example in examples]
        self.histograms = [example.histogram for example in examples]
        self.frames = np.stack([example.frame for example in examples])
        self.summary = {
            name: np.stack([example.summary[name] for example in examples])
            for name in examples[0].summary
        }
        self.counts = np.array([len(example.students) for example in examples])
        self.steps = np.array([example.present.shape[1] for example in examples])
        self.widths = _widths(examples[0])
        self._reels = [example.reel or _BLACK for example in examples]
        self._pack(examples)

    def _pack(self, examples: Sequence[Example]) -> None:
        # All students in a row, and one more of zeros that stands for padding.
        self._first_student = np.cumsum(self.counts) - self.counts
        self._nobody = int(self.counts.sum())
        motion = np.zeros((self._nobody + 1, self.steps.max(), self.widths["motion"]), np.float32)
        present = np.zeros(motion.shape[:2], bool)
        looks = np.zeros((len(motion), self.widths["looks"]), np.float32)
        for first, example in zip(self._first_student, examples, strict=True):
            students, steps = example.present.shape
            motion[first : first + students, :steps] = example.motion
            present[first : first + students, :steps] = example.present
            looks[first : first + students] = example.looks
        scene = np.stack([example.scene for example in examples])
        arrays = {
            name: _padded_stack([example.arrays[name] for example in examples])
            for name in examples[0].arrays
        }

        # What is too large for the device stays in main memory, and goes over a batch at a time.
        size = sum(array.nbytes for array in (motion, present, looks, scene, *arrays.values()))
        fits = size < batch_bytes(self.device) * _SHARE_OF_DEVICE
        self._home = self.device if fits else torch.device("cpu")
        self._motion = self._at_home(motion)
        self._present = self._at_home(present)
        self._looks = self._at_home(looks)
        self._scene = self._at_home(scene)
        self._arrays = {name: self._at_home(array) for name, array in arrays.items()}

    def _at_home(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array).to(self._home)

    def __len__(self) -> int:
        return len(self.headers)

    @property
    def most_frames(self) -> int:
        """How many embeddings a backbone makes of a clip at most. A video network makes one."""
        if not self.pixels or weights_of(self.pixels.model).video:
            return 1
        return min(self.pixels.frames, max(reel.frames for reel in self._reels))

    def batch(self, rows: Rows) -> Batch:
        """Gather a batch without pictures.

        Args:
            rows: Which examples.

        Returns:
            The batch on the device, padded to the most students and steps among them.
        """
        counts = self.counts[rows]
        steps = self.steps[rows]
        places = np.arange(max(1, counts.max()))
        is_taken = places < counts[:, None]
        members = np.where(is_taken, self._first_student[rows, None] + places, self._nobody)
        students = self._at_home(members)
        clips = self._at_home(rows)
        longest = steps.max()
        return Batch(
            motion=self._motion[:, :longest][students].to(self.device),
            present=self._present[:, :longest][students].to(self.device),
            steps=torch.from_numpy(steps).to(self.device),
            looks=self._looks[students].to(self.device),
            scene=self._scene[clips].to(self.device),
            arrays={name: array[clips].to(self.device) for name, array in self._arrays.items()},
        )

    def batches(
        self, pieces: Sequence[Rows], random: np.random.Generator | None = None
    ) -> Iterator[Batch]:
        """Gather batches, with their pictures read ahead by threads.

        Args:
            pieces: The rows of each batch.
            random: In training, what picks the frames. Without it they are evenly spaced.

        Yields:
            A batch for each piece.
        """
        pixels = self.pixels
        if not pixels:
            yield from map(self.batch, pieces)
            return
        frames_by_piece = []
        for rows in pieces:
            frames_by_piece.append([self._frames_of(row, pixels, random) for row in rows.tolist()])
        readings = (
            partial(self._read_pictures, rows, frames, pixels.size)
            for rows, frames in zip(pieces, frames_by_piece, strict=True)
        )
        pictures_by_piece = in_order(readings, min(cores(), _MOST_READERS))
        for rows, frames, pictures in zip(pieces, frames_by_piece, pictures_by_piece, strict=True):
            batch = self.batch(rows)
            frame_counts = torch.tensor([len(of_clip) for of_clip in frames])
            arrays = {
                **batch.arrays,
                "pixels": to_device(pictures, self.device),
                "count": frame_counts.to(self.device),
            }
            yield batch._replace(arrays=arrays)

    def _frames_of(self, row: int, pixels: Pixels, random: np.random.Generator | None) -> Rows:
        """Choose frames: in training a random one, or for a video network a random span."""
        available = self._reels[row].frames
        is_video = weights_of(pixels.model).video
        if random and not is_video:
            return random.integers(available, size=1)
        wanted = pixels.frames if is_video else min(pixels.frames, available)
        span = random.uniform(_LEAST_SPAN, 1) if random else 1.0
        start = random.uniform(0, 1 - span) if random else 0.0
        shares_of_clip = start + span * (np.arange(wanted) + 0.5) / wanted
        return (shares_of_clip * available).astype(np.int64)

    def _read_pictures(self, rows: Rows, frames: list[Rows], side: int) -> Iterator[list[Pictures]]:
        """Yield one list of each clip's pictures, padded with black ones to the same number."""
        most = max(map(len, frames))
        padded = []
        for row, frames_of_clip in zip(rows, frames, strict=True):
            pictures = self._reels[row].read(frames_of_clip, side)
            padded.append(np.pad(pictures, ((0, most - len(pictures)), (0, 0), (0, 0), (0, 0))))
        yield padded

    def pieces(self, rows: Rows, most_tokens: float, most_clips: float) -> Iterator[Rows]:
        """Split rows, in order, into pieces that fit in memory.

        Args:
            rows: Which examples.
            most_tokens: The limit on a piece's students times its longest clip's steps.
            most_clips: The limit on a piece's examples.

        Yields:
            The rows of each piece. One that is over a limit by itself is a piece of its own.
        """
        start = 0
        students = 0
        steps = 0
        for end, row in enumerate(rows.tolist()):
            students_of_row = max(1, self.counts[row])
            students += students_of_row
            steps = max(steps, self.steps[row])
            is_over = students * steps > most_tokens or end - start + 1 > most_clips
            if is_over and end > start:
                yield rows[start:end]
                start = end
                students = students_of_row
                steps = self.steps[row]
        if start < len(rows):
            yield rows[start:]
