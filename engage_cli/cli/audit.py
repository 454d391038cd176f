from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage audit clips/ -o groups.csv
engage audit features/ --labels labels.csv --group subject --json audit.json -o groups.csv
"""


@shared.command("fps", "skip_bad", design=flags.design_flags)
def audit(
    run: RunOptions,
    inputs: Annotated[
        list[Path], shared.argument("INPUT...", "Videos or folders of them, or stores of features.")
    ],
    design: Any,
    output: Annotated[
        Path | None, shared.output("TABLE", "Write the groups here, and the findings to stdout.")
    ] = None,
    json: Annotated[
        Path | None,
        shared.option("--json", metavar="FILE", help="Also write the findings as JSON."),
    ] = None,
    window: shared.Window = None,
    folds: flags.Folds = 5,
    seed: flags.Seed = 0,
) -> None:
    """Find clips that belong together, and what inflates a score.

    Writes a table of clip and group, from identical files, shared frames and consecutive cuts.
    Reports how much the official split, folds by --group and random folds leak, and whether frame
    rate, size, length or codec alone predicts the label.
    """
    from engage_cli.formats import extensions, lines
    from engage_cli.formats.csv_out import csv_text
    from engage_cli.workflows.audit import audit, describe_audit, is_groups_table

    extensions.check_extension(output, extensions.TABLE)
    extensions.check_extension(json, extensions.OBJECT)
    if output:
        lines.refuse_foreign(output, is_groups_table, "a table from audit")
    if json:
        lines.refuse_foreign(json, lambda path: lines.first_kind(path) == "audit", "an audit")
    found = audit(inputs, replace(design, folds=folds), {"window": window}, seed, run)
    lines.write_text([csv_text(found.table())], output)
    if json:
        lines.write_text([lines.dumps(found.findings)], json)
    if output and str(output) != "-":
        shared.print_rows(describe_audit(found.findings))
    else:
        run.reporter.warn("\n".join(describe_audit(found.findings)))
