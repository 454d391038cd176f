from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage cv features/ --labels labels.csv --group subject -o cv/
engage cv features/ --labels labels.csv --split subject-out --ablate -o cv/
engage cv faces/ --labels labels.csv --group subject --arch vit,swin --freeze -o cv/
"""


@shared.command("device", "fps", "skip_bad", design=flags.design_flags, methods=flags.methods_flags)
def cv(
    run: RunOptions,
    features: flags.FeaturePaths,
    output: Annotated[Path, shared.output("FOLDER", "Where the results go.")],
    design: Any,
    methods: Any,
    split: flags.Split = "grouped",
    folds: flags.Folds = 5,
    ablate: Annotated[
        bool,
        shared.option(
            "--ablate", help="Add the paper's ablation. Further scene stores add backbone rows."
        ),
    ] = False,
    ray: shared.Ray = None,
) -> None:
    """Score a model on clips that it has never seen.

    Writes metrics.json, predictions.jsonl, report.html and CSV tables, and prints the main scores
    beside the majority class and a single-frame probe. Folds are stratified and keep groups apart.
    Early stopping never sees the test fold. Running again resumes at the unfinished fold.
    """
    from engage_cli.report.tables import summary_text
    from engage_cli.workflows.crossval import cross_validate

    design, run = replace(design, split=split, folds=folds), replace(run, ray=ray)
    metrics = cross_validate(
        features, output, design, methods[0], run, ablate, shared.command_line(), methods[1:]
    )
    shared.print_rows(summary_text(metrics))
    run.reporter.note(f"cv: the report is {output / 'report.html'}")
