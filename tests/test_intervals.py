"""Intervals from few groups keep their level, and the majority class is at chance. Synthetic."""

from pathlib import Path

import numpy as np
import pytest
from fakes import write_features
from test_cv import results

from engage_cli.evaluation import intervals
from engage_cli.evaluation.folds import stratified_folds
from engage_cli.evaluation.metrics import Evaluation, Scorer

STUDIES = 200


def balanced_accuracy_interval(truth, said, groups):
    """As `Evaluation` gives it, but for one metric and all draws at once."""
    of_class = np.eye(truth.max() + 1)[truth]

    def balanced_accuracy(weights):
        total = weights @ of_class
        recalls = weights @ (of_class * (said == truth)[:, None]) / np.maximum(total, 1)
        return recalls.sum(-1) / (total > 0).sum(-1)

    pooled = balanced_accuracy(np.ones(len(truth)))
    draws = balanced_accuracy(np.array(list(intervals.resamples(groups, 0))))
    return intervals.interval(pooled, draws, intervals.widening(groups), (0, 1))


def rooms_of_varied_difficulty(random, rooms, even):
    """Give a study of a model whose accuracy over all rooms is 0.7."""
    sizes = 30 if even else np.ceil(random.lognormal(3, 1, rooms)).astype(int)
    groups = np.repeat(np.arange(rooms), sizes)
    truth = random.integers(3, size=len(groups))
    right = random.random(len(groups)) < random.beta(7, 3, rooms)[groups]
    return truth, np.where(right, truth, (truth + 1) % 3), groups


def meaningless_study(random, rooms, classes, by_recording):
    """Cross-validate the nearest class mean, on features that tell only the room."""
    groups, truth = np.repeat(np.arange(rooms), 20), np.zeros(1)
    while len(set(truth)) < classes:
        truth = random.integers(classes, size=len(groups))
        truth = truth[groups] if by_recording else truth
    features = random.normal(size=(rooms, 8))[groups] + random.normal(0, 0.5, (len(groups), 8))
    said = np.zeros_like(truth)
    for train, test, _ in stratified_folds(truth, groups, 5, 0):
        known = np.unique(truth[train])
        means = np.array([features[train][truth[train] == name].mean(0) for name in known])
        said[test] = known[((features[test, None] - means) ** 2).sum(2).argmin(1)]
    return truth, said, groups


def test_the_short_cut_of_these_tests_gives_the_reported_interval():
    truth, said, groups = rooms_of_varied_difficulty(np.random.default_rng(0), 6, even=False)
    summary = Evaluation(Scorer(truth, np.eye(3)[said]), groups, groups, 0).summary()
    wanted = balanced_accuracy_interval(truth, said, groups)
    assert summary["balanced_accuracy"]["interval"] == pytest.approx(wanted, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("rooms", "even"), [(5, True), (8, False)])
def test_intervals_of_few_groups_hold_the_true_score(rooms, even):
    random = np.random.default_rng(0)
    studies = (rooms_of_varied_difficulty(random, rooms, even) for _ in range(STUDIES))
    low, high = np.transpose([balanced_accuracy_interval(*study) for study in studies])
    assert 0.92 <= np.mean((low <= 0.7) & (high >= 0.7)) < 1


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "by_recording"), [(2, True), (3, False)])
def test_meaningless_labels_seldom_pass_the_tutorials_rule(classes, by_recording):
    random = np.random.default_rng(0)
    sizes = random.integers(5, 11, STUDIES)
    studies = (meaningless_study(random, rooms, classes, by_recording) for rooms in sizes)
    lower_ends = np.array([balanced_accuracy_interval(*study)[0] for study in studies])
    assert np.mean(lower_ends > 1 / classes) <= 0.05


def test_the_majority_class_is_at_chance_when_folds_are_pooled(engage):
    """Each recording has one class, so the class that a fold tests is rarest in its training."""
    random = np.random.default_rng(0)
    names = [f"{room % 4}/room{room}-{n}" for room in range(8) for n in range(3)]
    clips = {name: (random.normal(size=(1, 2, 2)), random.normal(size=4)) for name in names}
    features = write_features(Path("features"), clips)
    engage("cv", features, "--group", r"room(\d)", "--arch", "logistic", "-o", "cv")
    majority = results()[0]["baselines"]["majority"]
    pooled = [majority[m]["pooled"] for m in ("balanced_accuracy", "roc_auc", "quadratic_kappa")]
    assert pooled == [0.25, 0.5, 0]
    assert majority["balanced_accuracy"]["interval"] == [0.25, 0.25]
