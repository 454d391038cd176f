"""Simulate labelling, to see how many labels the uncertainty order saves against a random one.

    python benchmarks/active.py FEATURES LABELS --group COLUMN [--sample 20] [--most 100]

A third of the groups is held out in turn. A simulated rater answers from the table, in the order
of `engage label`. The order's own linear model is scored on the held-out clips as labels come in.
The docs' figures are of the folders that accuracy.sh writes: the behaviours with --group subject
--sample 15 --most 40 --step 5 --seeds 20, and the gallery with --group pair.
"""

import argparse
from pathlib import Path

import numpy as np

from engage_cli.formats.features import Features
from engage_cli.formats.labels import LabelSource
from engage_cli.learning.examples import make_examples
from engage_cli.learning.labelling_order import Order, stacked
from engage_cli.learning.study import Design, Study
from engage_cli.runtime.reporter import Reporter


def offered(order, truth, most):
    """As on the page, each window is chosen before the one on show has its label."""
    keys = []
    while len(keys) < most and (chosen := order.next(set(keys), {k: truth[k] for k in keys[:-1]})):
        keys.append(chosen[0])
    return keys


def score(model, truth, known, test):
    labels = {key: truth[key] for key in known}
    said = np.unique(list(labels.values()))[model.logits(labels, test).argmax(1)]
    wanted = np.array([truth[key] for key in test])
    return np.mean([(said[wanted == name] == name).mean() for name in set(wanted)])


def simulate(study, summaries, sample, budgets, seed):
    """Give the balanced accuracy by order and budget, as a mean over the folds."""
    truth, headers, curves = study.labels.by_clip, study.labels.headers, []
    model = Order(headers, 0, seed, stacked(summaries))
    for fold in study.folds(seed):
        pool = {study.clips[row]: study.headers[row] for row in fold.train}
        test = [study.clips[row] for row in fold.test]
        orders = [
            offered(Order(pool, sample, seed, blocks), truth, budgets[-1])
            for blocks in (None, stacked([summaries[row] for row in fold.train]))
        ]
        curves.append([[score(model, truth, keys[:n], test) for n in budgets] for keys in orders])
    return np.mean(curves, 0)


def labels_to_reach(curve, budgets, goal):
    """Where the curve first reaches the goal, between the budgets around it."""
    at = int(np.argmax(curve >= goal))
    if curve[at] < goal:
        return np.inf
    return np.interp(goal, curve[at - 1 : at + 1], budgets[at - 1 : at + 1]) if at else budgets[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("features", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--group", required=True)
    for name, default in (("sample", 20), ("most", 100), ("step", 10), ("seeds", 10)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    features = Features([given.features], Reporter())
    design = Design(LabelSource([given.labels]), given.group, folds=3)
    study = Study(features.headers, design, Reporter())
    summaries = [example.summary for example in make_examples(features, study.headers)]
    budgets = list(range(given.sample, given.most + 1, given.step))
    runs = np.array(
        [simulate(study, summaries, given.sample, budgets, seed) for seed in range(given.seeds)]
    )
    random, uncertain = runs.mean(0)
    gain = runs[:, 1] - runs[:, 0]
    errors = gain.std(0, ddof=1) / np.sqrt(len(runs))
    print("labels  random  uncertain  gain ± standard error  labels to match random")
    for n, a, b, error in zip(budgets, random, uncertain, errors, strict=True):
        needed = labels_to_reach(uncertain, budgets, a)
        print(f"{n:6}  {a:6.3f}  {b:9.3f}  {b - a:+.3f} ± {error:.3f}  {needed:13.0f}")
    overall = gain[:, 1:].mean(1)
    print(f"mean gain {overall.mean():+.3f} ± {overall.std(ddof=1) / np.sqrt(len(runs)):.3f}")


if __name__ == "__main__":
    main()
