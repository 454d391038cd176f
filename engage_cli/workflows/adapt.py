"""Training on a labelled source for an unlabelled target."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from engage_cli.evaluation.expectation import probability_tables
from engage_cli.evaluation.folds import Fold
from engage_cli.formats.common import Json
from engage_cli.formats.features import Features
from engage_cli.formats.lines import write_text
from engage_cli.formats.model_file import check_model_output
from engage_cli.formats.table import column_key
from engage_cli.labels.assign import report_notes, track_headers
from engage_cli.learning import alignment, objectives
from engage_cli.learning.examples import Example
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.learning.in_view import Sight
from engage_cli.learning.linear import moments
from engage_cli.learning.model import Model
from engage_cli.learning.scoring import score_study
from engage_cli.learning.study import Design, Study
from engage_cli.learning.trainer import Adaptation, infer
from engage_cli.models import architecture
from engage_cli.models.base import PICTURES, Network
from engage_cli.models.image_nets import ADAPTATION_PAPER, ImageNet
from engage_cli.report import adapt_report
from engage_cli.report.pages import check_page_output
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import EngageError, UsageError, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.reporter import Progress, Reporter, silent
from engage_cli.steps.options import RunOptions
from engage_cli.workflows import train
from engage_cli.workflows.predict import predict_clips

METHODS = (*alignment.METHODS, "jan", "wasserstein")
_EPOCHS = 30
_PAPER_STEPS, _PAPER_EPOCHS = 20_000, 300
_MOST_POINTS = 500


def prepared(method: Method, how: str) -> Method:
    """Add the choices that a way of adapting implies."""
    kind = architecture(method.arch)
    if how not in METHODS:
        raise UsageError(f"--method must be one of {some(METHODS)}, not {how!r}.")
    if how in alignment.METHODS:
        if method.choices.get("finetune_scene") or method.arch == "posec3d":
            raise UsageError(f"{how} needs fixed features. Use --method jan or wasserstein.")
        own = {"freeze": True} if issubclass(kind, ImageNet) else {}
    elif issubclass(kind, Network):
        own = {"linear": False}  # It would outvote the networks, and it is not adapted.
    else:
        raise UsageError(f"{how} adapts a network, and {method.arch} is none. Use coral.")
    return replace(method, choices={**method.choices, **own})


def _is_papers_jan(task: Task, method: Method) -> bool:
    on_pixels = task.data.pixels is not None and issubclass(architecture(method.arch), ImageNet)
    return on_pixels and method.preset == "paper"


def _second_stage(task: Task, fold: Fold, method: Method, how: str) -> Method:
    """The paper's optimisers and lengths. JAN's suit only its 20,000 steps on pixels."""
    recipe, paper = method.recipes(task, fold)[0], method.preset == "paper"
    epochs = min(_EPOCHS, recipe["epochs"])
    if how == "jan":
        steps = -(-len(fold.train) // recipe["batch_size"])
        own: Json = (
            {**ADAPTATION_PAPER} if _is_papers_jan(task, method) else {"schedule": "annealed"}
        )
        own["epochs"] = -(-_PAPER_STEPS // steps) if paper else epochs
    else:
        rate = (5e-4 if method.arch == "i3d" else 1e-3) if paper else 1e-4
        own = {"optimiser": "rmsprop", "lr": rate, "schedule": "constant"}
        own.update(backbone_lr=1.0, head_lr=1.0)
        own["epochs"] = _PAPER_EPOCHS if paper else epochs
    return replace(method, choices={**own, **method.choices})


def fit_adapted(
    source: Sequence[Example],
    target: Sequence[Example],
    make_task: Callable[[Sequence[Example]], Task],
    method: Method,
    how: str,
    progress: Progress = silent,
    before: Model | None = None,
) -> tuple[Model, Task]:
    """Give the model, and its task, whose last rows are the target's.

    `before` is the source's own model, if that is trained already.
    """
    fold = Fold(np.arange(len(source)), np.arange(0))
    if how in alignment.METHODS:
        task = make_task([*alignment.align(source, target, how), *target])
        model, _ = fit(task, fold, method, progress)
    else:
        task = make_task([*source, *target])
        objective = objectives.jan if how == "jan" else objectives.Wasserstein
        adaptation = Adaptation(objective, np.arange(len(source), len(task.data)))
        # In a short run, or without a backbone, JAN's loss keeps a new network from learning.
        fresh = how == "jan" and _is_papers_jan(task, method)
        start = None if fresh else before or fit(task, fold, method, progress)[0]
        stage = _second_stage(task, fold, method, how)
        model, _ = fit(task, fold, stage, progress, adaptation, start)
    model.description["training"]["adapted"] = {"method": how, "clips": len(target)}
    return model, task


def _points(model: Model, task: Task, rows: Floats, how: str) -> Floats:
    """Give what the method has aligned: the summaries, or the networks' last hidden layer."""
    if how not in alignment.METHODS:
        return np.stack(infer(model.networks[0], task.data, rows)["hidden"])
    blocks = [(block[rows], *moments(block)) for block in task.data.summary.values()]
    return np.hstack([np.nan_to_num((x - m) / s) / len(m) ** 0.5 for x, m, s in blocks])


