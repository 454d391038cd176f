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
    """Link detections into anonymous tracks with Deep SORT.

    Ids carry into the next window of the same recording, and otherwise start at 1. In the default
    preset, and unless --n-init is given, two detections half a second apart also confirm a track.
    """
    from engage_cli.formats.lines import write_lines

    sources = files or [STANDARD_STREAM]
    if format.lower() == "jsonl":
        write_lines(tracks.track_lines(sources, output, settings, options), output, "tracks")
    else:
        destination = output or STANDARD_STREAM
        tracks.track_other_format(format, sources, destination, fps, settings, options)
