"""Cross-validation, with its baselines, ablation and report."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from engage_cli import __version__
from engage_cli.formats.common import Json
from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.lines import dumps
from engage_cli.learning.fit import Method
from engage_cli.learning.study import Design, Study
from engage_cli.report.cv_report import render_report
from engage_cli.report.tables import make_tables
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.pool import pool_at
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.ablation import split_variants
from engage_cli.workflows.cv_folder import CvFolder
from engage_cli.workflows.cv_folds import FoldRunner
from engage_cli.workflows.cv_scores import Validation, beside
from engage_cli.workflows.train import (
    describe_study,
    open_features,
    sight_for,
)


def cross_validate(
    paths: Sequence[StrPath],
    output: StrPath,
    design: Design | None = None,
    method: Method | None = None,
    options: RunOptions | None = None,
    ablate: bool = False,
    command: str = "",
    others: Sequence[Method] = (),
) -> Json:
    """Write metrics.json, predictions.jsonl, report.html and CSV tables, and return the metrics.

    `others` are scored on the same folds.
    """
    design, method, options = design or Design(), method or Method(), options or RunOptions()
    folder, device = CvFolder(Path(output)), options.device
    if options.ray and device != "cpu":  # The workers' device, which this machine need not have.
        options = replace(options, device=None)
    paths, variants = split_variants(paths, method) if ablate else (paths, [])
    features = open_features(paths, method, options)
    if "images" in features.kinds and design.split == "grouped" and not design.group:
        raise UsageError(
            "Images do not say which person or recording they are of, and folds that mix those "
            "overstate the score. Give --group, or --split random."
        )
    study = Study(features.headers, design, options.reporter, sight_for(paths, features, method))
    study.require_classes()
    options.reporter.note(f"cv: {describe_study(study)}")
    validation = Validation(study, method.seed)
    with pool_at(options.ray, device, options.reporter) as pool:
        runner = FoldRunner(study, validation.folds, folder, options, pool)
        task, results = runner.run("cv", features, method)
        model, lines = validation.evaluate_lines(results), validation.lines(results)
        found = validation.assess(task, results, model)
        found.update(method=asdict(method), command=command, version=__version__)
        found["warnings"][:0] = filter(None, [features.missing_shards()])
        del task

        def compare(name: str, paths: Sequence[StrPath], other: Method) -> Json:
            results = runner.run(name, open_features(paths, other, options), other)[1]
            return beside(validation.evaluate_lines(results), model)

        for other in others:
            name = f"{other.arch} {other.choices.get('model', '')}".strip()
            found.setdefault("compared", {})[name] = compare(name, paths, other)
        for variant in variants:
            own = replace(method, choices={**method.choices, **variant.choices})
            row = {"flags": variant.flags, **compare(variant.name, variant.paths, own)}
            found.setdefault("ablation", {})[variant.name] = row
    tables = make_tables(found, lines)
    texts = {f"{name}.csv": csv_text(rows) for name, rows in tables.items()}
    texts["predictions.jsonl"] = "".join(map(dumps, lines))
    texts["report.html"] = render_report(found, lines, tables)
    texts["metrics.json"] = json.dumps(found, indent=1, allow_nan=False) + "\n"
    folder.finish(texts)
    for warning in found["warnings"]:
        options.reporter.warn(warning)
    return found
