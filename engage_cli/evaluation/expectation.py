"""What a prediction says of the level. A prediction is a line, or one student of a line."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from engage_cli.formats.schema.lines import Guess, PredictionsLine
from engage_cli.formats.schema.values import Probabilities, Scale
from engage_cli.labels.classes import even_scale
from engage_cli.runtime.arrays import Floats

ADJUSTED: Final = "adjusted_probabilities"
"""The field of the probabilities that include how common each class was in training."""


def scale_in(line: PredictionsLine) -> Scale:
    """Read the scale of the model that made a line.

    Args:
        line: A line with probabilities.

    Returns:
        A copy of the line's scale, or else its classes evenly spaced.
    """
    return dict(line.get("scale") or even_scale(list(line["probabilities"])))


def probability_tables(
    predictions: Sequence[Guess], classes: Sequence[str]
) -> tuple[Floats, Floats]:
    """Stack the probabilities of predictions.

    Args:
        predictions: Each has probabilities.
        classes: The order of the columns. A class that a prediction lacks gets 0.

    Returns:
        The plain and the adjusted probabilities, each as (predictions, classes).
    """
    plain = [prediction["probabilities"] for prediction in predictions]
    adjusted = [_adjusted_in(prediction) for prediction in predictions]
    return _stacked(plain, classes), _stacked(adjusted, classes)


def level_in(prediction: Guess, scale: Scale) -> float:
    """Read a prediction's level.

    Args:
        prediction: It has a value or probabilities.
        scale: The level of each of its classes.

    Returns:
        A regression's value, or else the expected level under the adjusted probabilities.
    """
    if "value" in prediction:
        return float(prediction["value"])
    return sum(share * scale[name] for name, share in _adjusted_in(prediction).items())


def deviation_in(prediction: Guess, scale: Scale) -> float:
    """Compute how far the true class is expected to lie from a prediction's level.

    Args:
        prediction: It has probabilities.
        scale: The level of each of its classes.

    Returns:
        The root mean square distance, in the scale's units.
    """
    level = level_in(prediction, scale)
    adjusted = _adjusted_in(prediction)
    variance = sum(share * (scale[name] - level) ** 2 for name, share in adjusted.items())
    return float(np.sqrt(variance))


def _adjusted_in(prediction: Guess) -> Probabilities:
    """The lines of 0.1.0 have only the plain probabilities."""
    return prediction.get(ADJUSTED) or prediction["probabilities"]


def _stacked(predictions: list[Probabilities], classes: Sequence[str]) -> Floats:
    rows = []
    for probabilities in predictions:
        rows.append([probabilities.get(name, 0.0) for name in classes])
    return np.array(rows)
