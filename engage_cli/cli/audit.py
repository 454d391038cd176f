"""`engage audit`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import looking
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.library.design import DEFAULT_FOLDS
from engage_cli.library.keywords import DesignKeywords
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage audit clips/ -o groups.csv
engage audit features/ --labels labels.csv --group subject --json audit.json -o groups.csv
"""


@command("fps", "skip_bad", design=flags.DESIGN)
def audit(
    options: RunOptions,
    inputs: Annotated[
        list[Path], shared.argument("INPUT...", "Videos or folders of them, or stores of features.")
    ],
    design: DesignKeywords,
    output: Annotated[
        Path | None, shared.output("TABLE", "Write the groups here, and the findings to stdout.")
    ] = None,
    json: shared.Findings = None,
    window: shared.Window = None,
    folds: flags.Folds = DEFAULT_FOLDS,
    seed: flags.Seed = 0,
) -> None:
    """Find clips that belong together, and what inflates a score.

    Writes a table of clip and group, from identical files, shared frames and consecutive cuts.
    Reports how much the official split, folds by --group and random folds leak, and whether frame
    rate, size, length or codec alone predicts the label.
    """
    from engage_cli.workflows.audit import describe_audit

    table = output or STANDARD_STREAM
    result = looking.audit(
        inputs, table, json=json, window=window, folds=folds, seed=seed, options=options, **design
    )
    rows = describe_audit(result.findings)
    if table == STANDARD_STREAM:
        options.reporter.warn("\n".join(rows))
    else:
        shared.print_rows(rows)
