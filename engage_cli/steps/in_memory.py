"""Detection, flow and tracking on arrays. Nothing is written to disk.

Tracking needs no torch, so the two steps that do are imported when they are called.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from engage_cli.formats.schema.lines import DetectedFrame, DetectionsLine, Track
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.formats.store import Entry
from engage_cli.formats.versions import format_name
from engage_cli.runner.runner import Runner
from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError, UsageError
from engage_cli.runtime.reporter import Reporter
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve
from engage_cli.tracking.deep_sort import DeepSort
from engage_cli.tracking.follow import follow
from engage_cli.video.in_memory import GivenFrames, checked_fps, source_in_memory
from engage_cli.video.source import Source
from engage_cli.video.timeline import LEAST_FRAMES

NO_TRACK = -1
"""The id of a box that belongs to no track."""

_BOXES_WANTED = "Give an (N, 4) array of x1, y1, x2, y2 for each frame"


@dataclass(frozen=True)
class TrackedBoxes:
    """Who is who among the boxes that `track_boxes` was given."""

    ids: list[Indices]
    """For each frame (N,): each box's track, in the order given, or -1 if it has none."""
    tracks: list[Track]
    """As in a line of tracks, so with boxes filled in where a person was missed."""
    times: list[float]
    """Each frame's time, in seconds."""


def detect_frames(
    frames: GivenFrames,
    fps: float,
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
) -> list[DetectionsLine]:
    """Find people in frames, as `detect` does in a video file.

    The detector looks at about one frame a second. `{"detect": {"rate": fps}}` asks for more.

    Args:
        frames: uint8 RGB (frames, height, width, 3), as an array, a CPU tensor or a list of
            pictures. One picture (height, width, 3) is a clip of one frame.
        fps: Frames a second.
        settings: What differs from the preset.
        options: Only the device counts, and whether the reporter is quiet. It is by default.

    Returns:
        A line for each clip, which `steps.track.track` takes. Up to 15 s are one clip.

    Raises:
        UsageError: The frames have the wrong type or shape, or a setting is out of range.
        InputError: The frames are too far apart to fill a window.
    """
    source = source_in_memory(frames, fps)
    from engage_cli.steps.detect import detection_lines

    return list(detection_lines(_runner("detect", source, options), settings))


def flow_frames(
    frames: GivenFrames,
    fps: float,
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
) -> list[Entry]:
    """Estimate the optical flow of frames, as `flow` does of a video file.

    Args:
        frames: uint8 RGB (frames, height, width, 3), as an array, a CPU tensor or a list of
            pictures. There must be at least two.
        fps: Frames a second.
        settings: What differs from the preset.
        options: Only the device counts, and whether the reporter is quiet. It is by default.

    Returns:
        An entry for each clip. Its `data` is float16 (steps, 2, rows, columns), and its `attrs`
        give the units, the steps a second and the part of the frame that is covered.

    Raises:
        UsageError: The frames have the wrong type or shape, or a setting is out of range.
        InputError: The frames are too far apart to fill a window.
    """
    source = source_in_memory(frames, fps)
    if len(source.pictures) < LEAST_FRAMES:
        raise UsageError("Flow needs at least two frames, of shape (frames, height, width, 3).")
    from engage_cli.steps.flow import FlowStep

    runner = _runner("flow", source, options)
    resolved = runner.settings(settings, "flow")
    step = FlowStep(resolved["flow"], runner.options.device)
    resolved["flow"] = step.settings
    entries: list[Entry] = [results[step.name] for _, results in runner.run([step], resolved)]
    for entry in entries:
        entry.attrs["format"] = format_name("flow")
        entry.attrs["settings"] = resolved
    return entries


class _RaisingReporter(Reporter):
    """There is only one input, so there is nothing to go on with after a problem."""

    def problem(self, error: InputError) -> None:
        raise error


def _runner(title: str, source: Source, options: RunOptions | None) -> Runner:
    options = options or RunOptions(reporter=Reporter(quiet=True))
    raising = RunOptions(options.device, reporter=_RaisingReporter(options.reporter.quiet))
    return Runner(title, [source.path], raising, sources=[source])


