"""Whether a property of the files alone predicts the label."""

from collections.abc import Sequence

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.evaluation.metrics import Evaluation, Scorer
from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Rows

_MARGIN = 0.05


def _properties(header: Json) -> dict[str, object]:
    own = header["fingerprint"]
    return {
        "frame rate": round(own["rate"], 1),
        "size": "{}x{}".format(*own["size"]),
        "length": round(header["seconds"], 1),
        "codec": own["codec"],
    }


def shortcuts(
    headers: Sequence[Json], targets: Rows, groups: Rows, folds: list[Fold], seed: int
) -> Json:
    """Score a small decision tree on each property, out of fold."""
    from sklearn.tree import DecisionTreeClassifier

    classes, rows = int(targets.max()) + 1, np.concatenate([fold.test for fold in folds])
    numbers = np.concatenate([np.full(len(fold.test), n) for n, fold in enumerate(folds)])
    table, found = [_properties(header) for header in headers], {}
    for name in table[0]:
        values = np.array([row[name] for row in table])
        if values.dtype.kind == "U":
            values = np.unique(values, return_inverse=True)[1]
        guesses = []
        for fold in folds:
            tree = DecisionTreeClassifier(
                max_leaf_nodes=4 * classes, class_weight="balanced", random_state=seed
            )
            tree.fit(values[fold.train, None], targets[fold.train])
            guesses.append(tree.predict(values[fold.test, None]))
        said = np.eye(classes)[np.concatenate(guesses)]
        score = Evaluation(Scorer(targets[rows], said), numbers, groups[rows], seed).summary()
        score = score["balanced_accuracy"]
        least = score["interval"][0] if score["interval"] else score["pooled"]
        found[name] = {
            "balanced_accuracy": score["pooled"],
            "interval": score["interval"],
            "chance": round(1 / classes, 6),
            "predicts": bool(np.ptp(values) and least > 1 / classes + _MARGIN),
        }
    return found
