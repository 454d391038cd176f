"""Scores from true classes and probabilities. Clips can be weighted, which the bootstrap uses."""

from collections.abc import Sequence

import numpy as np

from engage_cli.evaluation import intervals
from engage_cli.evaluation.agreement import cohen_kappa
from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats, Rows

_BINS = 10


def class_shares(targets: Rows, classes: int) -> Floats:
    return np.asarray(np.bincount(targets, minlength=classes) / len(targets))


def confusion(truth: Rows, guess: Rows, classes: int, weights: Floats | None = None) -> Floats:
    """Rows are true classes."""
    return np.bincount(truth * classes + guess, weights, classes**2).reshape(classes, classes)


def per_class(matrix: Floats) -> dict[str, Floats]:
    """Equations 16 to 18. A ratio of nothing is 0."""
    right, true, said = matrix.diagonal(), matrix.sum(1), matrix.sum(0)
    return {
        "precision": right / np.maximum(said, 1e-12),
        "recall": right / np.maximum(true, 1e-12),
        "f1": 2 * right / np.maximum(true + said, 1e-12),
        "support": true,
    }


def matrix_scores(matrix: Floats, levels: Sequence[float] = ()) -> dict[str, float]:
    """As scikit-learn has them: macro means are over the classes that occur or are predicted."""
    own, true, said = per_class(matrix), matrix.sum(1), matrix.sum(0)
    return {
        "accuracy": float(matrix.trace() / true.sum()),
        "balanced_accuracy": float(own["recall"][true > 0].mean()),
        **{
            f"macro_{name}": float(own[name][true + said > 0].mean())
            for name in ("precision", "recall", "f1")
        },
        "quadratic_kappa": cohen_kappa(matrix, "quadratic", levels),
    }


class Scorer:
    """Sorts and bins once, so that each resample is a few sums.

    `probabilities` weigh every class alike, and the truth does not. So calibration is that of the
    `adjusted` ones, where there are any. `levels` are the classes' places, if they have an order.
    """

    def __init__(
        self,
        truth: Rows,
        probabilities: Floats,
        adjusted: Floats | None = None,
        levels: Sequence[float] = (),
    ) -> None:
        adjusted = probabilities if adjusted is None else adjusted
        self.truth = truth
        self.classes = probabilities.shape[1]
        self.guess = probabilities.argmax(1)
        self._levels = levels
        self._confidence = adjusted.max(1)
        self._likeliest_is_true = adjusted.argmax(1) == truth
        self._ranks = [np.unique(column, return_inverse=True)[1] for column in probabilities.T]
        self._bins = np.minimum(self._confidence * _BINS, _BINS - 1).astype(int)

    def roc(self, target: int, weights: Floats | None = None) -> tuple[Floats, Floats] | None:
        """Give the false and true positive rates of one class against the rest."""
        weights = np.ones(len(self.truth)) if weights is None else weights
        is_target = self.truth == target
        sums = [
            np.bincount(self._ranks[target], weights * side) for side in (~is_target, is_target)
        ]
        if not all(side.sum() for side in sums):
            return None
        false, true = (np.r_[0, side[::-1].cumsum()] / side.sum() for side in sums)
        return false, true

    def auc(self, target: int, weights: Floats | None = None) -> float:
        curve = self.roc(target, weights)
        return float(np.trapezoid(curve[1], curve[0])) if curve else np.nan

    def reliability(self, weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Give each confidence bin's weight, summed confidence and weight of right answers."""
        weights = np.ones(len(self.truth)) if weights is None else weights
        total, said, right = (
            np.bincount(self._bins, weights * value, _BINS)
            for value in (1, self._confidence, self._likeliest_is_true)
        )
        return total, said, right

    def scores(self, weights: Floats | None = None) -> dict[str, float]:
        total, said, right = self.reliability(weights)
        areas = [area for c in range(self.classes) if np.isfinite(area := self.auc(c, weights))]
        return {
            **matrix_scores(confusion(self.truth, self.guess, self.classes, weights), self._levels),
            "roc_auc": float(np.mean(areas)) if areas else np.nan,
            "calibration_error": float(np.abs(said - right).sum() / total.sum()),
        }

    def resampled(self, groups: Rows, seed: int) -> dict[str, Floats]:
        """Score draws of whole groups. One seed gives the same draws to every model compared."""
        draws = [self.scores(weights) for weights in intervals.resamples(groups, seed)]
        return {name: np.array([draw[name] for draw in draws]) for name in self.scores()}


def number(value: float) -> float | None:
    """Round for JSON, which has no NaN."""
    return round(float(value), 6) if np.isfinite(value) else None


def summarise(folds: Floats, pooled: float, interval: Floats | None = None) -> Json:
    """`std` is the sample deviation over folds, as in the paper."""
    known = folds[np.isfinite(folds)]
    ends = [] if interval is None else [number(end) for end in interval]
    return {
        "mean": number(known.mean()) if len(known) else None,
        "std": number(known.std(ddof=1)) if len(known) > 1 else 0.0,
        "folds": [number(value) for value in folds],
        "pooled": number(pooled),
        "interval": ends or None,
    }


def _lowest(metric: str) -> float:
    """The highest is 1 for every metric."""
    return -1.0 if metric == "quadratic_kappa" else 0.0


class Evaluation:
    """One model's out-of-fold scores: by fold, pooled and resampled."""

    def __init__(self, scorer: Scorer, fold: Rows, groups: Rows, seed: int) -> None:
        self.scorer = scorer
        by_fold = [scorer.scores(1.0 * (fold == number)) for number in np.unique(fold)]
        self.pooled = scorer.scores()
        self.folds = {name: np.array([one[name] for one in by_fold]) for name in self.pooled}
        self.draws = scorer.resampled(groups, seed)
        self._widening = intervals.widening(groups)
        if not np.ptp(scorer.guess):
            # Always saying one class is exactly at chance. Only a draw that lacks a class differs.
            self.draws["balanced_accuracy"][:] = self.pooled["balanced_accuracy"]

    def summary(self) -> Json:
        found = {}
        for name, pooled in self.pooled.items():
            bounds = _lowest(name), 1.0
            interval = intervals.interval(pooled, self.draws[name], self._widening, bounds)
            found[name] = summarise(self.folds[name], pooled, interval)
        return found

    def minus(self, other: "Evaluation") -> Json:
        """Give paired differences: the same folds and the same draws on both sides."""
        found = {}
        for name in self.pooled:
            pooled = self.pooled[name] - other.pooled[name]
            draws = self.draws[name] - other.draws[name]
            most = 1 - _lowest(name)
            interval = intervals.interval(pooled, draws, self._widening, (-most, most))
            found[name] = summarise(self.folds[name] - other.folds[name], pooled, interval)
        return found
