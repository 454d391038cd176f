"""Finding pictures that a file repeats under new timestamps: padding, stalls and freezes.

A codec never repeats a picture exactly. It refines it for a few frames and pulses at each keyframe,
so a repeat is told by changes that stay small in every part of the picture.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engage_cli.runtime.arrays import Floats, Indices, Mask, Picture

_GREEN = 1
"""The channel that stands for brightness in a colour picture."""
_CELLS_ACROSS = 64
"""Along the picture's longer side."""
_CODEC_NOISE = 8.0
"""In grey levels of a cell. Keyframes of a heavily compressed still picture stay below this."""
_IDENTICAL = 0.5
"""A live picture's noise changes some cell by more than this, even when nobody stirs."""
_ABRUPT = 0.15
"""People start and stop gradually. A hold has under this share of the changes on both its sides."""
_FROZEN_SECONDS = 2.0
"""A repeat that lasts this long is a freeze, and a shorter one a hold."""
_LEAST_PERIODS = 3
_RHYTHM_SHARE = 0.6
"""Pauses have a rhythm if that many even periods cover over this share of the clip."""
_REGION_CELLS = 8
"""The side of a region, in cells."""
_MANY_REGIONS = 6
"""Of the picture's forty or so. One pupil in a classroom reaches into four."""


@dataclass(frozen=True)
class Repeats:
    """Which of the steps between consecutive pictures show nothing new."""

    held: Mask
    """The picture waits for a moment, and the step after catches up."""
    frozen: Mask
    """It stays the same for seconds, or throughout."""
    frozen_part: Mask | None
    """Where only a small part ticks, such as a recorder's clock, the rest of the picture.
    (rows, columns), on a grid over the whole picture."""


def find_repeats(pictures: Sequence[Picture], seconds: Floats) -> Repeats:
    """Find where a clip's picture stands still although its time goes on.

    Args:
        pictures: The clip's pictures in order, grey or RGB, of one size.
        seconds: (steps,): the time from each picture to the next.

    Returns:
        Two masks of shape (steps,), and the part that is frozen under a running clock.
    """
    cell_changes = _cell_changes(pictures)
    changes = cell_changes.max((1, 2), initial=0)
    steps = len(changes)
    held = np.zeros(steps, bool)
    frozen = np.zeros(steps, bool)
    pauses = []
    for quiet in runs(changes < _CODEC_NOISE):
        neighbours = [step for step in (quiet.start - 1, quiet.stop) if 0 <= step < steps]
        throughout = not neighbours
        # One small person may stop dead, and a codec then repeats them. A whole room does not.
        all_at_once = throughout or any(_is_widespread(cell_changes[step]) for step in neighbours)
        if throughout or seconds[quiet].sum() >= _FROZEN_SECONDS:
            frozen[quiet] = all_at_once and np.median(changes[quiet]) < _IDENTICAL
        elif changes[quiet].min() < _ABRUPT * changes[neighbours].min():
            held[quiet] = all_at_once
            pauses.append(quiet)
    # Padding to a higher rate shows in its rhythm, however little of the picture moves.
    if _in_rhythm(pauses, steps):
        for pause in pauses:
            held[pause] = True
    return Repeats(held, frozen, _frozen_part(cell_changes, held))


def runs(mask: Mask) -> Iterator[slice]:
    """Find the stretches in which a mask is true.

    Args:
        mask: One-dimensional.

    Yields:
        Each stretch, in order.
    """
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        yield slice(start, stop)


def _in_rhythm(pauses: list[slice], steps: int) -> bool:
    """Say whether the pauses recur evenly, to a step, for most of the clip."""
    periods = np.diff([pause.stop for pause in pauses])
    if len(periods) < _LEAST_PERIODS:
        return False
    even = np.abs(periods - np.median(periods)) <= 1
    return bool(periods[even].sum() > _RHYTHM_SHARE * steps)


def _frozen_part(cell_changes: Floats, held: Mask) -> Mask | None:
    """Find the cells that stay identical while a few regions tick, if the picture is like that."""
    if held.sum() <= len(held) / 2:
        return None
    # A tick of a live picture renews the noise all over it. A codec retouches a cell or two.
    ticks = cell_changes[cell_changes.max((1, 2)) >= _CODEC_NOISE]
    if np.median([len(_regions_of(tick >= _IDENTICAL)) for tick in ticks]) >= _MANY_REGIONS:
        return None
    ticking = _regions_of((ticks >= _CODEC_NOISE).any(0))
    if len(ticking) >= _MANY_REGIONS:
        return None
    part = np.ones(cell_changes.shape[1:], bool)
    for top, left in ticking * _REGION_CELLS:
        part[top : top + _REGION_CELLS, left : left + _REGION_CELLS] = False
    return part


def _is_widespread(cell_changes: Floats) -> bool:
    return len(_regions_of(cell_changes >= _CODEC_NOISE)) >= _MANY_REGIONS


def _regions_of(cells: Mask) -> Indices:
    """Give (regions, 2): the row and the column of each region that has one of the cells."""
    return np.unique(np.argwhere(cells) // _REGION_CELLS, axis=0)


def _cell_changes(pictures: Sequence[Picture]) -> Floats:
    """Give (steps, rows, columns): by how much the mean brightness of each cell changes."""
    grey = np.stack(
        [picture[..., _GREEN] if picture.ndim == 3 else picture for picture in pictures]
    )
    number, height, width = grey.shape
    side = min(max(1, round(max(height, width) / _CELLS_ACROSS)), height, width)
    rows = height // side
    columns = width // side
    # An axis at a time, which is several times faster than both at once.
    bands = grey[:, : rows * side].reshape(number, rows, side, width).sum(2, dtype=np.float32)
    cell_sums = sum(bands[..., offset : columns * side : side] for offset in range(side))
    return np.asarray(np.abs(np.diff(cell_sums, axis=0)) / side**2)
