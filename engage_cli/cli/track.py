"""`engage track`."""

from typing import Annotated

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import tracks
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.library.step_flags import TRACK_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage track detections.jsonl > tracks.jsonl
engage track det.txt --format mot --fps 25 > result.txt
"""


@command("shard", "skip_bad", settings=step_flags.settings_bundle(TRACK_FLAGS))
def track(
    options: RunOptions,
    files: shared.LinesIn = None,
    output: shared.LinesOut = None,
    *,
    settings: GivenSettings,
    format: Annotated[
        str,
        shared.option(metavar="NAME", help="jsonl, or mot to read and write MOTChallenge text."),
    ] = "jsonl",
    fps: Annotated[
        float, shared.option("--fps", metavar="FPS", help="The rate of MOT frames. Default: 25.")
    ] = tracks.MOT_FPS,
) -> None:
    """Give each person an anonymous number that lasts for the recording.

    Whoever is found at a known seat is its student, and Deep SORT follows those on the move.
    MOTChallenge text has no heads or windows, and always goes to Deep SORT alone.
    """
    from engage_cli.formats.lines import write_lines

    sources = files or [STANDARD_STREAM]
    if format.lower() == "jsonl":
        write_lines(tracks.track_lines(sources, output, settings, options), output, "tracks")
    else:
        destination = output or STANDARD_STREAM
        tracks.track_other_format(format, sources, destination, fps, settings, options)
