"""A trained model: one safetensors file, with its description as JSON in the header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from engage_cli.formats.common import Json, check_format, format_name
from engage_cli.formats.extensions import MODEL, check_extension
from engage_cli.formats.lines import refuse_foreign
from engage_cli.formats.schema.model import ModelDescription
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.files import replacing

_KEY = "engage"


def _description(path: Path) -> Json | None:
    try:
        with safe_open(path, "numpy") as file:
            return dict(json.loads((file.metadata() or {})[_KEY]))
    except (SafetensorError, OSError, KeyError, ValueError, TypeError):
        return None


def is_model(path: Path) -> bool:
    return path.is_file() and _description(path) is not None


def read_description(path: Path) -> ModelDescription:
    if not path.exists():
        raise UsageError(f"{path}: no such model file.")
    description = _description(path) if path.is_file() else None
    if description is None:
        raise EngageError(
            f"{path} is not a model, or is cut short. Give the file from `engage train` first, "
            "and the video or features after it."
        )
    check_format(description, path, "model")
    return description


def read_model(path: Path) -> tuple[ModelDescription, dict[str, NDArray[Any]]]:
    return read_description(path), load_file(path)


def check_model_output(path: Path) -> None:
    refuse_foreign(path, is_model, "a model")
    check_extension(path, MODEL)


def write_model(
    path: Path, description: ModelDescription, arrays: Mapping[str, NDArray[Any]]
) -> None:
    check_model_output(path)
    text = json.dumps({"format": format_name("model"), **description}, allow_nan=False)
    with replacing(path) as new:
        new.write_bytes(save(dict(arrays), {_KEY: text}))
