"""A trained model: one safetensors file, with its description as JSON in the header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from engage_cli.formats.extensions import MODEL, check_extension
from engage_cli.formats.output import refuse_foreign
from engage_cli.formats.schema.model import ModelDescription
from engage_cli.formats.schema.validation import SchemaError, validated
from engage_cli.formats.schema.values import Json
from engage_cli.formats.versions import check_format, format_name
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.files import replacing

_METADATA_KEY = "engage"


def _unchecked_description(path: Path) -> Json | None:
    """Give what is stored as the description, or None if the path is no whole model file."""
    if not path.is_file():
        return None
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        return dict(json.loads(metadata[_METADATA_KEY]))
    except (SafetensorError, OSError, KeyError, ValueError, TypeError):
        return None


def is_model(path: Path) -> bool:
    """Say whether a path is a model file.

    Args:
        path: Any path.

    Returns:
        Whether it is, even if it is newer or its description is malformed.
    """
    return _unchecked_description(path) is not None


def read_description(path: Path) -> ModelDescription:
    """Read and check a model's description, without its weights.

    Args:
        path: The model file.

    Returns:
        The description.

    Raises:
        UsageError: There is no such file.
        EngageError: The file is no model, or is cut short, newer or malformed.
    """
    if not path.exists():
        raise UsageError(f"{path}: no such model file.")
    description = _unchecked_description(path)
    if description is None:
        raise EngageError(
            f"{path} is not a model, or is cut short. Give the file from `engage train` first, "
            "and the video or features after it."
        )
    check_format(description, path, "model")
    try:
        return validated(description, ModelDescription)
    except SchemaError as error:
        raise EngageError(
            f"{path} is damaged: its description is malformed ({error}). Train it again."
        ) from None


def read_model(path: Path) -> tuple[ModelDescription, dict[str, NDArray[Any]]]:
    """Read a whole model file.

    Args:
        path: The model file.

    Returns:
        Its description, and its arrays by name.

    Raises:
        EngageError: As from `read_description`.
    """
    return read_description(path), load_file(path)


def check_model_output(path: Path) -> None:
    """Check, before any training, that a model may be written to a path.

    Args:
        path: The output.

    Raises:
        EngageError: Something other than a model is there.
        UsageError: Its extension promises another format.
    """
    refuse_foreign(path, is_model, "a model")
    check_extension(path, MODEL)


def write_model(
    path: Path, description: ModelDescription, arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write a model file, which appears only once it is whole.

    Args:
        path: The output. A model that is there is replaced.
        description: What the model is, and how it was trained.
        arrays: Its weights by name, each contiguous.

    Raises:
        EngageError: The output is refused by `check_model_output`, or cannot be written.
    """
    check_model_output(path)
    text = json.dumps({"format": format_name("model"), **description}, allow_nan=False)
    with replacing(path) as new:
        new.write_bytes(save(dict(arrays), {_METADATA_KEY: text}))
