"""Features for a command that takes either them or video."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.features import is_features
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions


def are_features(inputs: Sequence[StrPath]) -> bool:
    stored = [path for path in inputs if is_features(Path(path))]
    if stored and len(stored) < len(inputs):
        other = next(path for path in inputs if path not in stored)
        raise UsageError(
            f"{stored[0]} holds features and {other} does not. Give one kind at a time."
        )
    return bool(stored)


def extraction_for(model: Json, name: StrPath) -> tuple[Json, list[str]]:
    """Give the settings and the kinds of store with which a model reads video."""
    settings, kinds = dict(model["settings"]), [k for k in model["inputs"] if k != "video"]
    for kind in kinds:
        if kind == "histogram" or "imported" in settings.get(kind, {}):
            command = kind if kind == "histogram" else "import"
            raise UsageError(
                f"{name} reads what `engage {command}` writes, and no video. Give that."
            )
    if "tubes" in settings:  # The model reads the tokens alone.
        settings["tubes"] = {**settings["tubes"], "full": False}
    if "images" in kinds:
        settings["crops"], kinds = {"of": model["recipe"]["crop"]}, ["crops"]
    return settings, kinds


@contextmanager
def features_of(
    inputs: Sequence[StrPath],
    settings: Json | None,
    kinds: Sequence[str],
    options: RunOptions,
    span: tuple[float, float] | None = None,
) -> Iterator[Sequence[StrPath]]:
    """Give the inputs if they are features, and otherwise extract those for the block."""
    if are_features(inputs):
        yield inputs
        return
    from engage_cli.steps.extract import extract

    with tempfile.TemporaryDirectory(prefix="engage-") as folder:
        extract(inputs, folder, settings or {"preset": "default"}, options, kinds, span=span)
        yield [folder]