def track_boxes(
    boxes: Iterable[ArrayLike],
    scores: Iterable[ArrayLike] | None = None,
    fps: float = 25.0,
    settings: GivenSettings | None = None,
) -> TrackedBoxes:
    """Link any detector's boxes into tracks, as `track --format mot` does.

    Args:
        boxes: For each frame (N, 4): x1, y1, x2, y2 in pixels. N may be 0.
        scores: For each frame (N,): the detector's confidence. By default every box has 1.
        fps: Frames a second.
        settings: What differs from the preset, as in `{"track": {"n_init": 1}}`.

    Returns:
        The id of every box, and the tracks. Ids count from 1.

    Raises:
        UsageError: The boxes or scores have the wrong shape or values, or a setting is out of
            range.
    """
    fps = checked_fps(fps)
    resolved = resolve(settings, "track")
    tracker = DeepSort(resolved["track"], resolved["preset"])
    frame_boxes = [
        _checked_boxes(given, f"boxes[{number}]")
        for number, given in enumerate(_by_frame(boxes, "boxes"))
    ]
    frame_scores = _checked_scores(scores, frame_boxes)

    frames: list[DetectedFrame] = []
    orders: list[Indices] = []
    for number, (corners, confidences) in enumerate(zip(frame_boxes, frame_scores, strict=True)):
        # The order of MOTChallenge rows: by score, then by place. It decides who gets which id.
        order = np.lexsort((*corners.T[::-1], -confidences))
        orders.append(order)
        frames.append(
            {
                "t": number / fps,
                "boxes": corners[order].tolist(),
                "scores": confidences[order].tolist(),
            }
        )
    tracks = follow(tracker, frames)["tracks"]
    return TrackedBoxes(_ids_of(frames, orders, tracks), tracks, [frame["t"] for frame in frames])


def _ids_of(
    frames: Sequence[DetectedFrame], orders: Sequence[Indices], tracks: Sequence[Track]
) -> list[Indices]:
    """Find each box among the tracks. `orders` has the caller's place of each frame's boxes."""
    # Several ids, since a frame may hold the same box twice.
    ids_by_sighting: dict[tuple[float, ...], deque[int]] = defaultdict(deque)
    for track in tracks:
        observed = track["observed"] or [True] * len(track["t"])
        for t, box, is_observed in zip(track["t"], track["boxes"], observed, strict=True):
            if is_observed:
                ids_by_sighting[(t, *box)].append(track["id"])

    frame_ids = []
    for frame, order in zip(frames, orders, strict=True):
        ids = np.full(len(order), NO_TRACK, np.int64)
        for place, box in zip(order, frame["boxes"], strict=True):
            if candidates := ids_by_sighting.get((frame["t"], *box)):
                ids[place] = candidates.popleft()
        frame_ids.append(ids)
    return frame_ids


def _by_frame(given: Iterable[ArrayLike], name: str) -> list[ArrayLike]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise UsageError(f"{name} must be a sequence with an array for each frame, not {given!r}.")
    return list(given)


def _finite_numbers(given: ArrayLike, name: str) -> Floats:
    try:
        numbers = np.asarray(given).astype(float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"{name} is no array of numbers on the CPU ({error}).") from error
    if not np.isfinite(numbers).all():
        raise UsageError(f"{name} holds a value that is not a finite number.")
    return numbers


def _checked_boxes(given: ArrayLike, name: str) -> Floats:
    boxes = _finite_numbers(given, name)
    if not boxes.size:
        return np.empty((0, 4))
    if boxes.shape[1:] != (4,):
        raise UsageError(f"{name} has shape {boxes.shape}. {_BOXES_WANTED}.")
    if len(boxes) > limits.STUDENTS:
        raise UsageError(f"{name} is over the limit of {limits.STUDENTS} boxes a frame.")
    if (boxes[:, 2:] <= boxes[:, :2]).any():
        raise UsageError(
            f"{name} has a box with x2 <= x1 or y2 <= y1. {_BOXES_WANTED}, not a width and height."
        )
    return boxes


def _checked_scores(
    scores: Iterable[ArrayLike] | None, frame_boxes: Sequence[Floats]
) -> list[Floats]:
    if scores is None:
        return [np.ones(len(boxes)) for boxes in frame_boxes]
    frame_scores = [
        _finite_numbers(given, f"scores[{number}]")
        for number, given in enumerate(_by_frame(scores, "scores"))
    ]
    if len(frame_scores) != len(frame_boxes):
        raise UsageError(
            f"boxes and scores differ in length: {len(frame_boxes)} and {len(frame_scores)} frames."
        )
    for number, (boxes, confidences) in enumerate(zip(frame_boxes, frame_scores, strict=True)):
        if confidences.shape != (len(boxes),):
            raise UsageError(
                f"scores[{number}] has shape {confidences.shape}. Give a score for each box of "
                f"that frame, so shape {(len(boxes),)}."
            )
    return frame_scores
