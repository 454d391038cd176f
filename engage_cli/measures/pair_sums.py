"""The correlation of every two students' values, over the steps at which both are known."""

from typing import NamedTuple

import numpy as np

from engage_cli.runtime.arrays import Floats


class PairSums(NamedTuple):
    """Entry (a, b) of each is of student a, summed over the steps that a shares with b.

    Those of several windows can be added up.
    """

    steps: Floats
    totals: Floats
    squares: Floats
    products: Floats

    def variances(self) -> Floats:
        """Give each student's variance beside each other student.

        Returns:
            (students, students), with NaN where they share no step.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(self.squares / self.steps - (self.totals / self.steps) ** 2)

    def correlations(self) -> Floats:
        """Give each pair's correlation.

        Returns:
            (students, students). It is not finite where either does not vary.
        """
        variance = self.variances()
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = self.totals / self.steps
            covariance = self.products / self.steps - mean * mean.T
            return np.asarray(covariance / np.sqrt(variance * variance.T))


def pair_sums(values: Floats) -> PairSums:
    """Sum up one window.

    Args:
        values: (students, steps), with NaN for unknown.

    Returns:
        The sums of every pair.
    """
    known = np.isfinite(values).astype(float)
    filled = np.nan_to_num(values)
    return PairSums(known @ known.T, filled @ known.T, filled**2 @ known.T, filled @ filled.T)
