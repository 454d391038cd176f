"""Examples packed on the device, so that a batch is one gather and no Python loop."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from engage_cli.learning.examples import Example
from engage_cli.models.base import Batch
from engage_cli.runtime.device import batch_bytes

Rows = NDArray[np.int64]


class Dataset:
    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        self.device = device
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
        # What is too large for the device stays in main memory, and goes over a batch at a time.
        fits = sum(array.nbytes for array in arrays) < batch_bytes(device) / 2
        self._home = device if fits else torch.device("cpu")
        self._motion, self._present, self._looks, self._scene = (
            torch.from_numpy(array).to(self._home) for array in arrays
        )

    def __len__(self) -> int:
        return len(self.headers)

    def batch(self, rows: Rows) -> Batch:
        counts, steps = self.counts[rows], self.steps[rows]
        places = np.arange(max(1, counts.max()))
        members = np.where(
            places < counts[:, None], self._starts[rows, None] + places, self._nobody
        )
        students, longest = torch.from_numpy(members).to(self._home), steps.max()
        parts = (
            self._motion[:, :longest][students],
            self._present[:, :longest][students],
            torch.from_numpy(steps),
            self._looks[students],
            self._scene[torch.from_numpy(rows).to(self._home)],
        )
        return Batch(*(part.to(self.device) for part in parts))

    def pieces(self, rows: Rows, most_tokens: float) -> Iterator[Rows]:
        """Split rows, in order, so that each piece has at most so many steps of students."""
        start, students, steps = 0, 0, 0
        for end, row in enumerate(rows.tolist()):
            students, steps = students + max(1, self.counts[row]), max(steps, self.steps[row])
            if students * steps > most_tokens and end > start:
                yield rows[start:end]
                start, students, steps = end, max(1, self.counts[row]), self.steps[row]
        if start < len(rows):
            yield rows[start:]
