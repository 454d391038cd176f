"""Against imbalance: edited nearest neighbours, and samples from a kernel density estimate."""

import numpy as np

from engage_cli.models.recipe import Recipe
from engage_cli.runtime.arrays import Floats, Rows

_IMBALANCE = 1.5
"""A class is rare if the largest has at least so many times its samples."""
_NEIGHBOURS = 3


def edited(features: Floats, targets: Rows, common: int) -> Rows:
    """Thin a class of those samples whose neighbours are mostly of other classes.

    Args:
        features: (samples, features).
        targets: Each sample's class.
        common: The class to thin.

    Returns:
        The rows to keep. That is all of them, if none of the class would be left.
    """
    from sklearn.neighbors import NearestNeighbors

    asked = min(_NEIGHBOURS, len(features) - 1)
    _, neighbours = NearestNeighbors(n_neighbors=asked).fit(features).kneighbors()
    is_common = targets == common
    is_among_its_kind = is_common[neighbours].sum(1) > asked / 2
    if not (is_common & is_among_its_kind).any():
        return np.arange(len(features))
    return np.flatnonzero(~is_common | is_among_its_kind)


def _synthesised(samples: Floats, number: int, random: np.random.Generator) -> Floats:
    """Draw from Gaussians on the samples, whose width is by Scott's rule."""
    available, dimensions = samples.shape
    width = np.sqrt(samples.var(0).mean()) * available ** (-1 / (dimensions + 4))
    centres = samples[random.integers(available, size=number)]
    return np.asarray(random.normal(centres, width))


def rebalance(features: Floats, targets: Rows, recipe: Recipe, seed: int) -> tuple[Floats, Rows]:
    """Thin the largest class, and add to those that are much smaller. Balanced data stays.

    Args:
        features: (samples, features).
        targets: Each sample's class.
        recipe: `undersample` says whether to thin, and `synthesise` what share to add.
        seed: Of the new samples.

    Returns:
        The features and classes of the samples that are kept, followed by the new ones.
    """
    random = np.random.default_rng(seed)
    counts = np.bincount(targets)
    rare_classes = np.flatnonzero((counts > 0) & (counts * _IMBALANCE <= counts.max()))
    kept: Rows | slice = slice(None)
    if recipe["undersample"] and len(rare_classes):
        kept = edited(features, targets, int(counts.argmax()))

    all_features = [features[kept]]
    all_targets = [targets[kept]]
    for rare in rare_classes:
        number = round(recipe["synthesise"] * counts[rare])
        all_features.append(_synthesised(features[targets == rare], number, random))
        all_targets.append(np.full(number, rare))
    return np.concatenate(all_features), np.concatenate(all_targets)
