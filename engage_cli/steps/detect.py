"""Finding people: a line of boxes for each clip."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from engage_cli.backbones.detectors import Detector, load_detector
from engage_cli.backbones.loading import resize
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
from engage_cli.video.picture import Size
from engage_cli.video.sample import Frames, Picture, Sample
from engage_cli.video.timeline import Floats, Indices

_LEAST_FRAMES = 3
_SMALL, _MANY = 0.08, 12
"""DETR at 640 px misses people under this share of the frame's longer side, or among so many."""
_Shot = tuple[Frames, int]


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
        return Sample(clip.view(self.settings["crowd_size"] or self.settings["size"]), positions)

    def compute(self, batch: Sequence[Frames]) -> list[list[Json]]:
        """Look at each clip's middle frame first. A crowd gets fewer and larger pictures."""
        usual, large = batch[0].clip.view(self.settings["size"]).size, batch[0].view.size
        middles = [(frames, len(frames.pictures) // 2) for frames in batch]
        found = self._find(middles if usual != large else [], usual)
        crowds = {frames for (frames, _), one in found.items() if _is_crowd(one, frames.clip.size)}
        looked = {frames: _thinned(len(frames.which), frames in crowds) for frames in batch}
        shots = dict.fromkeys((f, i) for f in batch for i in f.which[looked[f]].tolist())
        found |= self._find([s for s in shots if s[0] not in crowds and s not in found], usual)
        found |= self._find([shot for shot in shots if shot[0] in crowds], large)
        return [
            [
                {"t": round(float(f.clip.times[f.positions[n]]), 4), **found[f, int(f.which[n])]}
                for n in looked[f]
            ]
            for f in batch
        ]

    def _find(self, shots: list[_Shot], size: Size) -> dict[_Shot, Json]:
        def find(part: Sequence[_Shot]) -> list[Json]:
            pictures = to_device([frames.pictures[i] for frames, i in part], self.batcher.device)
            people = self.network(resize(pictures, size))
            scale = np.tile(np.divide(part[0][0].view.size, size), 2)
            return [
                _record(frames, frames.pictures[i], boxes.double().numpy() * scale, scores)
                for (frames, i), (boxes, scores) in zip(part, people, strict=True)
            ]

        cost = self.network.working_bytes(size[1], size[0])
        return dict(zip(shots, self.batcher.map(find, shots, cost), strict=True))


def _is_crowd(record: Json, size: Size) -> bool:
    small = sum(y2 - y1 < _SMALL * max(size) for _, y1, _, y2 in record["boxes"])
    return small >= 2 or len(record["boxes"]) >= _MANY


def _thinned(number: int, crowd: bool) -> Indices:
    kept = min(number, max(_LEAST_FRAMES, number // 2 + 1)) if crowd else number
    return np.linspace(0, number - 1, kept).round().astype(np.int64)


def _record(frames: Frames, picture: Picture, seen: Floats, scores: Tensor) -> Json:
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
