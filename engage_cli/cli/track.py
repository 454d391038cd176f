from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage track detections.jsonl > tracks.jsonl
engage track det.txt --format mot --fps 25 > result.txt
"""


@shared.command("shard", "skip_bad", settings=step_flags.settings_flags("preset", "track"))
def track(
    run: RunOptions,
    files: shared.LinesIn = None,
    output: shared.LinesOut = None,
    *,
    settings: Any,
    format: Annotated[
        str,
        shared.option(metavar="NAME", help="jsonl, or mot to read and write MOTChallenge text."),
    ] = "jsonl",
    fps: Annotated[
        float, shared.option("--fps", metavar="FPS", help="The rate of MOT frames. Default: 25.")
    ] = 25.0,
) -> None:
    """Link detections into anonymous tracks with Deep SORT.

    Ids carry into the next window of the same recording, and otherwise start at 1. In the default
    preset, and unless --n-init is given, two detections half a second apart also confirm a track.
    """
    from engage_cli.formats import extensions, lines, mot
    from engage_cli.runtime.errors import UsageError
    from engage_cli.runtime.files import refuse_input_as_output
    from engage_cli.steps.track import track, track_mot

    sources = files or [Path("-")]
    if output and str(output) != "-":
        refuse_input_as_output(output, sources)
    if format.lower() == "jsonl":
        detections = lines.read_lines(sources, "detections", allow_empty=bool(run.shard))
        lines.write_lines(track(detections, settings, run), output, "tracks")
    elif format.lower() == "mot" and len(sources) == 1:
        if output:
            extensions.check_extension(output, extensions.MOT)
            lines.refuse_foreign(output, mot.is_track_file, "engage's MOT tracks")
        if not lines.write_text(track_mot(sources[0], fps, settings), output):
            run.reporter.warn("No track was confirmed. Are the scores below --start-score?")
    else:
        raise UsageError("--format is jsonl, or mot with one file.")