def adapt(
    source: Sequence[StrPath],
    target: Sequence[StrPath],
    output: StrPath,
    design: Design | None = None,
    method: Method | None = None,
    options: RunOptions | None = None,
    how: str = "coral",
    target_labels: Sequence[Path] = (),
) -> Json:
    """Write the adapted model and its report, and return what the report says."""
    design, options, method = (
        design or Design(),
        options or RunOptions(),
        prepared(method or Method(), how),
    )
    path, reporter = Path(output), options.reporter
    page = path.with_name(f"{path.name.removesuffix('.engage')}.html")
    check_model_output(path)
    check_page_output(page, adapt_report.MARK)
    ours, theirs = (train.open_features(paths, method, options) for paths in (source, target))
    _check_alike(ours, theirs, target)
    study = Study(ours.headers, design, reporter, train.sight_for(source, ours, method))
    study.require_classes()
    scoring = replace(design, labels=replace(design.labels, tables=target_labels), group=None)
    # A table that is wrong should not wait for the training.
    truth = Study(theirs.headers, scoring, reporter) if target_labels else None
    if truth and all(column_key(design.group or "") in own for own in truth.labels.fields.values()):
        truth.design = replace(scoring, group=design.group)  # The intervals are then over those.
    reader = train.reader_for(ours, method, options)
    each = (study.by_track or reader.solo) and all("students" in h for h in theirs.headers.values())
    units = track_headers(theirs.headers) if each else theirs.headers
    sight = train.sight_for(target, theirs, method)
    headers = _in_view(units, sight, reporter) if sight else list(units.values())
    if len(headers) < 2:
        raise EngageError(f"{some(target)} has too few clips or students to adapt to.")
    reporter.note(f"adapt: {train.describe_study(study)}; {len(headers)} unlabelled")
    labelled = train.load_examples(ours, study.headers, reader, options)
    unlabelled = train.load_examples(theirs, headers, reader, options)
    make_task = partial(train.make_task, features=theirs, study=study, reader=reader)
    with reporter.progress("adapt", 2) as progress:
        task = make_task([*labelled, *unlabelled])
        before, _ = fit(task, Fold(np.arange(len(labelled)), np.arange(0)), method, progress)
        after = fit_adapted(labelled, unlabelled, make_task, method, how, progress, before)
    stages = (before, task), after
    after[0].save(path)
    random, first = np.random.default_rng(method.seed), len(labelled)
    shown = [random.permutation(n)[:_MOST_POINTS] for n in (first, len(unlabelled))]
    found: Json = {"method": how, "arch": method.arch, "source": first, "target": len(unlabelled)}
    found.update(classes=study.classes, scores={}, points={}, shares={})
    found["groups"] = truth.groups.basis if truth else None
    is_unseen = (sight or Sight(target)).shows_nothing
    for name, (model, own_task) in zip(("before", "after"), stages, strict=True):
        found["points"][name] = _points(model, own_task, np.r_[shown[0], first + shown[1]], how)
        clips = (theirs.read(clip) for clip in theirs.headers)
        lines = predict_clips(model, reader, clips, options, is_unseen)
        found["shares"][name] = _expected_shares(lines, study.classes)
        if truth:
            found["scores"][name] = score_study({x["clip"]: x for x in lines}, truth, method.seed)
    found["shares"]["source"] = (np.bincount(study.targets) / first).tolist()
    write_text([adapt_report.render_adaptation(found, len(shown[0]), method.seed)], page)
    reporter.note(f"adapt: wrote {path} and {page}")
    return found


def _in_view(units: dict[str, Json], sight: Sight, reporter: Reporter) -> list[Json]:
    """Give the headers of the target that show something, and name the others."""
    notes: Json = defaultdict(list)
    headers = []
    for key, header in units.items():
        if reason := sight.why_unseen(header):
            notes[f"the target's {reason}, left out"].append(key)
        else:
            headers.append(header)
    report_notes(notes, (), reporter)
    return headers


def _expected_shares(lines: list[Json], classes: list[str]) -> list[float | None]:
    """Give how common the model expects each class to be, to stand beside the source's labels."""
    labelled = [line for line in lines if line["label"] is not None]
    if not labelled:
        return [None] * len(classes)
    _, adjusted = probability_tables(labelled, classes)
    return list(adjusted.mean(0).tolist())


def _check_alike(ours: Features, theirs: Features, target: Sequence[StrPath]) -> None:
    """Pictures are pictures, whether they come as images, crops or video."""
    if ours.kinds != theirs.kinds and not {*ours.kinds, *theirs.kinds} <= set(PICTURES):
        raise UsageError(
            f"The source has {some(ours.kinds)}, but {some(target)} has {some(theirs.kinds)}. "
            "Make both in the same way."
        )
    for store in theirs.stores if ours.kinds == theirs.kinds else ():
        theirs.require(store, ours.settings, "the source")
