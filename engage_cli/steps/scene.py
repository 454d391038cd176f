"""Scene embeddings from a frozen backbone."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engage_cli.backbones.scene import CELL, ImageEncoder, SceneEncoder, VideoEncoder
from engage_cli.formats.common import Json
from engage_cli.formats.store import Entry
from engage_cli.runner.runner import Runner
from engage_cli.runtime.arrays import Picture
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import with_weights
from engage_cli.video.clips import Clip
from engage_cli.video.sample import Frames, Sample


class SceneStep:
    name = "scene"

    def __init__(self, settings: Json, device: str | None = None) -> None:
        self.batcher = Batcher(choose_device(device))
        self.settings = with_weights(settings, settings["model"])
        self.weights = weights_of(settings["model"])
        self.video = self.weights.video

    @cached_property
    def network(self) -> SceneEncoder:
        return (VideoEncoder if self.video else ImageEncoder)(self.weights, self.batcher.device)

    def sample(self, clip: Clip) -> Sample:
        number = self.settings["frames"]
        middles = (np.arange(number) + 0.5) * clip.length / number
        view = clip.view(self.settings["size"], 1 if self.video else CELL)
        return Sample(view, clip.nearest(middles))

    def compute(self, batch: Sequence[Frames]) -> list[Entry]:
        if self.video:
            clips = [np.stack([frames.pictures[i] for i in frames.which]) for frames in batch]
            tokens = [embedding[None] for embedding in self._encode(clips)]
        else:
            found = iter(self._encode([picture for frames in batch for picture in frames.pictures]))
            tokens = [np.stack(list(islice(found, len(f.pictures))))[f.which] for f in batch]
        return [self._entry(frames, data) for frames, data in zip(batch, tokens, strict=True)]

    def _encode(self, items: Sequence[Picture]) -> list[NDArray[Any]]:
        def encode(part: Sequence[Picture]) -> list[NDArray[Any]]:
            tokens = self.network(to_device(part, self.batcher.device))
            return list(tokens.clamp(-6e4, 6e4).half().cpu().numpy())

        return self.batcher.map(encode, items, self.network.working_bytes(items[0].shape))

    def _entry(self, frames: Frames, data: NDArray[Any]) -> Entry:
        clip, (width, height) = frames.clip, frames.view.size
        times = [clip.length / 2] if self.video else clip.times[frames.positions].round(4).tolist()
        attrs = {
            **clip.header,
            "axes": ["frame", "token", "feature"],
            "units": "token 0 is the whole picture; the rest are the grid's cells, row by row",
            "times": times,
            "grid": [0, 0] if self.video else [height // CELL, width // CELL],
            "region": frames.view.region(clip.size),
        }
        return Entry(attrs, data)


def embed_scene(
    inputs: Sequence[StrPath],
    output: StrPath,
    settings: Json | None = None,
    options: RunOptions | None = None,
) -> None:
    """Write each clip's scene embedding to a store."""
    runner = Runner("embed-scene", inputs, options or RunOptions())
    settings = runner.settings(settings, "scene")
    runner.store(SceneStep(settings["scene"], runner.options.device), settings, output)
