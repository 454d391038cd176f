"""`engage cv`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import modelling
from engage_cli.library.design import DEFAULT_FOLDS, DEFAULT_SPLIT
from engage_cli.library.keywords import DesignKeywords, MethodKeywords
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage cv features/ --labels labels.csv --group subject -o cv/
engage cv features/ --labels labels.csv --split subject-out --ablate -o cv/
engage cv faces/ --labels labels.csv --group subject --arch vit,swin --freeze -o cv/
"""


@command("device", "fps", "skip_bad", design=flags.DESIGN, methods=flags.METHOD)
def cv(
    options: RunOptions,
    features: flags.FeaturePaths,
    output: Annotated[Path, shared.output("FOLDER", "Where the results go.")],
    design: DesignKeywords,
    methods: MethodKeywords,
    split: flags.Split = DEFAULT_SPLIT,
    folds: flags.Folds = DEFAULT_FOLDS,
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
    from engage_cli.report.score_text import summary_text

    metrics = modelling.cv(
        features,
        output,
        split=split,
        folds=folds,
        ablate=ablate,
        command=shared.command_line(),
        ray=ray,
        options=options,
        **design,
        **methods,
    )
    shared.print_rows(summary_text(metrics))
    options.reporter.note(f"cv: the report is {output / 'report.html'}")
