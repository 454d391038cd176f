"""When each frame of a recording is shown, and what follows from those times."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Floats, Indices
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import clock
from engage_cli.video.picture import Geometry

LEAST_FRAMES = 2
"""Motion needs two frames."""
MOST_SECONDS = limits.RECORDING_HOURS * 3600

_LAST_FRAMES = 6
"""The last frame's length is taken from the intervals between so many."""
_LAST_FRAME_SECONDS = 1.0
"""It lasts no longer than this, unless most frames do."""
_ORDINARY_SHARE = 0.4
"""An interval within this share of the median is neither a dropped frame nor a doubled one."""
_RESTART_FRAMES = 17
"""Reordering moves a frame by at most 16 places. A longer step back is a restart."""


@dataclass(frozen=True)
class Timeline:
    """The times of a recording's frames, and what a decoder needs to find them."""

    times: Floats
    """Seconds from the first frame, increasing."""
    geometry: Geometry
    codec: str
    stamps: Indices | None = None
    """Each frame's timestamp in the file, or None if frames can only be counted from the start."""
    keys: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """The timestamps at which decoding can begin, if there are `stamps`."""
    promised_seconds: float | None = None
    """The length that the header gives, in seconds, if the file ends before it."""
    given_fps: float | None = None
    """The user's rate, if the times rest on it since the file states none."""

    def key_before(self, stamp: int) -> int:
        """Find where decoding must begin to reach a frame.

        Args:
            stamp: One of `stamps`.

        Returns:
            The last of `keys` that is not after it.
        """
        keys_so_far = int(np.searchsorted(self.keys, stamp, "right"))
        return int(self.keys[max(0, keys_so_far - 1)])


def length_of(times: Floats) -> float:
    """Give a recording's length. Its last frame lasts as long as those just before it.

    Args:
        times: At least two, in increasing seconds from 0.

    Returns:
        Seconds, to the millisecond.
    """
    longest = max(_LAST_FRAME_SECONDS, _median_interval(times))
    last_frame_seconds = min(_median_interval(times[-_LAST_FRAMES:]), longest)
    return round(float(times[-1]) + last_frame_seconds, 3)


def usual_rate(times: Floats) -> float:
    """Give the rate at which frames come where none is dropped.

    Args:
        times: At least two, in increasing seconds.

    Returns:
        Frames a second.
    """
    # The mean of the ordinary intervals, since timestamps in whole milliseconds bias the median.
    intervals = np.diff(times)
    median = _median_interval(times)
    ordinary = intervals[np.abs(intervals - median) <= median * _ORDINARY_SHARE]
    return round(1 / float(ordinary.mean() if len(ordinary) else median), 3)


def check_length(path: Path, times: Floats) -> None:
    """Refuse a recording that is too short or too long.

    Args:
        path: The file to name.
        times: Its frames' times, in increasing seconds from 0.

    Raises:
        InputError: It has one frame, or its length or a gap in it is over the limit.
    """
    if len(times) < LEAST_FRAMES:
        raise InputError(path, "has only one frame, and motion needs at least two")
    intervals = np.diff(times)
    if intervals.max() > limits.GAP_SECONDS:
        at = clock(times[intervals.argmax()])
        raise InputError(
            path, f"its timestamps jump at {at} by over the limit of {limits.GAP_SECONDS} s"
        )
    if times[-1] > MOST_SECONDS:
        raise InputError(path, f"is over the limit of {limits.RECORDING_HOURS} hours. Split it")


def repair_times(stamps: Sequence[int | None], base: float, rate: float) -> Floats:
    """Make increasing times of timestamps that cannot be taken as they are.

    AVI gives them in decoding order, joined camcorder files restart them, and raw streams have
    none.

    Args:
        stamps: For each frame in display order, its timestamp if it has one.
        base: Seconds for each unit of a timestamp.
        rate: Frames a second, used only where the timestamps say nothing.

    Returns:
        For each frame, seconds from the first.
    """
    stamped = np.array([index for index, stamp in enumerate(stamps) if stamp is not None], np.int64)
    if len(stamped) < LEAST_FRAMES:
        return np.arange(len(stamps)) / rate
    seconds = np.array([stamps[index] for index in stamped], np.float64) * base

    # Put the stamps in order, within each of the files that were joined.
    rough_interval = abs(_median_interval(np.sort(seconds))) or 1 / rate
    restarts = np.flatnonzero(np.diff(seconds) < -_RESTART_FRAMES * rough_interval) + 1
    seconds = np.concatenate([np.sort(part) for part in np.split(seconds, restarts)])

    # Share the time between two stamps among the frames there. A joint takes the usual interval,
    # as do the frames before the first stamp and after the last.
    shared = np.diff(seconds) / np.diff(stamped)
    usual = float(np.median(shared[shared > 0])) if (shared > 0).any() else 1 / rate
    shared[restarts - 1] = usual
    intervals = np.full(len(stamps) - 1, usual)
    intervals[stamped[0] : stamped[-1]] = np.repeat(shared, np.diff(stamped))
    times = np.concatenate([[0.0], np.cumsum(intervals)])

    # Frames that share a time are spread out until the timestamps catch up.
    shortest = float(intervals[intervals > 0].min(initial=usual))
    earliest = np.arange(len(times)) * shortest
    return np.asarray(np.maximum.accumulate(times - earliest) + earliest)


def _median_interval(times: Floats) -> float:
    return float(np.median(np.diff(times)))
