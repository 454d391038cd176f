"""Pictures hold no motion, and a model that reads motion would take that for perfect stillness."""

from collections.abc import Collection

from engage_cli.formats.footage import is_picture
from engage_cli.formats.schema.header import Header
from engage_cli.formats.schema.model import ModelDescription
from engage_cli.formats.schema.settings import Settings
from engage_cli.runtime.weights import weights_of

_OVER_TIME = {"tubes", "pose", "face", "histogram"}
"""The kinds of input of which a model reads how they change."""


def reads_motion(inputs: Collection[str], settings: Settings) -> bool:
    """Say whether a model's answer depends on how things move.

    Args:
        inputs: The kinds of input that it reads.
        settings: Those of its features.

    Returns:
        False if it reads only the looks of single frames.
    """
    if not _OVER_TIME.isdisjoint(inputs):
        return True
    return "scene" in inputs and weights_of(settings["scene"]["model"]).video


def misses_motion(model: ModelDescription, header: Header) -> bool:
    """Say whether a clip is a picture, and the model has learnt from motion.

    Args:
        model: Its description.
        header: Of the clip.

    Returns:
        Whether the model would read the clip as one in which nobody moves.
    """
    if not is_picture(header) or model["training"].get("pictures"):
        return False
    return reads_motion(model["inputs"], model["settings"])


def cannot_judge(model: ModelDescription, header: Header) -> bool:
    """Say whether a clip is a picture, and motion is all that the model reads.

    Args:
        model: Its description.
        header: Of the clip.

    Returns:
        Whether a label would rest on nothing.
    """
    return model["inputs"] == ["tubes"] and misses_motion(model, header)
