"""Predictions from stores of features, or straight from video."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.features import Features, is_features
from engage_cli.formats.model_file import is_model
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import Example, make_example
from engage_cli.learning.model import load_model
from engage_cli.runtime.device import choose_device
from engage_cli.runtime.errors import UsageError, count
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions

_STORED_AT_ONCE = 128


def predict(
    model: StrPath,
    inputs: Sequence[StrPath],
    options: RunOptions | None = None,
    kept: Json | None = None,
) -> Iterator[Json]:
    """Yield a line of predictions for each clip."""
    options, paths = options or RunOptions(), [Path(given) for given in inputs]
    if not is_model(Path(model)) and (models := [path for path in paths if is_model(path)]):
        raise UsageError(f"The model comes first: engage predict {models[0]} {model}")
    device = choose_device(options.device)
    loaded = load_model(Path(model), device)
    stored = [path for path in paths if is_features(path)]
    if stored and len(stored) < len(paths):
        other = next(path for path in paths if path not in stored)
        raise UsageError(
            f"{stored[0]} holds features and {other} does not. Give one kind at a time."
        )
    examples = (_from_stores if stored else _from_video)(paths, loaded.description, options)
    total = unfamiliar = 0
    while batch := list(islice(examples, _STORED_AT_ONCE if stored else 1)):
        for line in loaded.predict(Dataset(batch, device)):
            total, unfamiliar = total + 1, unfamiliar + line["unfamiliar"]
            yield line
    if unfamiliar:
        options.reporter.note(
            f"predict: marked as unfamiliar, since they are unlike anything in training: "
            f"{unfamiliar} of {count(total, 'clip')}"
        )


def _from_stores(paths: list[Path], model: Json, options: RunOptions) -> Iterator[Example]:
    features = Features(paths, options.reporter, model["inputs"])
    if missing := [kind for kind in model["inputs"] if kind not in features.kinds]:
        raise UsageError(f"The model also reads a {missing[0]} store. Give that too, or the video.")
    for store in features.stores:
        features.require(store, model["settings"], "the model's features")
    for clip, header in features.headers.items():
        if options.holds(header["recording"]):
            with options.reporter.catching():
                yield make_example(features.read(clip))


def _from_video(paths: list[Path], model: Json, options: RunOptions) -> Iterator[Example]:
    from engage_cli.steps.extract import Extraction
    from engage_cli.steps.runner import Runner

    settings = model["settings"]
    if "tubes" in settings:  # The model reads the tokens alone.
        settings = {**settings, "tubes": {**settings["tubes"], "full": False}}
    extraction = Extraction(Runner("predict", paths, options), settings, model["inputs"])
    for clip, results in extraction.results():
        with options.reporter.catching():
            yield make_example(extraction.features(clip, results).entries)
