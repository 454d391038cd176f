from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage agree labels.csv
engage agree a.csv b.xlsx --classes low,mid,high -o majority.csv --json agreement.json
"""


@shared.command("skip_bad")
def agree(
    run: RunOptions,
    tables: Annotated[
        list[Path],
        shared.argument("TABLE...", "Labels with a rater column, or a table for each rater."),
    ],
    output: Annotated[
        Path | None, shared.output("TABLE", "Write the majority labels here, or with - to stdout.")
    ] = None,
    json: Annotated[
        Path | None,
        shared.option("--json", metavar="FILE", help="Also write the findings as JSON."),
    ] = None,
    classes: Annotated[
        str | None,
        shared.option(metavar="A,B,...", help="The classes of an ordinal scale, lowest first."),
    ] = None,
    weights: Annotated[
        str | None,
        shared.option(metavar="KIND", help="quadratic (the default on a scale), linear or none."),
    ] = None,
    map: Annotated[
        list[str] | None,
        shared.option(metavar="OLD=NEW,...", help="Rename or merge classes. OLD= drops a class."),
    ] = None,
    label_column: Annotated[
        str | None, shared.option(metavar="NAME", help="The column that holds the label.")
    ] = None,
    clip_column: Annotated[
        str | None, shared.option(metavar="NAME", help="The column that names the clip.")
    ] = None,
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
    from engage_cli.formats import extensions, lines
    from engage_cli.formats.csv_out import csv_text
    from engage_cli.formats.labels import LabelSource
    from engage_cli.labels.classes import parse_mapping
    from engage_cli.runtime.files import refuse_input_as_output
    from engage_cli.workflows.agree import agree, describe_agreement, is_majority_table

    extensions.check_extension(output, extensions.TABLE)
    extensions.check_extension(json, extensions.OBJECT)
    if output:
        refuse_input_as_output(output, tables)
        lines.refuse_foreign(output, is_majority_table, "a table from agree")
    if json:
        lines.refuse_foreign(json, lambda path: lines.first_kind(path) == "agreement", "from agree")
    order = [name for name in (classes or "").split(",") if name.strip()]
    source = LabelSource(tables, label_column, clip_column, parse_mapping(map or []), order)
    found = agree(source, weights, window, run)
    if output:
        lines.write_text([csv_text(found.table)], output)
    if json:
        lines.write_text([lines.dumps(found.findings)], json)
    if "-" in (str(output), str(json)):
        run.reporter.note("\n".join(describe_agreement(found.findings)))
    else:
        shared.print_rows(describe_agreement(found.findings))
