"""Where two frames differ, and how far the camera has moved between them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from scipy import ndimage

from engage_cli.finding.found import People
from engage_cli.finding.looking import resized, size_of
from engage_cli.formats import backdrop
from engage_cli.runtime.arrays import Floats, Indices, Mask, Picture
from engage_cli.tracking.heads import upper_bodies
from engage_cli.video.picture import Size, fit

_SIDE = 160
"""The longer side of the pictures that are compared. Noise averages out at this size."""

_CHANGED_LEVELS = 24
"""Of 255, in any colour."""
_LEAST_LIGHT = 8.0
"""Keeps the ratio of two dark pixels near 1."""
_BRIDGED_CELLS = 3
"""Someone in plain clothes changes the picture only along their edges, which this joins."""
_LEAST_SHIFT = 0.4
"""In cells."""
_EXPLAINED_SHARE = 0.2
"""A shift is the camera's only if it accounts for so much of the change."""


class Change:
    """The cells of a small picture that have changed. Boxes are in the large picture's pixels.

    Args:
        before: (rows, columns, 3).
        after: The same, at another time.
        picture_size: The large picture's width and height.
    """

    def __init__(self, before: Picture, after: Picture, picture_size: Size) -> None:
        earlier = before.astype(np.float32) + _LEAST_LIGHT
        later = after.astype(np.float32) + _LEAST_LIGHT
        exposure = np.median(earlier[..., 1] / later[..., 1])
        red, green, blue = np.moveaxis(np.abs(earlier - exposure * later) > _CHANGED_LEVELS, 2, 0)
        self.cells: Mask = red | green | blue
        rows, columns = self.cells.shape
        self._to_cells = np.tile(np.divide((columns, rows), picture_size), 2)

    def shares(self, boxes: Floats) -> Floats:
        """Give the share of each box that has changed.

        Args:
            boxes: (N, 4).

        Returns:
            (N,), from 0 to 1.
        """
        x1, y1, x2, y2 = self._touched_cells(boxes).T
        sums = self._summed_cells
        changed = sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
        return np.asarray(changed / ((x2 - x1) * (y2 - y1)))

    @cached_property
    def _summed_cells(self) -> Indices:
        """How many cells have changed above and to the left of each corner."""
        return np.pad(self.cells, ((1, 0), (1, 0))).cumsum(0).cumsum(1)

    def patches(self, apart_from: Floats, least_area: float) -> Floats:
        """Find the connected patches of change.

        Args:
            apart_from: (N, 4): the boxes in which change does not count.
            least_area: Of the changed cells of a patch, in the large picture's pixels.

        Returns:
            (M, 4): a box around each patch.
        """
        cells = self.cells.copy()
        for x1, y1, x2, y2 in self._touched_cells(apart_from).tolist():
            cells[y1:y2, x1:x2] = False
        numbers, count = ndimage.label(ndimage.maximum_filter(cells, _BRIDGED_CELLS))
        areas = np.bincount(numbers[cells], minlength=count + 1)[1:] / self._to_cells[:2].prod()
        corners = [
            (columns.start, rows.start, columns.stop, rows.stop)
            for rows, columns in ndimage.find_objects(numbers)
        ]
        return np.asarray(np.reshape(corners, (-1, 4))[areas >= least_area] / self._to_cells)

    def _touched_cells(self, boxes: Floats) -> Indices:
        """Give each box as the cells that it touches, which are never none."""
        limits = self.cells.shape[::-1]
        in_cells = boxes * self._to_cells
        starts = np.floor(in_cells[:, :2]).clip(0, np.subtract(limits, 1)).astype(int)
        stops = np.ceil(in_cells[:, 2:]).clip(starts + 1, limits).astype(int)
        return np.hstack([starts, stops])


def small_picture(picture: Picture) -> Picture:
    """Scale a picture down for comparing.

    Args:
        picture: (height, width, 3).

    Returns:
        One of the same shape.
    """
    return _scaled(picture, fit(size_of(picture), (_SIDE, _SIDE)))


def with_changes(
    people: Sequence[People], small: Sequence[Picture], picture_size: Size
) -> list[People]:
    """Add what the tracker needs to know of the pictures themselves, since it has no video.

    Args:
        people: Of each of a clip's pictures, of which there are at least two.
        small: Those pictures, from `small_picture`.
        picture_size: The large pictures' width and height.

    Returns:
        The people with their `changed`, and each picture's `shift` and `backdrop`.
    """
    shifts, steps = zip(
        *(_follow_camera(*pair, picture_size) for pair in pairwise(small)), strict=True
    )
    # At either end of the clip, the one step that there is stands in for the other.
    steps = (steps[0], *steps, steps[-1])
    described = []
    for number, of_picture in enumerate(people):
        shares = [
            step.shares(upper_bodies(of_picture.heads)) for step in steps[number : number + 2]
        ]
        described.append(
            replace(
                of_picture,
                changed=np.stack(shares, 1),
                shift=shifts[number - 1] if number else None,
                backdrop=_scaled(small[number], backdrop.SIZE)[..., 1],
            )
        )
    return described


def _scaled(picture: Picture, size: Size) -> Picture:
    return np.asarray(resized(torch.from_numpy(picture)[None], size)[0])


def _follow_camera(before: Picture, after: Picture, picture_size: Size) -> tuple[Floats, Change]:
    """Give the whole picture's shift in the large picture's pixels, and the change that is left."""
    change = Change(before, after, picture_size)
    cells = _likeliest_shift(before[..., 1], after[..., 1])
    if np.abs(cells).max() >= _LEAST_SHIFT:
        moved = ndimage.shift(before, (*cells, 0), order=1, mode="nearest")
        left = Change(moved, after, picture_size)
        if left.cells.sum() < (1 - _EXPLAINED_SHARE) * change.cells.sum():
            return cells[::-1] * picture_size / before.shape[1::-1], left
    return np.zeros(2), change


def _likeliest_shift(before: Picture, after: Picture) -> Floats:
    """Give the rows and columns of the peak of two grey pictures' phase correlation."""
    shape = np.array(before.shape)
    window = np.outer(*map(np.hanning, shape))
    earlier, later = (np.fft.rfft2((grey - grey.mean()) * window) for grey in (before, after))
    product = later * earlier.conj()
    correlation = np.fft.irfft2(product / (np.abs(product) + 1), before.shape)

    # The centre of mass around the peak places it between the cells.
    peak = np.array(np.unravel_index(correlation.argmax(), before.shape))
    around = np.roll(correlation, 1 - peak, (0, 1))[:3, :3].clip(0)
    if not around.any():
        return np.zeros(2)
    return np.asarray((peak + ndimage.center_of_mass(around) - 1 + shape / 2) % shape - shape / 2)
