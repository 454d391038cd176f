"""`engage adapt`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import modelling
from engage_cli.library.keywords import DesignKeywords, MethodKeywords
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage adapt webcam/ --labels labels.csv --target classroom/ -o model.engage
engage adapt webcam-faces/ --target class-faces/ --arch resnet18 --method jan -o model.engage
"""


@command("device", "fps", "skip_bad", design=flags.DESIGN, training=flags.METHOD)
def adapt(
    options: RunOptions,
    source: flags.FeaturePaths,
    target: Annotated[
        list[Path], shared.option(metavar="PATH", help="Unlabelled input of the same kind.")
    ],
    output: Annotated[
        Path, shared.output("MODEL", "The model to write. Its report lies beside it.")
    ],
    design: DesignKeywords,
    training: MethodKeywords,
    method: Annotated[
        str,
        shared.option(metavar="NAME", help="coral (the default), standardise, jan or wasserstein."),
    ] = modelling.DEFAULT_ADAPTATION,
    target_labels: Annotated[
        list[Path] | None,
        shared.option(metavar="TABLE", help="Only to score before and after. They steer nothing."),
    ] = None,
) -> None:
    """Train on labelled data, for other data that has no labels.

    Writes an ordinary model, and a report with the two domains before and after. On pixels,
    standardise and coral work on a frozen backbone, and jan and wasserstein train it.
    """
    from engage_cli.report.adapt_report import summary_text

    findings = modelling.adapt(
        source,
        output,
        target=target,
        method=method,
        target_labels=target_labels,
        options=options,
        **design,
        **training,
    )
    shared.print_rows(summary_text(findings))
