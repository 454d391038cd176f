"""Agreement between raters beyond chance. A figure that the labels cannot give is NaN."""

from collections.abc import Sequence

import numpy as np

from engage_cli.runtime.arrays import Floats

WEIGHTS = {"quadratic": 2, "linear": 1, "none": 0}
"""The power of the distance between two classes that a disagreement costs."""


def cohen_kappa(matrix: Floats, weights: str, levels: Sequence[float] = ()) -> float:
    """Compute Cohen's weighted kappa of two raters.

    Args:
        matrix: (classes, classes). How often one rater gave the row's class, and the other the
            column's.
        weights: A key of `WEIGHTS`.
        levels: Each class's place on its scale. Without them, the classes are evenly spaced.

    Returns:
        1 for full agreement and 0 for chance. NaN if chance would give no disagreement.
    """
    places = np.array(levels or range(len(matrix)))
    distance = np.abs(np.subtract.outer(places, places))
    off_diagonal = 1 - np.eye(len(matrix))
    cost = off_diagonal * distance ** WEIGHTS[weights]
    chance_cost = (cost * np.outer(matrix.sum(1), matrix.sum(0))).sum()
    if not chance_cost:
        return np.nan
    observed_cost = (cost * matrix).sum() * matrix.sum()
    return float(1 - observed_cost / chance_cost)


def fleiss_kappa(counts: Floats) -> float:
    """Compute Fleiss' kappa of any number of raters. Every window weighs alike.

    Args:
        counts: (windows, classes). The votes for each class; two or more in every window.

    Returns:
        1 for full agreement and 0 for chance. NaN if fewer than two classes have a vote.
    """
    if np.count_nonzero(counts.sum(0)) < 2:
        return np.nan
    raters = counts.sum(1)
    agreeing_pairs = (counts * (counts - 1)).sum(1)
    observed = (agreeing_pairs / (raters * (raters - 1))).mean()
    class_shares = (counts / raters[:, None]).mean(0)
    by_chance = (class_shares**2).sum()
    return float((observed - by_chance) / (1 - by_chance))
