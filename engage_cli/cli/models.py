"""`engage models`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import looking
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage models
engage models --download
"""


@command()
def models(
    options: RunOptions,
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
    rows = [("model", "used by", "licence", "state")]
    for model in looking.models(names, download=download, preset=preset, options=options):
        rows.append((model["name"], model["used_by"], model["licence"], _state(model)))
    shared.print_rows(_aligned(rows))


def _state(model: looking.PretrainedModel) -> str:
    if model["path"]:
        return str(model["path"])
    return f"not downloaded ({model['file']})" if model["file"] else "not downloaded"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
