"""`engage show`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage show features/
engage show model.engage
engage show tracks.jsonl --clips
"""


@command()
def show(
    options: RunOptions,
    paths: Annotated[
        list[Path] | None,
        shared.argument("[PATH]...", "Stores, features, lines or models. With none, stdin."),
    ] = None,
    clips: Annotated[bool, shared.option("--clips", help="List every clip too.")] = False,
) -> None:
    """Say what a store, a stream of lines or a model holds."""
    from engage_cli.workflows.show import describe

    for path in paths or [STANDARD_STREAM]:
        shared.print_rows(describe(path, clips))
