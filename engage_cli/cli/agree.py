"""`engage agree`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import labelling
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage agree labels.csv
engage agree a.csv b.xlsx --classes low,mid,high -o majority.csv --json agreement.json
"""


@command("skip_bad")
def agree(
    options: RunOptions,
    tables: Annotated[
        list[Path],
        shared.argument("TABLE...", "Labels with a rater column, or a table for each rater."),
    ],
    output: Annotated[
        Path | None, shared.output("TABLE", "Write the majority labels here, or with - to stdout.")
    ] = None,
    json: shared.Findings = None,
    classes: flags.Classes = None,
    weights: Annotated[
        str | None,
        shared.option(metavar="KIND", help="quadratic (the default on a scale), linear or none."),
    ] = None,
    map: flags.Map = None,
    label_column: flags.LabelColumn = None,
    clip_column: flags.ClipColumn = None,
    window: Annotated[
        int | None,
        shared.option(
            metavar="SECONDS", help="Compare by this where raters' intervals differ. Default: 10."
        ),
    ] = None,
) -> None:
    """Say how far raters agree, and give the majority labels.

    Prints the weighted Cohen's kappa of each pair of raters, and Fleiss' kappa of all. Ties are
    named and left out of the majority labels; `engage label --resolve` settles them.
    """
    from engage_cli.workflows.agree import describe_agreement

    agreement = labelling.agree(
        tables,
        output,
        json=json,
        classes=classes,
        weights=weights,
        map=map,
        label_column=label_column,
        clip_column=clip_column,
        window=window,
        options=options,
    )
    rows = describe_agreement(agreement.findings)
    if STANDARD_STREAM in (output, json):
        options.reporter.note("\n".join(rows))
    else:
        shared.print_rows(rows)
