"""What a prediction says of the level. A prediction is a line, or one student of a line."""

from collections.abc import Sequence

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.formats.schema.values import Scale
from engage_cli.labels.classes import even_scale
from engage_cli.runtime.arrays import Floats

ADJUSTED = "adjusted_probabilities"
"""The field of the probabilities that include how common each class was in training."""


def adjusted_in(prediction: Json) -> dict[str, float]:
    """Give the plain probabilities where there are no others, as in the lines of 0.1.0."""
    return dict(prediction.get(ADJUSTED) or prediction["probabilities"])


def scale_in(line: Json) -> Scale:
    return dict(line.get("scale") or even_scale(list(line["probabilities"])))


def probability_tables(
    predictions: Sequence[Json], classes: Sequence[str]
) -> tuple[Floats, Floats]:
    """Give the plain and the adjusted probabilities, each as (predictions, classes)."""

    def table(rows: list[dict[str, float]]) -> Floats:
        return np.array([[row.get(name, 0.0) for name in classes] for row in rows])

    plain = table([prediction["probabilities"] for prediction in predictions])
    return plain, table([adjusted_in(prediction) for prediction in predictions])


def level_in(prediction: Json, scale: Scale) -> float:
    """Give a regression's value, or else the expected level."""
    if "value" in prediction:
        return float(prediction["value"])
    return sum(share * scale[name] for name, share in adjusted_in(prediction).items())


def deviation_in(prediction: Json, scale: Scale) -> float:
    """Give how far the true class is expected to lie from the level."""
    level = level_in(prediction, scale)
    squares = (p * (scale[name] - level) ** 2 for name, p in adjusted_in(prediction).items())
    return float(np.sqrt(sum(squares)))
