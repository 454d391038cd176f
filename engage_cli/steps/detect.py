"""Finding people: a line of boxes for each clip."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from torch import Tensor

from engage_cli.backbones.detectors import Detector, People, load_detector
from engage_cli.formats.lines import start_line
from engage_cli.formats.schema.lines import DetectedFrame, DetectionsLine
from engage_cli.formats.schema.settings import DetectSettings, GivenSettings
from engage_cli.runner.runner import Runner
from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.device import Batcher, choose_device, to_device
from engage_cli.runtime.files import Paths, as_paths
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import with_weights
from engage_cli.steps.step import Later
from engage_cli.tracking.appearance import appearance, colours_in
from engage_cli.video.clips import Clip
from engage_cli.video.picture import Size
from engage_cli.video.sample import Frames, Sample

_LEAST_FRAMES = 3
"""However short a clip is, so that a track can be confirmed in it."""

_SMALL_SHARE = 0.08
"""DETR at 640 px misses people whose height is under this share of the frame's longer side."""
_SMALL_PEOPLE_OF_A_CROWD = 2
_PEOPLE_OF_A_CROWD = 12
"""It also misses people among so many."""

_LEAST_BOX_PIXELS = 1
_APPEARANCES_AT_ONCE = 256

_Detections = tuple[Tensor, Tensor]
"""Of one picture: boxes (people, 4) in its pixels, and scores (people,)."""


class _Shot(NamedTuple):
    """One picture of a clip."""

    frames: Frames
    number: int


class DetectStep:
    """Finds the people in some frames of each clip. Its result is a line's `frames`.

    Args:
        settings: The step's own.
        device: Where the detector runs. By default that is the best there is.

    Raises:
        EngageError: The device or the weights cannot be had.
    """

    name = "detect"

    def __init__(self, settings: DetectSettings, device: str | None = None) -> None:
        self.batcher = Batcher(choose_device(device))
        self.settings = with_weights(settings, settings["model"])

    @cached_property
    def network(self) -> Detector:
        """The detector, loaded on first use."""
        weights = weights_of(self.settings["model"])
        return load_detector(weights, self.settings["score"], self.batcher.device)

    def sample(self, clip: Clip) -> Sample:
        """Ask for evenly spaced frames, from the clip's first to its last.

        Args:
            clip: The clip that is about to be decoded.

        Returns:
            Those frames, and in case of a crowd, every other one at a larger size.
        """
        positions = _evenly_spaced(clip, self.settings["rate"])
        for_crowd = None
        if crowd_size := self.settings["crowd_size"]:
            for_crowd = Sample(clip.view(crowd_size), _every_other(positions))
        return Sample(clip.view(self.settings["size"]), positions, other=for_crowd)

    def compute(self, batch: Sequence[Frames]) -> list[Later]:
        """Run the detector. A clip's middle frame decides whether it is taken as a crowd.

        Args:
            batch: For each clip, the frames that `sample` asked for.

        Returns:
            For each clip, a function that gives its list of `DetectedFrame`.
        """
        detections = self._detect([_middle(frames) for frames in batch if frames.other])
        chosen = []
        for frames in batch:
            if frames.other and _is_crowd(detections[_middle(frames)], frames.view.size):
                chosen.append(frames.other)
            else:
                chosen.append(frames)

        remaining = []
        for frames in chosen:
            remaining += [shot for shot in _shots(frames) if shot not in detections]
        detections |= self._detect(remaining)

        results = []
        for frames in chosen:
            people = [detections[shot] for shot in _shots(frames)]
            results.append(partial(_detected_frames, frames, people))
        return results

    def _detect(self, shots: Sequence[_Shot]) -> dict[_Shot, _Detections]:
        by_size: dict[Size, list[_Shot]] = defaultdict(list)
        for shot in shots:
            by_size[shot.frames.view.size].append(shot)
        detections: dict[_Shot, _Detections] = {}
        for (width, height), alike in by_size.items():
            bytes_each = self.network.working_bytes(height, width)
            people = self.batcher.map(self._run_network, alike, bytes_each)
            detections.update(zip(alike, people, strict=True))
        return detections

    def _run_network(self, shots: Sequence[_Shot]) -> People:
        pictures = [shot.frames.pictures[shot.number] for shot in shots]
        return self.network(to_device(pictures, self.batcher.device))


