"""Finding people: a line of boxes for each clip."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from torch import Tensor

from engage_cli.backbones.detectors import Detector, load_detector
from engage_cli.formats.common import Json
from engage_cli.formats.lines import make_line
from engage_cli.runtime import limits
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.appearance import appearance
from engage_cli.steps.options import RunOptions
from engage_cli.steps.runner import Runner
from engage_cli.steps.settings import with_weights
from engage_cli.video.clips import Clip
from engage_cli.video.sample import Frames, Picture, Sample

_LEAST_FRAMES = 3


class DetectStep:
    name = "detect"

    def __init__(self, settings: Json, device: str | None = None) -> None:
        self.batcher = Batcher(choose_device(device))
        self.settings = with_weights(settings, settings["model"])

    @cached_property
    def network(self) -> Detector:
        weights = weights_of(self.settings["model"])
        return load_detector(weights, self.settings["score"], self.batcher.device)

    def sample(self, clip: Clip) -> Sample:
        first, last = clip.times[[0, -1]]
        number = max(_LEAST_FRAMES, round((last - first) * self.settings["rate"]) + 1)
        positions = np.unique(clip.nearest(np.linspace(first, last, number)))
        if len(positions) < _LEAST_FRAMES:  # The frames are bunched around a gap.
            positions = np.unique(np.linspace(0, len(clip.times) - 1, _LEAST_FRAMES).astype(int))
        return Sample(clip.view(self.settings["size"]), positions)

    def compute(self, batch: Sequence[Frames]) -> list[list[Json]]:
        pictures = [picture for frames in batch for picture in frames.pictures]
        people = self.batcher.map(
            lambda part: self.network(to_device(part, self.batcher.device)),
            pictures,
            self.network.working_bytes(*pictures[0].shape[:2]),
        )
        found = zip(pictures, people, strict=True)
        results = []
        for frames in batch:
            own = [_record(frames, p, *boxes) for p, boxes in islice(found, len(frames.pictures))]
            times = frames.clip.times[frames.positions].round(4).tolist()
            results.append([{"t": t, **own[i]} for t, i in zip(times, frames.which, strict=True)])
        return results


def _record(frames: Frames, picture: Picture, boxes: Tensor, scores: Tensor) -> Json:
    seen = boxes.double().numpy()
    region = np.array(frames.view.region(frames.clip.size))
    scale = (region[2:] - region[:2]) / frames.view.size
    placed = seen * np.tile(scale, 2) + np.tile(region[:2], 2)
    placed = placed.clip(0, frames.clip.size * 2).round(2)
    kept = np.flatnonzero((placed[:, 2:] - placed[:, :2] >= 1).all(1))[: limits.STUDENTS]
    return {
        "boxes": placed[kept].tolist(),
        "scores": scores.double().numpy()[kept].round(3).tolist(),
        "appearance": appearance(picture, seen[kept]).tolist(),
    }


def detect(
    inputs: Sequence[StrPath], settings: Json | None = None, options: RunOptions | None = None
) -> Iterator[Json]:
    """Yield a line of detections for each clip of the inputs."""
    runner = Runner("detect", inputs, options or RunOptions())
    settings = runner.settings(settings, "detect")
    step = DetectStep(settings["detect"], runner.options.device)
    settings["detect"] = step.settings
    for clip, results in runner.run([step], settings):
        yield make_line("detections", clip.header, settings, frames=results["detect"])
