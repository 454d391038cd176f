"""Against imbalance: edited nearest neighbours, and samples from a kernel density estimate."""

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats, Rows

_IMBALANCE = 1.5
_NEIGHBOURS = 3


def edited(x: Floats, y: Rows, common: int) -> Rows:
    """Keep all but the samples of class `common` whose neighbours are mostly of others."""
    from sklearn.neighbors import NearestNeighbors

    near = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(x) - 1)).fit(x).kneighbors()[1]
    kept = (y != common) | (2 * (y[near] == common).sum(1) > near.shape[1])
    return np.flatnonzero(kept) if kept[y == common].any() else np.arange(len(x))


def synthesised(x: Floats, number: int, random: np.random.Generator) -> Floats:
    """Draw from Gaussians on the samples, whose width is by Scott's rule."""
    width = np.sqrt(x.var(0).mean()) * len(x) ** (-1 / (x.shape[1] + 4))
    return np.asarray(random.normal(x[random.integers(len(x), size=number)], width))


def rebalance(x: Floats, y: Rows, recipe: Json, seed: int) -> tuple[Floats, Rows]:
    """Thin the largest class, and add to those that are much smaller. Balanced data stays."""
    counts, random = np.bincount(y), np.random.default_rng(seed)
    rare = np.flatnonzero((counts > 0) & (counts * _IMBALANCE <= counts.max()))
    kept = (
        edited(x, y, int(counts.argmax())) if recipe["undersample"] and len(rare) else slice(None)
    )
    numbers = [round(recipe["synthesise"] * counts[own]) for own in rare]
    new = [synthesised(x[y == own], n, random) for own, n in zip(rare, numbers, strict=True)]
    return np.concatenate([x[kept], *new]), np.r_[y[kept], rare.repeat(np.array(numbers, int))]