def _evenly_spaced(clip: Clip, rate: float) -> Indices:
    first, last = clip.times[[0, -1]]
    number = max(_LEAST_FRAMES, round((last - first) * rate) + 1)
    positions = np.unique(clip.nearest(np.linspace(first, last, number)))
    if len(positions) < _LEAST_FRAMES:  # The frames are bunched around a gap.
        positions = np.unique(np.linspace(0, len(clip.times) - 1, _LEAST_FRAMES).astype(int))
    return positions


def _every_other(positions: Indices) -> Indices:
    """Keep about half, with the first and the last."""
    number = max(_LEAST_FRAMES, len(positions) // 2 + 1)
    kept = np.linspace(0, len(positions) - 1, number).round().astype(int)
    return np.unique(positions[kept])


def _shots(frames: Frames) -> list[_Shot]:
    return [_Shot(frames, number) for number in range(len(frames.pictures))]


def _middle(frames: Frames) -> _Shot:
    return _Shot(frames, len(frames.pictures) // 2)


def _is_crowd(detections: _Detections, picture_size: Size) -> bool:
    boxes, _ = detections
    heights = [y2 - y1 for _, y1, _, y2 in boxes.tolist()]
    small = [height for height in heights if height < _SMALL_SHARE * max(picture_size)]
    return len(small) >= _SMALL_PEOPLE_OF_A_CROWD or len(heights) >= _PEOPLE_OF_A_CROWD


def _detected_frames(frames: Frames, people: Sequence[_Detections]) -> list[DetectedFrame]:
    """Take each picture's boxes to the frame's pixels, and describe what is in them."""
    region = np.array(frames.view.region(frames.clip.size))
    scale = np.tile((region[2:] - region[:2]) / frames.view.size, 2)
    offset = np.tile(region[:2], 2)
    far_edges = np.tile(frames.clip.size, 2)

    # Each of these has an item for each picture.
    boxes = []
    scores = []
    colours = []
    for picture, (box_tensor, score_tensor) in zip(frames.pictures, people, strict=True):
        in_picture = box_tensor.numpy().astype(float)
        in_frame = (in_picture * scale + offset).clip(0, far_edges).round(2)
        sides = in_frame[:, 2:] - in_frame[:, :2]
        kept = np.flatnonzero((sides >= _LEAST_BOX_PIXELS).all(1))[: limits.STUDENTS]
        boxes.append(in_frame[kept].tolist())
        scores.append(score_tensor.numpy().astype(float)[kept].round(3).tolist())
        colours.append(colours_in(picture, in_picture[kept]))
    appearances = _appearances(colours)

    times = frames.clip.times[frames.positions].round(4).tolist()
    return [
        DetectedFrame(
            t=time, boxes=boxes[number], scores=scores[number], appearance=appearances[number]
        )
        for time, number in zip(times, frames.which, strict=True)
    ]


def _appearances(colours: Sequence[Floats]) -> list[list[list[float]]]:
    """Describe each box of each picture. Batches that span the pictures are quicker."""
    all_boxes = np.concatenate(colours)
    vectors = []
    for part in np.array_split(all_boxes, 1 + len(all_boxes) // _APPEARANCES_AT_ONCE):
        vectors += appearance(part).tolist()
    unassigned = iter(vectors)
    return [list(islice(unassigned, len(of_picture))) for of_picture in colours]


def detect(
    inputs: Paths, settings: GivenSettings | None = None, options: RunOptions | None = None
) -> Iterator[DetectionsLine]:
    """Find the people in videos. The work is done as the result is iterated.

    Args:
        inputs: One path or many: video files, folders of them, or frames stores.
        settings: What differs from the preset, as in `{"detect": {"rate": 2}}`.
        options: How the job runs. Its reporter gets the inputs that are rejected.

    Yields:
        A line for each clip, in order.

    Raises:
        UsageError: An input does not exist, or a setting is out of range.
        EngageError: An input holds no video, or the weights cannot be had.
    """
    runner = Runner("detect", as_paths(inputs), options or RunOptions())
    yield from detection_lines(runner, settings)


def detection_lines(runner: Runner, settings: GivenSettings | None) -> Iterator[DetectionsLine]:
    """Find the people in the sources that a runner has.

    Args:
        runner: Has the sources and the options.
        settings: What differs from the preset.

    Yields:
        A line for each clip, in order.

    Raises:
        UsageError: A setting is out of range.
        EngageError: The weights cannot be had.
    """
    resolved = runner.settings(settings, "detect")
    step = DetectStep(resolved["detect"], runner.options.device)
    resolved["detect"] = step.settings
    for clip, results in runner.run([step], resolved):
        yield {**start_line("detections", clip.header, resolved), "frames": results[step.name]}
