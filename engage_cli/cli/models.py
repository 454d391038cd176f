from typing import Annotated

from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage models
engage models --download
"""


@shared.command()
def models(
    run: RunOptions,
    names: Annotated[
        list[str] | None, shared.argument("[NAME]...", "Models to list or download.")
    ] = None,
    download: Annotated[
        bool,
        shared.option("--download", help="Fetch the named models, or else those of the preset."),
    ] = False,
    preset: Annotated[
        str | None, shared.option(metavar="NAME", help="Only the models of default, or of paper.")
    ] = None,
) -> None:
    """List the pretrained models, or download them ahead.

    A file or folder in $ENGAGE_MODELS is used first. Otherwise weights come once from their
    publisher, into the caches under $HF_HOME and $TORCH_HOME. Nothing else uses the network.
    """
    from engage_cli.runtime.weights import KNOWN, weights_of
    from engage_cli.steps.settings import models_of

    wanted = names or (models_of(preset) if preset or download else list(KNOWN))
    rows = [("model", "used by", "licence", "state")]
    for weights in map(weights_of, wanted):
        path = weights.fetch() if download else weights.find()
        missing = f"not downloaded ({weights.file})" if weights.file else "not downloaded"
        rows.append((weights.name, weights.use, weights.licence, str(path or missing)))
    widths = [max(len(row[column]) for row in rows) for column in range(3)] + [0]
    shared.print_rows("  ".join(map(str.ljust, row, widths)) for row in rows)
