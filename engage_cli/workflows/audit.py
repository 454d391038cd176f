"""The leak audit: which clips belong together, and what would flatter a score."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engage_cli.evaluation import folds
from engage_cli.evaluation.groups import choose_groups, footage_groups
from engage_cli.evaluation.overlap import recover_groups
from engage_cli.evaluation.shortcuts import shortcuts
from engage_cli.formats.common import Json, format_name
from engage_cli.formats.features import Features, is_features
from engage_cli.learning.study import Design, Study, with_lessons
from engage_cli.runtime.errors import count
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions

_COLUMNS = ("clip", "group", "group_size")


@dataclass(frozen=True)
class Audit:
    groups: dict[str, str]
    """Each clip's group."""
    findings: Json

    def table(self) -> list[tuple[object, ...]]:
        sizes = Counter(self.groups.values())
        return [_COLUMNS, *((clip, group, sizes[group]) for clip, group in self.groups.items())]


def is_groups_table(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100) == ",".join(_COLUMNS).encode() + b"\n"


def _headers(
    inputs: Sequence[StrPath], settings: Json | None, options: RunOptions
) -> dict[str, Json]:
    if all(is_features(Path(given)) for given in inputs):
        return Features(inputs, options.reporter).headers
    from engage_cli.runner.fingerprint import FingerprintStep
    from engage_cli.runner.runner import Runner

    runner = Runner("audit", inputs, options)
    found = runner.run([FingerprintStep()], runner.settings(settings))
    return {clip.id: {**clip.header, **results} for clip, results in found}


def audit(
    inputs: Sequence[StrPath],
    design: Design | None = None,
    settings: Json | None = None,
    seed: int = 0,
    options: RunOptions | None = None,
) -> Audit:
    """Audit videos or features. With labels, or classes by folder, also splits and shortcuts."""
    design, options = design or Design(), options or RunOptions()
    headers = dict(sorted(_headers(inputs, settings, options).items()))
    findings: Json = {"format": format_name("audit"), "clips": len(headers)}
    if not headers:
        return Audit({}, {**findings, "groups": 0})
    folders = {Path(clip).parent.name for clip in headers} - {""}
    labelled = design.labels.tables or 1 < len(folders) <= len(headers) / 2
    study = Study(headers, design, options.reporter) if labelled else None
    placed = (
        study.everything
        if study
        else list(with_lessons(headers, design, options.reporter)[0].values())
    )
    footage = study.all_footage if study else footage_groups(placed, *recover_groups(placed))
    groups = choose_groups(placed, {}, footage)
    sizes = Counter(groups.of.tolist())
    findings.update(groups=len(sizes), largest_group=max(sizes.values()), rests_on=groups.basis)
    if study and len(study.classes) > 1:
        findings.update(leaks=_leaks(study, seed), shortcuts=_shortcuts(study, seed))
    elif len(headers) >= design.folds:
        rows = np.arange(len(headers))
        random = folds.stratified_folds(rows * 0, rows, design.folds, seed)
        findings["leaks"] = {"random folds": round(folds.leak(random, groups.of), 6)}
    return Audit(
        {clip: groups.names[g] for clip, g in zip(headers, groups.of, strict=True)}, findings
    )


def _leaks(study: Study, seed: int) -> dict[str, float]:
    splits, number, parts = {}, study.design.folds, study.parts()
    if "train" in parts and ("test" in parts or "validation" in parts):
        splits["the official split"] = [study.official(for_scoring=True)]
    if study.design.group and (have := len(study.groups.names)) > 1:
        own = folds.stratified_folds(study.targets, study.groups.of, min(number, have), seed)
        splits[f"folds by {study.groups.basis}"] = own
    rows = np.arange(len(study.clips))
    splits["random folds"] = folds.stratified_folds(
        study.targets, rows, min(number, len(rows)), seed
    )
    return {name: round(folds.leak(own, study.footage.of), 6) for name, own in splits.items()}


def _shortcuts(study: Study, seed: int) -> Json:
    """Fold by group if possible, so that a property that only names the recording is no hit."""
    groups = study.groups.of
    if len(study.groups.names) < 2 * len(study.classes):
        groups = np.arange(len(groups))
    own = folds.stratified_folds(study.targets, groups, min(5, groups.max() + 1), seed)
    return shortcuts(study.headers, study.targets, groups, own, seed)


def describe_audit(findings: Json) -> Iterator[str]:
    yield f"{count(findings['clips'], 'clip')} in {count(findings['groups'], 'group')}"
    if findings["groups"]:
        yield f"  the largest has {findings['largest_group']}; they rest on {findings['rests_on']}"
    if "leaks" in findings:
        yield "Test clips that leak, with footage of their group in training:"
        yield from (f"  {share:6.1%}  {name}" for name, share in findings["leaks"].items())
    if "shortcuts" in findings:
        chance = findings["shortcuts"]["codec"]["chance"]
        yield f"Balanced accuracy from one property of the files (chance is {chance:.2f}):"
        for name, own in findings["shortcuts"].items():
            verdict = "predicts the label" if own["predicts"] else "no evidence"
            yield f"  {own['balanced_accuracy']:6.2f}  {name}: {verdict}"
