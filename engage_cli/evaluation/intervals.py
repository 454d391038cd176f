"""Intervals from resampling whole groups, which keep their level with few groups too."""

from collections.abc import Iterator

import numpy as np

from engage_cli.runtime.arrays import Floats, Rows

_RESAMPLES = 1000
_TAIL = 0.025


def resamples(groups: Rows, seed: int) -> Iterator[Floats]:
    """Yield how often each clip is in a draw of whole groups. One group allows no draws."""
    _, member = np.unique(groups, return_inverse=True)
    number = member.max() + 1
    random = np.random.default_rng(seed)
    for _ in range(_RESAMPLES if number > 1 else 0):
        yield np.bincount(random.integers(number, size=number), minlength=number)[member]


def widening(groups: Rows) -> float:
    """Give the factor by which the spread of resamples falls short of a 95% interval.

    Resampling n groups finds only (n - 1) / n of the variance, and that estimate is itself
    uncertain, as Student's t allows for. Groups of unequal size count as fewer (Kish).
    """
    from scipy.special import ndtri, stdtrit

    sizes = np.unique(groups, return_counts=True)[1]
    effective = max(2.0, sizes.sum() ** 2 / (sizes**2).sum())
    t_over_normal = stdtrit(effective - 1, 1 - _TAIL) / ndtri(1 - _TAIL)
    return float(t_over_normal * np.sqrt(effective / (effective - 1)))


def interval(pooled: float, draws: Floats, factor: float, bounds: tuple[float, float]) -> Floats:
    """Give the 95% interval about `pooled`, or nothing if the draws cannot give one.

    Both arms are as long as the longer one, since a few groups cannot show which way scores skew.
    """
    draws = draws[np.isfinite(draws)]
    if not len(draws) or not np.isfinite(pooled):
        return np.empty(0)
    arm = factor * np.abs(np.quantile(draws, [_TAIL, 1 - _TAIL]) - pooled).max()
    return np.asarray(np.clip([pooled - arm, pooled + arm], *bounds))
