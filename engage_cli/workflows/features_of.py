"""Features for a command that takes either them or video."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from engage_cli.formats.features import is_features
from engage_cli.formats.migrations import upgrade_settings
from engage_cli.formats.schema.model import ModelDescription
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import Paths, StrPath, as_paths
from engage_cli.steps.options import RunOptions


def are_features(inputs: Paths) -> bool:
    """Tell features from video.

    Args:
        inputs: One or more paths.

    Returns:
        True if all hold features, and False if none does.

    Raises:
        UsageError: Some do and some do not.
    """
    paths = as_paths(inputs)
    stored = [path for path in paths if is_features(path)]
    others = [path for path in paths if path not in stored]
    if stored and others:
        raise UsageError(
            f"{stored[0]} holds features and {others[0]} does not. Give one kind at a time."
        )
    return bool(stored)


def extraction_for(model: ModelDescription, name: StrPath) -> tuple[GivenSettings, list[str]]:
    """Say what must be extracted from video for a model to read it.

    Args:
        model: The model's description.
        name: Its file, for messages.

    Returns:
        The settings for `extract`, and the kinds of store.

    Raises:
        UsageError: The model reads histograms or imports, which `extract` does not make.
    """
    settings = upgrade_settings(model["settings"])
    kinds = [kind for kind in model["inputs"] if kind != "video"]
    for kind in kinds:
        if kind == "histogram":
            raise _reads_no_video(name, "histogram")
        if "imported" in settings.get(kind, {}):
            raise _reads_no_video(name, "import")
    if "tubes" in settings:  # The model reads the tokens alone.
        settings["tubes"] = {**settings["tubes"], "full": False}
    if "images" in kinds:
        settings["crops"] = {"of": model["recipe"]["crop"]}
        kinds = ["crops"]
    return settings, kinds


def _reads_no_video(name: StrPath, command: str) -> UsageError:
    return UsageError(f"{name} reads what `engage {command}` writes, and no video. Give that.")


@contextmanager
def features_of(
    inputs: Paths,
    settings: GivenSettings | None,
    kinds: Sequence[str],
    options: RunOptions,
    span: tuple[float, float] | None = None,
) -> Iterator[Sequence[StrPath]]:
    """Provide features for the length of a `with` block, extracting them if need be.

    Args:
        inputs: One or more paths, either all of features or all of video.
        settings: For video, what differs from the default preset.
        kinds: For video, the kinds of store to extract.
        options: How the extraction runs.
        span: For video, only the windows that overlap this start and end, in seconds.

    Yields:
        The inputs if they are features, and otherwise a temporary folder of them.

    Raises:
        UsageError: Features and video are mixed.
        EngageError: The extraction fails.
    """
    paths = as_paths(inputs)
    if are_features(paths):
        yield paths
        return
    from engage_cli.steps.extract import extract

    with tempfile.TemporaryDirectory(prefix="engage-") as folder:
        extract(paths, folder, settings or {"preset": "default"}, options, kinds, span=span)
        yield [folder]
