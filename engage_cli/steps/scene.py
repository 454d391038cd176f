"""Scene embeddings from a frozen backbone."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from engage_cli.backbones.scene import CELL, ImageEncoder, SceneEncoder, VideoEncoder
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.settings import GivenSettings, SceneSettings
from engage_cli.formats.store import Entry
from engage_cli.runner.runner import Runner
from engage_cli.runtime.arrays import Floats, Picture
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.files import Paths, StrPath, as_paths
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import with_weights
from engage_cli.video.clips import Clip
from engage_cli.video.sample import Frames, Sample

_LARGEST_FEATURE = 6e4
"""Just within float16, which is what is stored."""


class SceneStep:
    """Embeds each clip's whole picture, as an `Entry` of float16 (frames, tokens, features).

    An image model gives tokens for each frame. A video model gives one token for the clip.

    Args:
        settings: The step's own.
        device: Where the backbone runs. By default that is the best there is.

    Raises:
        EngageError: The device or the weights cannot be had.
    """

    name = "scene"

    def __init__(self, settings: SceneSettings, device: str | None = None) -> None:
        self.batcher = Batcher(choose_device(device))
        self.settings = with_weights(settings, settings["model"])
        self._weights = weights_of(settings["model"])
        self._is_video_model = self._weights.video

    @cached_property
    def network(self) -> SceneEncoder:
        """The backbone, loaded on first use."""
        if self._is_video_model:
            return VideoEncoder(self._weights, self.batcher.device)
        return ImageEncoder(self._weights, self.batcher.device)

    def sample(self, clip: Clip) -> Sample:
        """Ask for the middle frame of each of the clip's equal parts.

        Args:
            clip: The clip that is about to be decoded.

        Returns:
            Those frames. For an image model, their sides are whole numbers of cells.
        """
        parts = self.settings["frames"]
        if clip.recording.is_picture and not self._is_video_model:
            parts = 1
        middles = (np.arange(parts) + 0.5) * clip.length / parts
        view = clip.view(self.settings["size"], multiple=1 if self._is_video_model else CELL)
        return Sample(view, clip.nearest(middles))

    def compute(self, batch: Sequence[Frames]) -> list[Entry]:
        """Run the backbone.

        Args:
            batch: For each clip, the frames that `sample` asked for.

        Returns:
            Each clip's entry.
        """
        tokens = self._embed_clips(batch) if self._is_video_model else self._embed_pictures(batch)
        return [self._entry(frames, data) for frames, data in zip(batch, tokens, strict=True)]

    def _embed_clips(self, batch: Sequence[Frames]) -> list[Floats]:
        videos = []
        for frames in batch:
            videos.append(np.stack([frames.pictures[number] for number in frames.which]))
        return [embedding[None] for embedding in self._encode(videos)]

    def _embed_pictures(self, batch: Sequence[Frames]) -> list[Floats]:
        pictures: list[Picture] = []
        for frames in batch:
            pictures += frames.pictures
        embeddings = iter(self._encode(pictures))
        tokens = []
        for frames in batch:
            distinct = np.stack(list(islice(embeddings, len(frames.pictures))))
            tokens.append(distinct[frames.which])
        return tokens

    def _encode(self, inputs: Sequence[Picture]) -> list[Floats]:
        bytes_each = self.network.working_bytes(inputs[0].shape)
        return self.batcher.map(self._run_network, inputs, bytes_each)

    def _run_network(self, inputs: Sequence[Picture]) -> list[Floats]:
        tokens = self.network(to_device(inputs, self.batcher.device))
        return list(tokens.clamp(-_LARGEST_FEATURE, _LARGEST_FEATURE).half().cpu().numpy())

    def _entry(self, frames: Frames, data: Floats) -> Entry:
        clip = frames.clip
        if self._is_video_model:
            times = [clip.length / 2]
            grid = [0, 0]
        else:
            times = clip.times[frames.positions].round(4).tolist()
            width, height = frames.view.size
            grid = [height // CELL, width // CELL]
        attributes: ClipAttributes = {
            **start_attributes(clip.header),
            "axes": ["frame", "token", "feature"],
            "units": "token 0 is the whole picture; the rest are the grid's cells, row by row",
            "times": times,
            "grid": grid,
            "region": frames.view.region(clip.size),
        }
        return Entry(attributes, data)


def embed_scene(
    inputs: Paths,
    output: StrPath,
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
) -> None:
    """Write each clip's scene embedding to a store, skipping the clips that it already has.

    Args:
        inputs: One path or many: video files, folders of them, or frames stores.
        output: The store, such as scene.zarr.
        settings: What differs from the preset, as in `{"scene": {"frames": 8}}`.
        options: How the job runs. Its reporter gets the inputs that are rejected.

    Raises:
        UsageError: An input does not exist, or a setting is out of range.
        EngageError: An input holds no video, the weights cannot be had, or the output was made
            with other settings.
    """
    runner = Runner("embed-scene", as_paths(inputs), options or RunOptions())
    resolved = runner.settings(settings, "scene")
    runner.store(SceneStep(resolved["scene"], runner.options.device), resolved, output)
