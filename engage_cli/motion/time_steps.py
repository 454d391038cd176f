"""A clip's time steps: which two pictures give each one's flow, and what is known of it."""

from dataclasses import dataclass

import numpy as np

from engage_cli.motion.exposure import evenly_lit
from engage_cli.runtime.arrays import Floats, Indices, Mask, Picture
from engage_cli.video.clips import SEVERE_GAP, Clip
from engage_cli.video.repeats import find_repeats, runs
from engage_cli.video.sample import Frames


@dataclass(frozen=True)
class FlowSteps:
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


def frame_pairs(clip: Clip, rate: float) -> Indices:
    """Give (steps, 2) positions in the clip. Step k covers the time from k/rate to (k+1)/rate."""
    steps = int(clip.times[-1] * rate + 1e-6) if clip.paper else round(clip.length * rate)
    edges = np.arange(max(1, steps) + 1) / rate
    if not clip.paper:
        edges[-1] = clip.times[-1]
    ends = clip.nearest(edges)
    pairs = np.stack([ends[:-1], ends[1:]], 1)
    # Where frames are rarer than steps, a step takes the two frames around it.
    middles = (edges[:-1] + edges[1:]) / 2
    after = np.searchsorted(clip.times, middles).clip(1, len(clip.times) - 1)
    same = pairs[:, 0] >= pairs[:, 1]
    pairs[same] = np.stack([after - 1, after], 1)[same]
    return pairs


def plan_steps(frames: Frames, rate: float) -> FlowSteps:
    """Take the frames of `frame_pairs`. The paper preset gets them as they are."""
    began, ended = frames.clip.times[frames.positions].T
    starts = np.arange(len(began)) / rate
    # Nothing is known of the motion across a gap, or before and after a clip's frames.
    gaps = (ended - began > 1 / rate + SEVERE_GAP) | (began - starts > SEVERE_GAP / 2)
    gaps |= starts - ended > SEVERE_GAP / 2
    if frames.clip.paper:
        pairs, pair_of_step = np.unique(frames.which, axis=0, return_inverse=True)
        seconds = ended - began
        return FlowSteps(frames.pictures, pairs, pair_of_step, seconds, gaps, seconds * ~gaps)

    times = frames.picture_times
    repeats = find_repeats(frames.pictures, np.diff(times))
    first, second = _across_holds(repeats.held, *frames.which.T)
    seconds = times[second] - times[first]
    gaps |= repeats.frozen[frames.which[:, 0]]
    padded = (first != frames.which[:, 0]) | (second != frames.which[:, 1])
    spans = _longest_of_padded(seconds * ~gaps, padded)
    pairs, pair_of_step = np.unique(np.c_[first, second], axis=0, return_inverse=True)
    pictures, pairs = _evenly_lit_pairs(frames.pictures, pairs)
    return FlowSteps(pictures, pairs, pair_of_step, seconds, gaps, spans)


def _across_holds(held: Mask, first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Let the steps of a hold share the motion with which it ends, as a slow camera's would."""
    earliest, latest = np.arange(len(held) + 1), np.arange(len(held) + 1)
    for hold in runs(held):
        # A hold at the clip's end has no such step, and goes on with the motion before it.
        ends_clip = hold.stop == len(held)
        start = earliest[hold.start - 1] if ends_clip else hold.start
        stop = min(hold.stop + 1, len(held))
        earliest[hold.start : stop] = start
        latest[hold.start + 1 : stop + 1] = hold.start if ends_clip else stop
    return earliest[first], latest[second]


def _longest_of_padded(seconds: Floats, padded: Mask) -> Floats:
    """A hold's length is known only to a step, so a short one among long ones is long too."""
    spans = seconds.copy()
    for stretch in runs(padded):
        spans[stretch] = seconds[stretch].max()
    return spans


def _evenly_lit_pairs(pictures: list[Picture], pairs: Indices) -> tuple[list[Picture], Indices]:
    """Give each pair across which the light changes two pictures of its own."""
    pictures, pairs = list(pictures), pairs.copy()
    for pair in pairs:
        if relit := evenly_lit(pictures[pair[0]], pictures[pair[1]]):
            pair[:] = len(pictures), len(pictures) + 1
            pictures += relit
    return pictures, pairs
