"""Intervals from resampling whole groups, which keep their level with few groups too."""

from collections.abc import Iterator

import numpy as np

from engage_cli.runtime.arrays import Floats, Rows

_RESAMPLES = 1000
_TAIL = 0.025
"""The probability on each side of a 95% interval."""
_FEWEST_GROUPS = 2.0
"""Student's t needs a degree of freedom, even where one group holds nearly every clip."""


def resamples(groups: Rows, seed: int) -> Iterator[Floats]:
    """Draw whole groups with replacement, again and again.

    Args:
        groups: Each clip's group.
        seed: Seeds the draws.

    Yields:
        (clips,). How often each clip is in a draw. A single group allows no draws.
    """
    _, group_of_clip = np.unique(groups, return_inverse=True)
    group_count = group_of_clip.max() + 1
    if group_count < 2:
        return
    random = np.random.default_rng(seed)
    for _ in range(_RESAMPLES):
        drawn = random.integers(group_count, size=group_count)
        yield np.bincount(drawn, minlength=group_count)[group_of_clip]


def widening(groups: Rows) -> float:
    """Compute by how much the spread of resamples falls short of a 95% interval.

    Resampling n groups finds only (n - 1) / n of the variance, and that estimate is itself
    uncertain, as Student's t allows for. Groups of unequal size count as fewer (Kish).

    Args:
        groups: Each clip's group.

    Returns:
        A factor over 1, which nears 1 with many groups.
    """
    from scipy.special import ndtri, stdtrit

    _, sizes = np.unique(groups, return_counts=True)
    effective_groups = max(_FEWEST_GROUPS, sizes.sum() ** 2 / (sizes**2).sum())
    t_over_normal = stdtrit(effective_groups - 1, 1 - _TAIL) / ndtri(1 - _TAIL)
    return float(t_over_normal * np.sqrt(effective_groups / (effective_groups - 1)))


def interval(pooled: float, draws: Floats, factor: float, bounds: tuple[float, float]) -> Floats:
    """Compute the 95% interval about a score.

    Both arms are as long as the longer one, since a few groups cannot show which way scores skew.

    Args:
        pooled: The score on all clips.
        draws: The score on each resample. NaN is passed over.
        factor: The `widening` of the groups.
        bounds: The lowest and the highest that the score can be.

    Returns:
        The two ends, or an empty array if the draws cannot give them.
    """
    draws = draws[np.isfinite(draws)]
    if not len(draws) or not np.isfinite(pooled):
        return np.empty(0)
    arm = factor * np.abs(np.quantile(draws, [_TAIL, 1 - _TAIL]) - pooled).max()
    return np.asarray(np.clip([pooled - arm, pooled + arm], *bounds))
