"""A clip's time steps: which two pictures give each one's flow, and what is known of it."""

from dataclasses import dataclass

import numpy as np

from engage_cli.motion.exposure import evenly_lit
from engage_cli.runtime.arrays import Floats, Indices, Mask, Picture
from engage_cli.video.clips import SEVERE_GAP, Clip
from engage_cli.video.repeats import find_repeats, runs
from engage_cli.video.sample import Frames

_ROUNDING_SLACK = 1e-6
"""In steps. It keeps a whole number of them from being rounded down."""


@dataclass(frozen=True)
class FlowSteps:
    """The pairs of pictures whose flow a clip needs, and which step takes which."""

    pictures: list[Picture]
    pairs: Indices
    """(pairs, 2), into `pictures`. Looped clips and slow cameras use a pair for several steps."""
    pair_of_step: Indices
    seconds: Floats
    """For each step, the time between its two pictures."""
    gaps: Mask
    """The steps of which there is no picture, or only a frozen one."""
    spans: Floats
    """For each step, how far apart new pictures come around it. It is 0 in a gap."""
    frozen_part: Mask | None = None
    """The part of the picture that is frozen under a running clock, on a grid over it."""


def frame_pairs(clip: Clip, rate: float) -> Indices:
    """Choose the two frames of each step. Step k covers the time from k/rate to (k+1)/rate.

    Args:
        clip: The clip to cut into steps.
        rate: Steps a second.

    Returns:
        (steps, 2): the positions in the clip of each step's first and last frame. A picture has
        one step, from itself to itself.
    """
    if clip.recording.is_picture:
        return np.zeros((1, 2), np.int64)
    if clip.paper:
        steps = int(clip.times[-1] * rate + _ROUNDING_SLACK)
    else:
        steps = round(clip.length * rate)
    edges = np.arange(max(1, steps) + 1) / rate
    if not clip.paper:
        edges[-1] = clip.times[-1]
    edge_frames = clip.nearest(edges)
    pairs = np.stack([edge_frames[:-1], edge_frames[1:]], 1)

    # Where frames are rarer than steps, a step takes the two frames around it.
    middles = (edges[:-1] + edges[1:]) / 2
    frame_after = np.searchsorted(clip.times, middles).clip(1, len(clip.times) - 1)
    lacks_two_frames = pairs[:, 0] >= pairs[:, 1]
    pairs[lacks_two_frames] = np.stack([frame_after - 1, frame_after], 1)[lacks_two_frames]
    return pairs


def plan_steps(frames: Frames, rate: float) -> FlowSteps:
    """Decide which pictures give each step's flow, allowing for repeats and changes of light.

    The paper preset gets its frames as they are.

    Args:
        frames: The frames that `frame_pairs` chose.
        rate: Steps a second.

    Returns:
        The pairs to compute flow for, and what is known of each step.
    """
    if frames.clip.recording.is_picture:
        return _step_of_a_picture(frames, rate)
    began, ended = frames.clip.times[frames.positions].T
    gaps = _steps_without_pictures(began, ended, rate)
    if frames.clip.paper:
        pairs, pair_of_step = np.unique(frames.which, axis=0, return_inverse=True)
        seconds = ended - began
        return FlowSteps(
            pictures=frames.pictures,
            pairs=pairs,
            pair_of_step=pair_of_step,
            seconds=seconds,
            gaps=gaps,
            spans=np.where(gaps, 0.0, seconds),
        )

    # A picture that is repeated is either held for a moment, or frozen.
    times = frames.picture_times
    repeats = find_repeats(frames.pictures, np.diff(times))
    chosen_first, chosen_second = frames.which.T
    first, second = _across_holds(repeats.held, chosen_first, chosen_second)
    gaps |= repeats.frozen[chosen_first]
    seconds = times[second] - times[first]
    widened = (first != chosen_first) | (second != chosen_second)

    pairs, pair_of_step = np.unique(np.c_[first, second], axis=0, return_inverse=True)
    pictures, pairs = _evenly_lit_pairs(frames.pictures, pairs)
    return FlowSteps(
        pictures=pictures,
        pairs=pairs,
        pair_of_step=pair_of_step,
        seconds=seconds,
        gaps=gaps,
        spans=_longest_of_widened(np.where(gaps, 0.0, seconds), widened),
        frozen_part=repeats.frozen_part,
    )


def _step_of_a_picture(frames: Frames, rate: float) -> FlowSteps:
    """Its one step is a gap, since nothing is known of its motion."""
    return FlowSteps(
        pictures=frames.pictures,
        pairs=frames.which,
        pair_of_step=np.zeros(1, np.int64),
        seconds=np.full(1, 1 / rate),
        gaps=np.ones(1, bool),
        spans=np.zeros(1),
    )


def _steps_without_pictures(began: Floats, ended: Floats, rate: float) -> Mask:
    """Nothing is known of the motion across a gap, or before and after a clip's frames."""
    step_starts = np.arange(len(began)) / rate
    across_gap = ended - began > 1 / rate + SEVERE_GAP
    before_frames = began - step_starts > SEVERE_GAP / 2
    after_frames = step_starts - ended > SEVERE_GAP / 2
    return np.asarray(across_gap | before_frames | after_frames)


def _across_holds(held: Mask, first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Let the steps of a hold share the motion with which it ends, as a slow camera's would.

    `held` says of each picture but the last whether the next one repeats it.
    """
    # For each picture, the one that stands in for it at the start of a step, and at the end.
    as_first = np.arange(len(held) + 1)
    as_second = np.arange(len(held) + 1)
    for hold in runs(held):
        if hold.stop < len(held):
            next_new = hold.stop + 1
            as_first[hold.start : next_new] = hold.start
            as_second[hold.start + 1 : next_new + 1] = next_new
        else:
            # A hold at the clip's end has no such motion, and goes on with the one before it.
            as_first[hold.start : hold.stop] = as_first[hold.start - 1]
            as_second[hold.start + 1 :] = hold.start
    return as_first[first], as_second[second]


def _longest_of_widened(seconds: Floats, widened: Mask) -> Floats:
    """A hold's length is known only to a step, so a short one among long ones is long too."""
    spans = seconds.copy()
    for stretch in runs(widened):
        spans[stretch] = seconds[stretch].max()
    return spans


def _evenly_lit_pairs(pictures: list[Picture], pairs: Indices) -> tuple[list[Picture], Indices]:
    """Give each pair across which the light changes two pictures of its own."""
    pictures = list(pictures)
    pairs = pairs.copy()
    for row, (first, second) in enumerate(pairs.tolist()):
        relit = evenly_lit(pictures[first], pictures[second])
        if relit is not None:
            pairs[row] = (len(pictures), len(pictures) + 1)
            pictures.extend(relit)
    return pictures, pairs
