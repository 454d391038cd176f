"""A gallery: someone's latest appearances as unit vectors, (vectors, length), the newest first."""

from collections.abc import Sequence

import numpy as np

from engage_cli.runtime.arrays import Floats, Mask

_LEAST_NORM = 1e-12
"""Only keeps a division from being by zero."""


def unit_vectors(appearances: Floats) -> Floats:
    """Scale appearances to a length of 1.

    Args:
        appearances: (detections, length).

    Returns:
        The same shape.
    """
    norms = np.linalg.norm(appearances, axis=1, keepdims=True)
    return np.asarray(appearances / np.maximum(norms, _LEAST_NORM))


def with_appearance(gallery: Floats | None, appearance: Floats, size: int) -> Floats:
    """Add to a gallery. A vector of another length begins a new one.

    Args:
        gallery: None for someone who has none yet.
        appearance: (length,), a unit vector.
        size: How many vectors are kept.

    Returns:
        A new gallery.
    """
    if gallery is None or gallery.shape[1] != len(appearance):
        return appearance[None].copy()
    return np.concatenate([appearance[None], gallery[: size - 1]])


def least_distances(
    galleries: Sequence[Floats | None], appearances: Floats | None, count: int
) -> tuple[Floats, Mask]:
    """Give each appearance's least cosine distance to each gallery.

    Args:
        galleries: One for each person.
        appearances: (count, length), unit vectors, or None if the detections have none.
        count: How many detections there are.

    Returns:
        The distances (galleries, count), which are 0 where nothing can be compared, and
        (galleries, 1): those that could be.
    """
    distances = np.zeros((len(galleries), count))
    is_compared = np.zeros((len(galleries), 1), bool)
    if appearances is None:
        return distances, is_compared
    for row, gallery in enumerate(galleries):
        if gallery is not None and gallery.shape[1] == appearances.shape[1]:
            distances[row] = 1 - (gallery @ appearances.T).max(0)
            is_compared[row] = True
    return distances, is_compared
