"""Agreement between raters beyond chance. A figure that the labels cannot give is NaN."""

from collections.abc import Sequence

import numpy as np

from engage_cli.runtime.arrays import Floats

WEIGHTS = {"quadratic": 2, "linear": 1, "none": 0}
"""The power of the distance between two classes that a disagreement costs."""


def cohen_kappa(matrix: Floats, weights: str, levels: Sequence[float] = ()) -> float:
    """From how often one rater gave each class, in rows, and the other each, in columns.

    `levels` are the classes' places on their scale. Without them, the classes are evenly spaced.
    """
    places = np.array(levels or range(len(matrix)))
    distance = np.abs(np.subtract.outer(places, places))
    cost = (1 - np.eye(len(matrix))) * distance ** WEIGHTS[weights]
    by_chance = (cost * np.outer(matrix.sum(1), matrix.sum(0))).sum()
    return float(1 - (cost * matrix).sum() * matrix.sum() / by_chance) if by_chance else np.nan


def fleiss_kappa(counts: Floats) -> float:
    """From each window's votes for each class. Every window has two or more, and weighs alike."""
    if np.count_nonzero(counts.sum(0)) < 2:
        return np.nan
    raters = counts.sum(1)
    observed = ((counts * (counts - 1)).sum(1) / (raters * (raters - 1))).mean()
    by_chance = ((counts / raters[:, None]).mean(0) ** 2).sum()
    return float((observed - by_chance) / (1 - by_chance))
