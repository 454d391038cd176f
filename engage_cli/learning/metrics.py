"""Scores from true classes and probabilities. Clips can be weighted, which the bootstrap uses."""

from contextlib import suppress

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats, Rows

_BINS = 10
_RESAMPLES = 1000


def levels_of(classes: list[str]) -> list[float]:
    """Place a scale's classes from 0 to 1: as they are if they are such numbers, else evenly."""
    with suppress(ValueError):
        values = [float(name) for name in classes]
        if values == sorted(set(values)) and values[0] >= 0 and values[-1] <= 1:
            return values
    return np.linspace(0, 1, len(classes)).tolist()  # type: ignore[no-any-return]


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


def matrix_scores(matrix: Floats) -> dict[str, float]:
    """As scikit-learn has them: macro means are over the classes that occur or are predicted."""
    own, true, said = per_class(matrix), matrix.sum(1), matrix.sum(0)
    steps = np.arange(len(matrix))
    penalty = (steps[:, None] - steps) ** 2
    expected = (penalty * np.outer(true, said)).sum() / true.sum()
    return {
        "accuracy": float(matrix.trace() / true.sum()),
        "balanced_accuracy": float(own["recall"][true > 0].mean()),
        **{
            f"macro_{name}": float(own[name][true + said > 0].mean())
            for name in ("precision", "recall", "f1")
        },
        "quadratic_kappa": float(1 - (penalty * matrix).sum() / expected) if expected else np.nan,
    }


class Scorer:
    """Sorts and bins once, so that each resample is a few sums."""

    def __init__(self, truth: Rows, probabilities: Floats) -> None:
        self.truth, self.classes = truth, probabilities.shape[1]
        self.guess, self.confidence = probabilities.argmax(1), probabilities.max(1)
        self._ranks = [np.unique(column, return_inverse=True)[1] for column in probabilities.T]
        self._bins = np.minimum(self.confidence * _BINS, _BINS - 1).astype(int)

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
            for value in (1, self.confidence, self.guess == self.truth)
        )
        return total, said, right

    def scores(self, weights: Floats | None = None) -> dict[str, float]:
        total, said, right = self.reliability(weights)
        areas = [area for c in range(self.classes) if np.isfinite(area := self.auc(c, weights))]
        return {
            **matrix_scores(confusion(self.truth, self.guess, self.classes, weights)),
            "roc_auc": float(np.mean(areas)) if areas else np.nan,
            "calibration_error": float(np.abs(said - right).sum() / total.sum()),
        }

    def resampled(self, groups: Rows, seed: int) -> dict[str, Floats]:
        """Score draws of whole groups. One seed gives the same draws to every model compared."""
        _, member = np.unique(groups, return_inverse=True)
        number, random = member.max() + 1, np.random.default_rng(seed)
        draws = [
            self.scores(np.bincount(random.integers(number, size=number), None, number)[member])
            for _ in range(_RESAMPLES if number > 1 else 0)
        ]
        return {name: np.array([draw[name] for draw in draws]) for name in self.scores()}


def number(value: float) -> float | None:
    """Round for JSON, which has no NaN."""
    return round(float(value), 6) if np.isfinite(value) else None


def summarise(folds: Floats, pooled: float, draws: Floats) -> Json:
    """`std` is the sample deviation over folds, as in the paper; `interval` is 95% of `draws`."""
    known, draws = folds[np.isfinite(folds)], draws[np.isfinite(draws)]
    return {
        "mean": number(known.mean()) if len(known) else None,
        "std": number(known.std(ddof=1)) if len(known) > 1 else 0.0,
        "folds": [number(value) for value in folds],
        "pooled": number(pooled),
        "interval": [number(v) for v in np.quantile(draws, [0.025, 0.975])] if len(draws) else None,
    }


class Evaluation:
    """One model's out-of-fold scores: by fold, pooled and resampled."""

    def __init__(self, truth: Rows, probabilities: Floats, fold: Rows, groups: Rows, seed: int):
        self.scorer = Scorer(truth, probabilities)
        by_fold = [self.scorer.scores(1.0 * (fold == number)) for number in np.unique(fold)]
        self.pooled = self.scorer.scores()
        self.folds = {name: np.array([one[name] for one in by_fold]) for name in self.pooled}
        self.draws = self.scorer.resampled(groups, seed)

    def summary(self) -> Json:
        return {n: summarise(self.folds[n], self.pooled[n], self.draws[n]) for n in self.pooled}

    def minus(self, other: "Evaluation") -> Json:
        """Give paired differences: the same folds and the same draws on both sides."""
        return {
            name: summarise(
                self.folds[name] - other.folds[name],
                self.pooled[name] - other.pooled[name],
                self.draws[name] - other.draws[name],
            )
            for name in self.pooled
        }
