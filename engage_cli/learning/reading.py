"""From a clip's entries to what one architecture reads, for training and prediction alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from engage_cli.backbones.trainable import Backbone
from engage_cli.formats.common import Json
from engage_cli.formats.store import Entries, Entry
from engage_cli.learning import students
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import Example, make_example
from engage_cli.models import architecture
from engage_cli.models.pictures import embed_frames, pixels_of
from engage_cli.runtime.device import Batcher, half_precision
from engage_cli.runtime.errors import count
from engage_cli.runtime.reporter import Reporter


@dataclass(frozen=True)
class Reader:
    arch: str
    choices: Json
    inputs: list[str]
    device: torch.device

    @property
    def solo(self) -> bool:
        return architecture(self.arch).is_solo(self.inputs)

    def example(self, entries: Entries, track: int | None = None) -> Example:
        """A method for single students takes the most prominent one, unless `track` says who."""
        entries = students.chosen(entries, track, self.solo)
        example = make_example(entries, track)
        reel = next((entry.reels[0] for entry in entries.values() if entry.reels), None)
        if not self.solo:
            return replace(example, reel=reel)
        padded = {kind: _someone(entry) for kind, entry in entries.items()}
        arrays = architecture(self.arch).arrays(padded, self.choices)
        motion, present = example.motion[:, :1, :0].copy(), example.present[:, :1]
        return replace(example, motion=motion, present=present, arrays=arrays, reel=reel)

    def dataset(self, examples: Sequence[Example]) -> Dataset:
        examples, pixels = self.embedded(examples, Reporter(quiet=True)), pixels_of(self.choices)
        return Dataset(examples, self.device, None if pixels and pixels.freeze else pixels)

    @cached_property
    def _backbone(self) -> Backbone:
        backbone = Backbone(self.choices["backbone"], self.choices["size"])
        backbone.load_pretrained(self.choices["model"])
        return backbone.eval().to(self.device)

    def embedded(self, examples: Sequence[Example], reporter: Reporter) -> Sequence[Example]:
        """Replace the pictures by a frozen backbone's embeddings, if the method has one."""
        pixels = pixels_of(self.choices)
        if not pixels or not pixels.freeze or "embedding" in examples[0].arrays:
            return examples
        data, batcher, found = Dataset(examples, self.device, pixels), Batcher(self.device), []
        cost = self._backbone.working_bytes(pixels.frames) / 20 * data.most_frames
        pieces = list(data.pieces(np.arange(len(data)), 1e12, min(batcher.budget / cost, 256)))
        with reporter.progress("embedding", len(data)) as advance:
            for rows, batch in zip(pieces, data.batches(pieces), strict=True):
                with torch.inference_mode(), half_precision(self.device):
                    frames, own = embed_frames(self._backbone, batch, None)
                for row, one, mask in zip(rows, frames.float().cpu(), own.cpu(), strict=True):
                    found.append(_with_embedding(examples[row], one[mask].numpy()))
                advance(len(rows), count(len(found), "clip"))
        return found


def _with_embedding(example: Example, frames: np.ndarray) -> Example:
    arrays = {**example.arrays, "embedding": frames, "count": np.array(len(frames))}
    summary = {**example.summary, "embedding": frames.mean(0)}
    return replace(
        example, arrays=arrays, summary=summary, frame=frames[len(frames) // 2], reel=None
    )


def _someone(entry: Entry) -> Entry:
    """Where nobody was found, a student of whom nothing is known stands in."""
    if len(entry.data) or "students" not in entry.attrs:
        return entry
    return Entry(entry.attrs, np.zeros((1, *entry.data.shape[1:]), entry.data.dtype))
