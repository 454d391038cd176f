"""`engage demo`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import lessons
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage demo
engage demo -o /tmp/demo
"""


@command("device")
def demo(
    options: RunOptions,
    output: Annotated[
        Path, shared.output("FOLDER", "Where to work. Default: engage-demo.")
    ] = lessons.DEMO_FOLDER,
    seed: Annotated[int, shared.option(metavar="N", help="Draws other classrooms.")] = 0,
) -> None:
    """Run the whole job on a small synthetic classroom set.

    Draws the clips, runs extract, cv, train and run on them with the real networks, and shows
    the commands for your own video. Its scores say nothing about real classrooms.
    """
    shared.print_rows(lessons.demo_rows(output, seed, options))
