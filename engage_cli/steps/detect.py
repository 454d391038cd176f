"""Finding people: a line of boxes for each clip."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np

from engage_cli.backbones.detectors import Detector, load_detector
from engage_cli.backbones.yunet import FaceDetector
from engage_cli.finding.by_bodies import find_by_bodies
from engage_cli.finding.by_faces import FACE_SIDES, ClipSearch, Detectors, search_by_faces
from engage_cli.finding.found import People
from engage_cli.formats import backdrop
from engage_cli.formats.lines import start_line
from engage_cli.formats.schema.lines import DetectedFrame, DetectionsLine
from engage_cli.formats.schema.settings import DetectSettings, GivenSettings
from engage_cli.runner.runner import Runner
from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.device import Batcher, choose_device
from engage_cli.runtime.files import Paths, as_paths
from engage_cli.runtime.weights import weights_of
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import with_weights
from engage_cli.steps.step import Later
from engage_cli.tracking.appearance import appearance, colours_in
from engage_cli.tracking.heads import busts
from engage_cli.video.clips import Clip
from engage_cli.video.sample import Frames, Sample

_LEAST_FRAMES = 3
"""However short a clip is, so that a track can be confirmed in it."""

_LEAST_BOX_PIXELS = 1
_APPEARANCES_AT_ONCE = 256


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
        self._by_faces = settings["faces"] != "none"
        if self._by_faces:
            self.settings = with_weights(self.settings, settings["faces"], "face_weights")

    @cached_property
    def network(self) -> Detector:
        """The detector of bodies, loaded on first use."""
        if self._by_faces:  # --overwrite asks for this before it deletes, so both must load.
            _ = self._face_detector
        weights = weights_of(self.settings["model"])
        return load_detector(weights, self.settings["score"], self.batcher.device)

    @cached_property
    def _face_detector(self) -> Detector:
        return FaceDetector(weights_of(self.settings["faces"]), self.batcher.device)

    def sample(self, clip: Clip) -> Sample:
        """Ask for evenly spaced frames, from the clip's first to its last.

        Args:
            clip: The clip that is about to be decoded.

        Returns:
            Those frames, as large as any look at them needs. Without faces they have the
            detector's size, and every other one comes again at the size for a crowd.
        """
        positions = _evenly_spaced(clip, self.settings["rate"])
        if self._by_faces:
            side = min(max(clip.size), max(*FACE_SIDES, self.settings["size"]))
            return Sample(clip.view(side), positions)
        for_crowd = None
        if crowd_size := self.settings["crowd_size"]:
            for_crowd = Sample(clip.view(crowd_size), _every_other(positions))
        return Sample(clip.view(self.settings["size"]), positions, other=for_crowd)

    def compute(self, batch: Sequence[Frames]) -> list[Later]:
        """Run the detectors.

        Args:
            batch: For each clip, the frames that `sample` asked for.

        Returns:
            For each clip, a function that gives its list of `DetectedFrame`.
        """
        if not self._by_faces:
            chosen = find_by_bodies(batch, self.network, self.batcher)
            return [partial(_detected_frames, frames, people) for frames, people in chosen]
        detectors = Detectors(self._face_detector, self.network, self.batcher)
        searches = search_by_faces(batch, self.settings, detectors)
        return [partial(_searched_frames, *pair) for pair in zip(batch, searches, strict=True)]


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


def _searched_frames(frames: Frames, search: ClipSearch) -> list[DetectedFrame]:
    return _detected_frames(frames, search.people())


def _detected_frames(frames: Frames, people: Sequence[People]) -> list[DetectedFrame]:
    times = frames.clip.times[frames.positions].round(4).tolist()
    records = []
    colours = []
    for picture, of_picture in zip(frames.pictures, people, strict=True):
        record, described = _record(of_picture, frames)
        records.append(record)
        colours.append(colours_in(picture, described))
    appearances = _appearances(colours)

    timed = []
    for number, time in zip(frames.which, times, strict=True):
        record = records[number].copy()
        record["t"] = time
        record["appearance"] = appearances[number]
        timed.append(record)
    return timed


def _appearances(colours: Sequence[Floats]) -> list[list[list[float]]]:
    """Describe each box of each picture. Batches that span the pictures are quicker."""
    all_boxes = np.concatenate(colours)
    vectors = []
    for part in np.array_split(all_boxes, 1 + len(all_boxes) // _APPEARANCES_AT_ONCE):
        vectors += appearance(part).tolist()
    unassigned = iter(vectors)
    return [list(islice(unassigned, len(of_picture))) for of_picture in colours]


def _record(people: People, frames: Frames) -> tuple[DetectedFrame, Floats]:
    """Take a picture's people to the frame's pixels. Also give where their colours are read."""
    region = np.array(frames.view.region(frames.clip.size))
    scale = np.tile((region[2:] - region[:2]) / frames.view.size, 2)
    offset = np.tile(region[:2], 2)
    boxes = (people.boxes * scale + offset).clip(0, np.tile(frames.clip.size, 2)).round(2)
    is_large_enough = (boxes[:, 2:] - boxes[:, :2] >= _LEAST_BOX_PIXELS).all(1)
    kept = np.flatnonzero(is_large_enough)[: limits.STUDENTS]

    # A head fixes the same part of a person in every frame, whichever box they were given.
    described = people.boxes if people.faces is None else busts(people.heads)
    record = DetectedFrame(
        t=0.0,
        boxes=boxes[kept].tolist(),
        scores=people.scores[kept].round(3).tolist(),
        appearance=None,
    )
    if people.faces is not None:
        faces = (people.faces[kept] * scale + offset).round(2).tolist()
        record["faces"] = [None if np.isnan(face[0]) else face for face in faces]
    if people.changed is not None:
        record["changed"] = people.changed[kept].round(2).tolist()
    if people.lifeless is not None:
        record["lifeless"] = np.flatnonzero(people.lifeless[kept]).tolist()
    if people.shift is not None and people.shift.any():
        record["shift"] = (people.shift * scale[:2]).round(1).tolist()
    if people.backdrop is not None:
        record["backdrop"] = backdrop.pack(people.backdrop)
    return record, described[kept]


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
