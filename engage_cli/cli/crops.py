from typing import Any

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage crops -o crops.zarr
engage crops features/tracks.jsonl -o faces.zarr --of face --rate 2 --size 112
"""


@shared.command("shard", "overwrite", "skip_bad", settings=step_flags.settings_flags("crops"))
def crops(
    run: RunOptions,
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    video: step_flags.TrackedVideo = None,
    partial: shared.Partial = False,
    *,
    settings: Any,
) -> None:
    """Cut out each track's person or face, for training from pixels.

    Stores an array (student, frame, y, x, rgb) for each clip. It shows people as the video does, so
    keep it as carefully. --of face needs the extra `pose`.
    """
    step_flags.run_track_step("crops", settings, files, video, output, run, partial)
