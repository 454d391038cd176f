"""Scores from true classes and probabilities. Clips can be weighted, which the bootstrap uses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from engage_cli.evaluation import intervals
from engage_cli.evaluation.agreement import cohen_kappa
from engage_cli.runtime.arrays import Floats, Rows

_CONFIDENCE_BINS = 10
_LEAST_DIVISOR = 1e-12
"""Makes a ratio of nothing 0."""
_DECIMALS = 6
_HIGHEST_SCORE = 1.0


class MetricSummary(TypedDict):
    """One metric over the folds, as it is written to JSON. None is unknown."""

    mean: float | None
    std: float | None
    """The sample deviation over folds, as in the paper."""
    folds: list[float | None]
    pooled: float | None
    """On the test clips of all folds together."""
    interval: list[float | None] | None
    """The two ends of the 95% interval about `pooled`."""


class MetricSummaries(TypedDict):
    """Every metric of one model, or every difference between two."""

    accuracy: MetricSummary
    balanced_accuracy: MetricSummary
    macro_precision: MetricSummary
    macro_recall: MetricSummary
    macro_f1: MetricSummary
    quadratic_kappa: MetricSummary
    roc_auc: MetricSummary
    calibration_error: MetricSummary


class RocCurve(NamedTuple):
    """Both rates run from 0 to 1, as the threshold falls."""

    false_positive_rate: Floats
    true_positive_rate: Floats


class Reliability(NamedTuple):
    """Sums over the clips in each bin of confidence."""

    weight: Floats
    confidence: Floats
    right: Floats
    """The weight of the clips whose likeliest class is the true one."""


def class_shares(targets: Rows, classes: int) -> Floats:
    """Count how common each class is.

    Args:
        targets: Each clip's class number.
        classes: How many classes there are.

    Returns:
        (classes,), summing to 1.
    """
    return np.asarray(np.bincount(targets, minlength=classes) / len(targets))


def confusion(truth: Rows, guess: Rows, classes: int, weights: Floats | None = None) -> Floats:
    """Count the clips by their true and their predicted class.

    Args:
        truth: Each clip's true class number.
        guess: Each clip's predicted class number.
        classes: How many classes there are.
        weights: How much each clip counts. By default, once.

    Returns:
        (classes, classes). Rows are true classes.
    """
    return np.bincount(truth * classes + guess, weights, classes**2).reshape(classes, classes)


def per_class(matrix: Floats) -> dict[str, Floats]:
    """Score each class, by the paper's equations 16 to 18. A ratio of nothing is 0.

    Args:
        matrix: A `confusion` matrix.

    Returns:
        "precision", "recall", "f1" and "support", each as (classes,).
    """
    right = matrix.diagonal()
    actual = matrix.sum(1)
    predicted = matrix.sum(0)
    return {
        "precision": right / np.maximum(predicted, _LEAST_DIVISOR),
        "recall": right / np.maximum(actual, _LEAST_DIVISOR),
        "f1": 2 * right / np.maximum(actual + predicted, _LEAST_DIVISOR),
        "support": actual,
    }


def matrix_scores(matrix: Floats, levels: Sequence[float] = ()) -> dict[str, float]:
    """Compute the metrics that need no probabilities.

    As in scikit-learn, macro means are over the classes that occur or are predicted.

    Args:
        matrix: A `confusion` matrix.
        levels: Each class's place on its scale, for the kappa. By default, evenly spaced.

    Returns:
        Each metric of `MetricSummaries` by name, but for "roc_auc" and "calibration_error".
    """
    by_class = per_class(matrix)
    actual = matrix.sum(1)
    occurs = actual > 0
    occurs_or_is_predicted = actual + matrix.sum(0) > 0
    return {
        "accuracy": float(matrix.trace() / actual.sum()),
        "balanced_accuracy": float(by_class["recall"][occurs].mean()),
        "macro_precision": float(by_class["precision"][occurs_or_is_predicted].mean()),
        "macro_recall": float(by_class["recall"][occurs_or_is_predicted].mean()),
        "macro_f1": float(by_class["f1"][occurs_or_is_predicted].mean()),
        "quadratic_kappa": cohen_kappa(matrix, "quadratic", levels),
    }


class Scorer:
    """Scores one model's predictions. It sorts and bins once, so that a resample is a few sums.

    Args:
        truth: Each clip's true class number.
        probabilities: (clips, classes), with every class weighing alike.
        adjusted: The same with each class as common as it was in training. The truth does not
            weigh classes alike, so calibration is judged by these, if they are given.
        levels: Each class's place on its scale, if the classes have an order.
    """

    def __init__(
        self,
        truth: Rows,
        probabilities: Floats,
        adjusted: Floats | None = None,
        levels: Sequence[float] = (),
    ) -> None:
        if adjusted is None:
            adjusted = probabilities
        self.truth = truth
        self.classes = probabilities.shape[1]
        self.guess = probabilities.argmax(1)
        self._levels = levels
        self._confidence = adjusted.max(1)
        self._likeliest_is_true = adjusted.argmax(1) == truth
        self._ranks = [np.unique(column, return_inverse=True)[1] for column in probabilities.T]
        last_bin = _CONFIDENCE_BINS - 1
        self._bins = np.minimum(self._confidence * _CONFIDENCE_BINS, last_bin).astype(int)

    def roc(self, target: int, weights: Floats | None = None) -> RocCurve | None:
        """Trace the ROC curve of one class against the rest.

        Args:
            target: The class number.
            weights: How much each clip counts. By default, once.

        Returns:
            The curve, or None if no clip, or every clip, is of that class.
        """
        if weights is None:
            weights = np.ones(len(self.truth))
        is_target = self.truth == target
        negatives = np.bincount(self._ranks[target], np.where(is_target, 0, weights))
        positives = np.bincount(self._ranks[target], np.where(is_target, weights, 0))
        if not negatives.sum() or not positives.sum():
            return None
        return RocCurve(_share_from_the_top(negatives), _share_from_the_top(positives))

    def auc(self, target: int, weights: Floats | None = None) -> float:
        """Compute the area under the ROC curve of one class against the rest.

        Args:
            target: The class number.
            weights: How much each clip counts. By default, once.

        Returns:
            The area, or NaN if there is no curve.
        """
        curve = self.roc(target, weights)
        if curve is None:
            return np.nan
        return float(np.trapezoid(curve.true_positive_rate, curve.false_positive_rate))

    def reliability(self, weights: Floats | None = None) -> Reliability:
        """Set the model's confidence beside how often it is right.

        Args:
            weights: How much each clip counts. By default, once.

        Returns:
            The sums in each of ten equal bins of confidence.
        """
        if weights is None:
            weights = np.ones(len(self.truth))
        right = np.where(self._likeliest_is_true, weights, 0)
        return Reliability(
            weight=np.bincount(self._bins, weights, _CONFIDENCE_BINS),
            confidence=np.bincount(self._bins, weights * self._confidence, _CONFIDENCE_BINS),
            right=np.bincount(self._bins, right, _CONFIDENCE_BINS),
        )

    def scores(self, weights: Floats | None = None) -> dict[str, float]:
        """Compute every metric.

        Args:
            weights: How much each clip counts. By default, once.

        Returns:
            Each metric of `MetricSummaries` by name. One that these clips cannot give is NaN.
        """
        matrix = confusion(self.truth, self.guess, self.classes, weights)
        areas = [self.auc(target, weights) for target in range(self.classes)]
        known_areas = [area for area in areas if np.isfinite(area)]
        bins = self.reliability(weights)
        miscalibration = np.abs(bins.confidence - bins.right).sum()
        return {
            **matrix_scores(matrix, self._levels),
            "roc_auc": float(np.mean(known_areas)) if known_areas else np.nan,
            "calibration_error": float(miscalibration / bins.weight.sum()),
        }

    def resampled(self, groups: Rows, seed: int) -> dict[str, Floats]:
        """Score draws of whole groups.

        Args:
            groups: Each clip's group.
            seed: One seed gives the same draws to every model that is compared.

        Returns:
            For each metric, its score in each draw.
        """
        draws = [self.scores(weights) for weights in intervals.resamples(groups, seed)]
        return {metric: _scores_of(metric, draws) for metric in self.scores()}


def _share_from_the_top(weight_by_rank: Floats) -> Floats:
    """Give the share of the weight above each threshold, the highest threshold first."""
    return np.asarray(np.r_[0, weight_by_rank[::-1].cumsum()] / weight_by_rank.sum())


def _scores_of(metric: str, scores: list[dict[str, float]]) -> Floats:
    return np.array([by_metric[metric] for by_metric in scores])


def json_number(value: float) -> float | None:
    """Prepare a figure for JSON, which has no NaN.

    Args:
        value: Any figure.

    Returns:
        It rounded to six decimals, or None if it is not finite.
    """
    return round(float(value), _DECIMALS) if np.isfinite(value) else None


def summarise(folds: Floats, pooled: float, interval: Floats | None = None) -> MetricSummary:
    """Summarise one metric.

    Args:
        folds: Its score in each fold. NaN stays out of the mean and the deviation.
        pooled: Its score on all test clips together.
        interval: The two ends of the interval about `pooled`. None or empty if there is none.

    Returns:
        The rounded figures.
    """
    known = folds[np.isfinite(folds)]
    ends = [] if interval is None else [json_number(end) for end in interval]
    return MetricSummary(
        mean=json_number(known.mean()) if len(known) else None,
        std=json_number(known.std(ddof=1)) if len(known) > 1 else 0.0,
        folds=[json_number(score) for score in folds],
        pooled=json_number(pooled),
        interval=ends or None,
    )


class Evaluation:
    """One model's out-of-fold scores. `pooled`, `folds` and `draws` hold them by metric.

    Args:
        scorer: The predictions for the test clips of all folds.
        fold: Each clip's fold number.
        groups: Each clip's group, for the intervals.
        seed: Seeds the resampling.
    """

    def __init__(self, scorer: Scorer, fold: Rows, groups: Rows, seed: int) -> None:
        self.scorer = scorer
        self.pooled = scorer.scores()
        by_fold = [scorer.scores((fold == tested).astype(float)) for tested in np.unique(fold)]
        self.folds = {metric: _scores_of(metric, by_fold) for metric in self.pooled}
        self.draws = scorer.resampled(groups, seed)
        self._widening = intervals.widening(groups)
        if not np.ptp(scorer.guess):
            # Always saying one class is exactly at chance. Only a draw that lacks a class differs.
            self.draws["balanced_accuracy"][:] = self.pooled["balanced_accuracy"]

    def summary(self) -> MetricSummaries:
        """Summarise every metric.

        Returns:
            The scores by fold and pooled, with their intervals.
        """

        def summary_of(metric: str) -> MetricSummary:
            pooled = self.pooled[metric]
            bounds = _lowest_score(metric), _HIGHEST_SCORE
            interval = intervals.interval(pooled, self.draws[metric], self._widening, bounds)
            return summarise(self.folds[metric], pooled, interval)

        return _for_every_metric(summary_of)

    def minus(self, other: "Evaluation") -> MetricSummaries:
        """Summarise the paired differences from another model.

        Args:
            other: An evaluation with the same clips, folds, groups and seed.

        Returns:
            For every metric, this model's score less the other's.
        """

        def difference_in(metric: str) -> MetricSummary:
            pooled = self.pooled[metric] - other.pooled[metric]
            draws = self.draws[metric] - other.draws[metric]
            widest = _HIGHEST_SCORE - _lowest_score(metric)
            interval = intervals.interval(pooled, draws, self._widening, (-widest, widest))
            return summarise(self.folds[metric] - other.folds[metric], pooled, interval)

        return _for_every_metric(difference_in)


def _lowest_score(metric: str) -> float:
    return -1.0 if metric == "quadratic_kappa" else 0.0


def _for_every_metric(summary_of: Callable[[str], MetricSummary]) -> MetricSummaries:
    return MetricSummaries(
        accuracy=summary_of("accuracy"),
        balanced_accuracy=summary_of("balanced_accuracy"),
        macro_precision=summary_of("macro_precision"),
        macro_recall=summary_of("macro_recall"),
        macro_f1=summary_of("macro_f1"),
        quadratic_kappa=summary_of("quadratic_kappa"),
        roc_auc=summary_of("roc_auc"),
        calibration_error=summary_of("calibration_error"),
    )
