"""Finding people: a line of boxes for each clip."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np
from torch import Tensor

from engage_cli.backbones.detectors import Detector, People, load_detector
from engage_cli.formats.common import Json
from engage_cli.formats.lines import make_line
from engage_cli.runner.runner import Runner
from engage_cli.runtime import limits
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import with_weights
from engage_cli.steps.step import Later
from engage_cli.tracking.appearance import appearance, colours_in
from engage_cli.video.clips import Clip
from engage_cli.video.picture import Size
from engage_cli.video.sample import Frames, Sample

_LEAST_FRAMES = 3
_SMALL, _MANY = 0.08, 12
"""DETR at 640 px misses people under this share of the frame's longer side, or among so many."""
_LOOKS_AT_ONCE = 256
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
        crowd, size = None, self.settings["crowd_size"]
        if size:
            kept = np.linspace(0, len(positions) - 1, max(_LEAST_FRAMES, len(positions) // 2 + 1))
            crowd = Sample(clip.view(size), np.unique(positions[kept.round().astype(int)]))
        return Sample(clip.view(self.settings["size"]), positions, other=crowd)

    def compute(self, batch: Sequence[Frames]) -> list[Later]:
        """Look at each clip's middle frame first. A crowd gets fewer and larger pictures."""
        found = self._find((f, len(f.pictures) // 2) for f in batch if f.other)
        crowds = {f: f.other for (f, _), one in found.items() if f.other and _is_crowd(one[0], f)}
        chosen = [crowds.get(frames, frames) for frames in batch]
        found |= self._find(
            (f, i) for f in chosen for i in range(len(f.pictures)) if (f, i) not in found
        )
        return [partial(_records, f, [found[f, i] for i in range(len(f.pictures))]) for f in chosen]

    def _find(self, shots: Iterable[_Shot]) -> dict[_Shot, tuple[Tensor, Tensor]]:
        def find(part: Sequence[_Shot]) -> People:
            return self.network(to_device([f.pictures[i] for f, i in part], self.batcher.device))

        alike, found = defaultdict[Size, list[_Shot]](list), dict[_Shot, tuple[Tensor, Tensor]]()
        for shot in shots:
            alike[shot[0].view.size].append(shot)
        for (width, height), own in alike.items():
            people = self.batcher.map(find, own, self.network.working_bytes(height, width))
            found.update(zip(own, people, strict=True))
        return found


def _is_crowd(boxes: Tensor, frames: Frames) -> bool:
    small = sum(y2 - y1 < _SMALL * max(frames.view.size) for _, y1, _, y2 in boxes.tolist())
    return small >= 2 or len(boxes) >= _MANY


def _records(frames: Frames, people: People) -> list[Json]:
    region = np.array(frames.view.region(frames.clip.size))
    scale, corner = np.tile((region[2:] - region[:2]) / frames.view.size, 2), np.tile(region[:2], 2)
    records, colours = [], []
    for picture, (boxes, scores) in zip(frames.pictures, people, strict=True):
        seen, sure = boxes.numpy().astype(float), scores.numpy().astype(float)
        placed = (seen * scale + corner).clip(0, frames.clip.size * 2).round(2)
        kept = np.flatnonzero((placed[:, 2:] - placed[:, :2] >= 1).all(1))[: limits.STUDENTS]
        records.append({"boxes": placed[kept].tolist(), "scores": sure[kept].round(3).tolist()})
        colours.append(colours_in(picture, seen[kept]))
    every = np.concatenate(colours)
    parts = np.array_split(every, 1 + len(every) // _LOOKS_AT_ONCE)
    looks = iter([look for part in parts for look in appearance(part).tolist()])
    for record in records:
        record["appearance"] = list(islice(looks, len(record["boxes"])))
    times = frames.clip.times[frames.positions].round(4).tolist()
    return [{"t": t, **records[i]} for t, i in zip(times, frames.which, strict=True)]


def detect(
    inputs: Sequence[StrPath], settings: Json | None = None, options: RunOptions | None = None
) -> Iterator[Json]:
    """Yield a line of detections for each clip of the inputs."""
    yield from detection_lines(Runner("detect", inputs, options or RunOptions()), settings)


def detection_lines(runner: Runner, settings: Json | None) -> Iterator[Json]:
    """Yield a line of detections for each clip of the runner's sources."""
    settings = runner.settings(settings, "detect")
    step = DetectStep(settings["detect"], runner.options.device)
    settings["detect"] = step.settings
    for clip, results in runner.run([step], settings):
        yield make_line("detections", clip.header, settings, frames=results["detect"])
