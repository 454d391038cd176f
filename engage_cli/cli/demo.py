from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage demo
engage demo -o /tmp/demo
"""


@shared.command("device")
def demo(
    run: RunOptions,
    output: Annotated[Path, shared.output("FOLDER", "Where to work. Default: engage-demo.")] = Path(
        "engage-demo"
    ),
    seed: Annotated[int, shared.option(metavar="N", help="Draws other classrooms.")] = 0,
) -> None:
    """Run the whole job on a small synthetic classroom set.

    Draws the clips, runs extract, cv, train and run on them with the real networks, and shows
    the commands for your own video. Its scores say nothing about real classrooms.
    """
    from engage_cli.formats.extensions import FOLDER, check_extension
    from engage_cli.workflows.demo import demo

    check_extension(output, FOLDER)
    shared.print_rows(demo(output, seed, run))
