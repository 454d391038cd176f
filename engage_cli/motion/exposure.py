"""Evening out the light between two pictures, since flow takes a change of brightness for motion.

Lamps flicker, projectors change slides and cameras adjust their exposure. All of these act on most
of the picture, or under a rolling shutter on most of a row, which people do not.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import entr

from engage_cli.runtime.arrays import Floats, Picture

_GREY_LEVELS = 256
_STEADY_OFFSET = 1.5
"""In grey levels. Pictures whose rows mostly differ by less are left as they are."""
_MOST_GAIN = 4.0
"""A larger change is a cut to black, and must still show as one."""
_SAMPLED_EVERY = 4
"""Most pairs are steady, and every fourth row and column is enough to tell."""
_BAND_ROWS = 9
"""Gains are smoothed over so many rows. A flicker's bands are wider."""


def evenly_lit(first: Picture, second: Picture) -> tuple[Picture, Picture] | None:
    """Bring two pictures into the same light.

    Args:
        first: (height, width) or (height, width, 3).
        second: A later picture of the same shape.

    Returns:
        Both pictures, of which one is relit. None if the light is steady, or if it changes so much
        that this must be a cut.
    """
    sampled = np.s_[::_SAMPLED_EVERY, ::_SAMPLED_EVERY]
    if np.median(np.abs(_row_offsets(first[sampled], second[sampled]))) < _STEADY_OFFSET:
        return None
    gain = (second.mean() + 1) / (first.mean() + 1)
    if not 1 / _MOST_GAIN < gain < _MOST_GAIN:
        return None
    # Highlights or shadows that one picture has lost cannot be brought back, so the other follows.
    if _detail(first) > _detail(second):
        return _relit(first, second), second
    return first, _relit(second, first)


def _row_offsets(picture: Floats, reference: Floats) -> Floats:
    """Give how much brighter each row of `reference` is."""
    difference = reference.astype(np.float32) - picture
    return np.asarray(np.median(difference.reshape(len(picture), -1), axis=1))


def _relit(picture: Picture, reference: Picture) -> Picture:
    """Match the histograms, and then each row's gain."""
    tone_curve = np.interp(_ranks(picture), _ranks(reference), np.arange(_GREY_LEVELS))
    toned = tone_curve[picture]
    ratios = ((reference + 1.0) / (toned + 1.0)).reshape(len(picture), -1)
    row_gains = uniform_filter1d(np.median(ratios, axis=1), _BAND_ROWS)
    relit = (toned.reshape(len(picture), -1) * row_gains[:, None]).reshape(picture.shape)
    return np.asarray(relit.round().clip(0, _GREY_LEVELS - 1), np.uint8)


def _histogram(picture: Picture) -> Floats:
    return np.bincount(picture.ravel(), minlength=_GREY_LEVELS)


def _detail(picture: Picture) -> float:
    """Give the entropy of the grey levels."""
    return float(entr(_histogram(picture) / picture.size).sum())


def _ranks(picture: Picture) -> Floats:
    """Give the middle rank of each grey level's pixels."""
    counts = _histogram(picture)
    return np.asarray(counts.cumsum() - counts / 2)
