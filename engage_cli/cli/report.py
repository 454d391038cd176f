"""`engage report`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import lessons
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage measure features/ | engage report -o report.html
engage report monday/ tuesday/ --video recordings/ -o week.html
"""


@command()
def report(
    options: RunOptions,
    timelines: Annotated[
        list[Path] | None,
        shared.argument("[TIMELINE]...", "Timelines, or folders from run. With none, stdin."),
    ] = None,
    output: shared.LinesOut = None,
    video: Annotated[
        list[Path] | None,
        shared.option(metavar="PATH", help="Link these recordings, so that a click plays them."),
    ] = None,
    partial: shared.Partial = False,
) -> None:
    """Make one offline page of timelines, for a teacher to read and print.

    It has the timeline, the longest low and high stretches, a seat map, a heat map of students by
    time, and for several lessons a comparison. It holds no frames or faces.
    """
    lessons.report(
        timelines or STANDARD_STREAM,
        output or STANDARD_STREAM,
        video=video,
        partial=partial,
        options=options,
    )
