"""Adapting without training: the source's features take on the target's statistics.

A model that is then trained on them is an ordinary one, and reads the target's as they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engage_cli.learning.examples import Example
from engage_cli.learning.linear import moments
from engage_cli.runtime.arrays import Floats

Mover = Callable[[Floats], Floats]
"""Takes (..., features) of the source to where they would lie in the target."""

_RIDGE = 1.0
"""Added to each eigenvalue of a correlation matrix, as CORAL's authors do."""
_TINY = 1e-12
"""Keeps a division from being by zero."""
_FEATURE_ARRAYS = ("embedding", "segments")
"""Those of an architecture's arrays that have features along their last axis."""


class Domain(NamedTuple):
    """One kind of feature in the source or in the target."""

    rows: Floats
    """(rows, features). A clip may give several rows, such as one for each student."""
    clips: int
    """How many of the rows are independent."""


def _trusted(change: Floats, noise: Floats) -> Floats:
    """Shrink a change as James and Stein do: what sampling alone would give is no shift."""
    kept_share = max(0.0, 1 - noise.sum() / max((change**2).sum(), _TINY))
    return np.asarray(change * kept_share)


def standardise(source: Domain, target: Domain) -> Mover:
    """Give each feature the target's mean and spread.

    Args:
        source: The features as they are.
        target: The features whose statistics they take on.

    Returns:
        What moves features of the source.
    """
    mean, spread = moments(source.rows)
    target_mean, target_spread = moments(target.rows)
    known = np.isfinite(source.rows).any(0) & np.isfinite(target.rows).any(0)
    # The sampling variance of a difference of means. That of the spreads' log ratio is half.
    noise = np.asarray(known * (1 / source.clips + 1 / target.clips))
    shift = _trusted(known * (target_mean - mean) / spread, noise) * spread
    stretch = np.exp(_trusted(known * np.log(target_spread / spread), noise / 2))

    def move(features: Floats) -> Floats:
        return np.asarray((features - mean) * stretch + mean + shift)

    return move


def _correlation_to_the(power: float, rows: Floats) -> Floats:
    """Raise the regularised correlation matrix of (rows, features) to a power."""
    mean, spread = moments(rows)
    scores = np.nan_to_num((rows - mean) / spread)
    values, vectors = np.linalg.eigh(scores.T @ scores / len(rows))
    return np.asarray(vectors * ((values + _RIDGE) / (1 + _RIDGE)) ** power @ vectors.T)


def coral(source: Domain, target: Domain) -> Mover:
    """Align the correlations (Sun, Feng and Saenko), and then the means and spreads.

    Args:
        source: The features as they are.
        target: The features whose statistics they take on.

    Returns:
        What moves features of the source. NaN stays NaN.
    """
    mean, spread = moments(source.rows)
    standardised = standardise(source, target)
    recolouring = _correlation_to_the(-0.5, source.rows) @ _correlation_to_the(0.5, target.rows)

    def move(features: Floats) -> Floats:
        recoloured = np.nan_to_num((features - mean) / spread) @ recolouring * spread + mean
        return standardised(np.where(np.isnan(features), np.nan, recoloured))

    return move


METHODS = {"standardise": standardise, "coral": coral}


def _domain(arrays: list[Floats]) -> Domain:
    rows = np.concatenate([np.atleast_2d(array) for array in arrays])
    is_padding = ~rows.any(1)
    return Domain(rows[~is_padding], len(arrays))


def _aligned(source_arrays: list[Floats], target_arrays: list[Floats], method: str) -> list[Floats]:
    """Move one kind of feature, of which each example has an array."""
    source = _domain(source_arrays)
    target = _domain(target_arrays)
    if len(source.rows) < 2 or len(target.rows) < 2:  # There is no spread to go by.
        return source_arrays
    move = METHODS[method](source, target)
    return [move(array).astype(np.float32) for array in source_arrays]


def align(source: Sequence[Example], target: Sequence[Example], method: str) -> list[Example]:
    """Give the source's summaries, scenes, looks and embeddings the statistics of the target's.

    Args:
        source: The labelled examples, which stay as they are.
        target: The unlabelled ones.
        method: A key of `METHODS`.

    Returns:
        A moved copy of each example of the source.
    """

    def aligned(array_of: Callable[[Example], Floats]) -> list[Floats]:
        return _aligned(list(map(array_of, source)), list(map(array_of, target)), method)

    def aligned_block(name: str) -> list[Floats]:
        return aligned(lambda example: example.summary[name])

    def aligned_array(name: str) -> list[Floats]:
        return aligned(lambda example: example.arrays[name])

    scenes = aligned(lambda example: example.scene)
    looks = aligned(lambda example: example.looks)
    blocks = {name: aligned_block(name) for name in source[0].summary}
    arrays = {name: aligned_array(name) for name in _FEATURE_ARRAYS if name in source[0].arrays}
    return [
        replace(
            example,
            scene=scenes[row],
            looks=looks[row],
            summary={name: moved[row] for name, moved in blocks.items()},
            arrays=example.arrays | {name: moved[row] for name, moved in arrays.items()},
        )
        for row, example in enumerate(source)
    ]
