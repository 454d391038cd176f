"""Predictions from stores of features, or straight from video."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.model_file import is_model
from engage_cli.formats.store import Entries
from engage_cli.learning import per_student, students
from engage_cli.learning.in_view import Sight, why_unseen
from engage_cli.learning.model import Model, load_model
from engage_cli.learning.reading import Reader
from engage_cli.models.base import PICTURES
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
    unseen: Collection[str] = (),
) -> Iterator[Json]:
    """Yield a line of predictions for each clip. One that shows nothing has no label.

    `kept` names the tracks to look at, by clip. `unseen` names clips known to show nothing.
    """
    options, paths = options or RunOptions(), [Path(given) for given in inputs]
    if not is_model(Path(model)) and (models := [path for path in paths if is_model(path)]):
        raise UsageError(f"The model comes first: engage predict {models[0]} {model}")
    device = choose_device(options.device)
    loaded = load_model(Path(model), device)
    about, given = loaded.description, kinds_given(paths)
    reader = Reader(about["arch"], about["choices"], about["inputs"], device)
    streams = given == {"video"} and set(about["inputs"]) <= _ONE_PASS
    sight = Sight(() if "tubes" in about["inputs"] else paths)
    total = unfamiliar = unlabelled = 0

    def is_unseen(header: Json) -> bool:
        return header["clip"] in unseen or sight.shows_nothing(header)

    with ExitStack() as stack:  # It keeps extracted pictures until the last one has been read.
        if streams:
            clips = _streamed(paths, about, str(model), options)
        else:
            clips = _stored(paths, given, about, str(model), options, stack)
        if kept is not None:
            clips = (students.only(own, kept.get(_clip(own), ())) for own in clips)
        while batch := list(islice(clips, 1 if streams else _STORED_AT_ONCE)):
            for line in predict_clips(loaded, reader, batch, options, is_unseen):
                if line["label"] is None:
                    unlabelled += 1
                else:
                    total += 1
                    unfamiliar += line["unfamiliar"]
                yield line
    if unlabelled:
        options.reporter.note(
            "predict: no label, since nobody is in view or the picture is frozen: "
            f"{unlabelled} of {count(total + unlabelled, 'clip')}"
        )
    if unfamiliar:
        options.reporter.note(
            f"predict: marked as unfamiliar, since they are unlike anything in training: "
            f"{unfamiliar} of {count(total, 'clip')}"
        )


def _clip(entries: Entries) -> str:
    return str(next(iter(entries.values())).attrs["clip"])


def predict_clips(
    model: Model,
    reader: Reader,
    clips: Iterable[Entries],
    options: RunOptions,
    is_unseen: Callable[[Json], bool],
) -> list[Json]:
    """`is_unseen` says by a clip's header what is known beyond the model's own inputs."""
    parts, about = [], model.description
    for entries in clips:
        with options.reporter.catching():
            blank = per_student.blank_line(entries, reader, about)
            shows_nothing = why_unseen(entries) or is_unseen(blank)
            parts.append(
                ([] if shows_nothing else list(per_student.split(entries, reader, about)), blank)
            )
    examples = [example for of_clip, _ in parts for example in of_clip]
    lines = iter(model.predict(reader.dataset(examples)) if examples else [])
    return [per_student.join(list(islice(lines, len(of_clip))), blank) for of_clip, blank in parts]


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
    from engage_cli.runner.runner import Runner
    from engage_cli.steps.first_pass import FirstPass

    extraction = FirstPass(Runner("predict", paths, options), *extraction_for(model, name))
    for clip, results in extraction.results():
        with options.reporter.catching():
            yield extraction.features(clip, results).entries
