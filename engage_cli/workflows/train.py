"""From features and labels to a model file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engage_cli.evaluation.folds import Fold
from engage_cli.formats.common import Json
from engage_cli.formats.features import Features
from engage_cli.formats.model_file import check_model_output
from engage_cli.learning.examples import Example, make_examples
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.learning.in_view import Sight
from engage_cli.learning.model import Model
from engage_cli.learning.reading import Reader
from engage_cli.learning.study import Design, Study
from engage_cli.models import architecture
from engage_cli.runtime.device import choose_device
from engage_cli.runtime.errors import count, some
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.inputs import kinds_given, open_inputs


def open_features(paths: Sequence[StrPath], method: Method, options: RunOptions) -> Features:
    wanted = architecture(method.arch).inputs(method.choices, kinds_given(paths))
    return open_inputs(paths, wanted, method.arch, options)


def sight_for(paths: Sequence[StrPath], features: Features, method: Method) -> Sight | None:
    """Give what leaves out the clips that show nothing. The papers train on every clip."""
    return None if (method.preset or features.settings["preset"]) == "paper" else Sight(paths)


def reader_for(features: Features, method: Method, options: RunOptions) -> Reader:
    choices = architecture(method.arch).complete(method.choices, features.settings, features.kinds)
    return Reader(method.arch, choices, features.kinds, choose_device(options.device))


def load_examples(
    features: Features, headers: Sequence[Json], reader: Reader, options: RunOptions
) -> Sequence[Example]:
    examples = []
    with options.reporter.progress("loading", len(headers)) as advance:
        for example in make_examples(features, headers, reader.example):
            examples.append(example)
            advance(1, count(len(examples), "clip"))
    return reader.embedded(examples, options.reporter)


def make_task(
    examples: Sequence[Example], features: Features, study: Study, reader: Reader
) -> Task:
    given = study.targets, study.kept_apart, study.classes, features.kinds, features.settings
    return Task(
        reader.dataset(examples), *given, study.labels.scale, study.by_track, reader.choices
    )


def read_study(
    features: Features, study: Study, method: Method, options: RunOptions
) -> tuple[Sequence[Example], Reader]:
    study.require_classes()
    reader = reader_for(features, method, options)
    crowded = [h["clip"] for h in study.headers if len(h.get("students", ())) > 1]
    if reader.solo and not study.by_track and crowded:
        options.reporter.warn(
            f"{method.arch} looks at one student, so it takes the most prominent one of "
            f"{count(len(crowded), 'clip')} with several: {some(crowded, 3)}. "
            "Labels may name a track."
        )
    return load_examples(features, study.headers, reader, options), reader


def load_task(features: Features, study: Study, method: Method, options: RunOptions) -> Task:
    examples, reader = read_study(features, study, method, options)
    return make_task(examples, features, study, reader)


def describe_study(study: Study) -> str:
    counts = np.bincount(study.targets)
    classes = some((f"{name} {n}" for name, n in zip(study.classes, counts, strict=True)), 12)
    noun = "student window" if study.by_track else "clip"
    return (
        f"{count(len(study.clips), noun)} ({classes}) in "
        f"{count(len(study.groups.names), 'group')}, resting on {study.groups.basis}"
    )


def train(
    paths: Sequence[StrPath],
    output: StrPath,
    design: Design | None = None,
    method: Method | None = None,
    options: RunOptions | None = None,
) -> Model:
    """Train on every labelled clip, or on an official split's training part, and save the model."""
    design, method, options = design or Design(), method or Method(), options or RunOptions()
    check_model_output(Path(output))
    features, reporter = open_features(paths, method, options), options.reporter
    if gaps := features.missing_shards():
        reporter.warn(gaps)
    study = Study(features.headers, design, reporter, sight_for(paths, features, method))
    everything = np.arange(len(study.clips))
    official = design.split == "official"
    fold = study.official(for_scoring=False) if official else Fold(everything, everything[:0])
    reporter.note(f"train: {describe_study(study)}")
    task = load_task(features, study, method, options)
    with reporter.progress("train", 1) as advance:
        model, _ = fit(task, fold, method, advance)
    if not model.description["training"]["validated_by_group"] and design.split == "grouped":
        reporter.warn(
            "There are too few groups to validate on whole ones, so the model's probabilities may "
            "be too sure on new recordings."
        )
    model.save(Path(output))
    reporter.note(f"train: wrote {output}. `engage cv` says how well such a model does.")
    return model
