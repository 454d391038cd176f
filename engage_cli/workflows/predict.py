"""Predictions from stores of features, or straight from video."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.model_file import is_model
from engage_cli.learning import per_student, students
from engage_cli.learning.model import Model, load_model
from engage_cli.learning.reading import Reader
from engage_cli.models.base import PICTURES, Entries
from engage_cli.runtime.device import choose_device
from engage_cli.runtime.errors import EngageError, UsageError, count
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.features_of import are_features, extraction_for, features_of
from engage_cli.workflows.inputs import kinds_given, open_inputs

_STORED_AT_ONCE = 128
_ONE_PASS = {"tubes", "scene"}


def predict(
    model: StrPath,
    inputs: Sequence[StrPath],
    options: RunOptions | None = None,
    kept: Mapping[str, Collection[int]] | None = None,
) -> Iterator[Json]:
    """Yield a line of predictions for each clip. `kept` names the tracks to look at, by clip."""
    options, paths = options or RunOptions(), [Path(given) for given in inputs]
    if not is_model(Path(model)) and (models := [path for path in paths if is_model(path)]):
        raise UsageError(f"The model comes first: engage predict {models[0]} {model}")
    device = choose_device(options.device)
    loaded = load_model(Path(model), device)
    about, given = loaded.description, kinds_given(paths)
    reader = Reader(about["arch"], about["choices"], about["inputs"], device)
    streams = given == {"video"} and set(about["inputs"]) <= _ONE_PASS
    total = unfamiliar = 0
    with ExitStack() as stack:  # It keeps extracted pictures until the last one has been read.
        if streams:
            clips = _streamed(paths, about, str(model), options)
        else:
            clips = _stored(paths, given, about, str(model), options, stack)
        if kept is not None:
            clips = (students.only(own, kept.get(_clip(own), ())) for own in clips)
        while batch := list(islice(clips, 1 if streams else _STORED_AT_ONCE)):
            for line in predict_clips(loaded, reader, batch, options):
                total, unfamiliar = total + 1, unfamiliar + line["unfamiliar"]
                yield line
    if unfamiliar:
        options.reporter.note(
            f"predict: marked as unfamiliar, since they are unlike anything in training: "
            f"{unfamiliar} of {count(total, 'clip')}"
        )


def _clip(entries: Entries) -> str:
    return str(next(iter(entries.values())).attrs["clip"])


def predict_clips(
    model: Model, reader: Reader, clips: Iterable[Entries], options: RunOptions
) -> list[Json]:
    parts = []
    for entries in clips:
        with options.reporter.catching():
            parts.append(list(per_student.split(entries, reader, model.description)))
    examples = [example for own in parts for example in own]
    lines = iter(model.predict(reader.dataset(examples)) if examples else [])
    return [per_student.join(list(islice(lines, len(own)))) for own in parts]


def _stored(
    paths: Sequence[StrPath],
    given: set[str],
    model: Json,
    name: str,
    options: RunOptions,
    stack: ExitStack,
) -> Iterator[Entries]:
    kinds, settings = list(model["inputs"]), dict(model["settings"])
    if len(kinds) == 1 and kinds[0] in PICTURES and "images" in given:
        kinds, settings = ["images"], {}
    elif "images" in given:
        raise UsageError(f"{name} does not read images. Give video, or features.")
    elif kinds == ["images"]:
        kinds, settings = ["crops"], {}
    if kinds not in (["images"], ["video"]) and not are_features(paths):
        paths = stack.enter_context(features_of(paths, *extraction_for(model, name), options))
    features, crop = open_inputs(paths, kinds, name, options, settings), model["recipe"].get("crop")
    for store in features.stores:
        features.require(store, settings, "the model's features")
        if not settings and store.settings.get("crops", {}).get("of", crop) != crop:
            raise EngageError(f"{name} reads crops of a {crop}, and {store.path} has others.")
    for clip, header in features.headers.items():
        if options.holds(header["recording"]):
            with options.reporter.catching():
                yield features.read(clip)


def _streamed(
    paths: Sequence[StrPath], model: Json, name: str, options: RunOptions
) -> Iterator[Entries]:
    from engage_cli.steps.extraction import Extraction
    from engage_cli.steps.runner import Runner

    extraction = Extraction(Runner("predict", paths, options), *extraction_for(model, name))
    for clip, results in extraction.results():
        with options.reporter.catching():
            yield extraction.features(clip, results).entries
