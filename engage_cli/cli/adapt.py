from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage adapt webcam/ --labels labels.csv --target classroom/ -o model.engage
engage adapt webcam-faces/ --target class-faces/ --arch resnet18 --method jan -o model.engage
"""


@shared.command("device", "fps", "skip_bad", design=flags.design_flags, training=flags.method_flags)
def adapt(
    run: RunOptions,
    source: flags.FeaturePaths,
    target: Annotated[
        list[Path], shared.option(metavar="PATH", help="Unlabelled input of the same kind.")
    ],
    output: Annotated[
        Path, shared.output("MODEL", "The model to write. Its report lies beside it.")
    ],
    design: Any,
    training: Any,
    method: Annotated[
        str,
        shared.option(metavar="NAME", help="coral (the default), standardise, jan or wasserstein."),
    ] = "coral",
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
    from engage_cli.workflows.adapt import adapt

    found = adapt(source, target, output, design, training, run, method, target_labels or ())
    shared.print_rows(summary_text(found))
