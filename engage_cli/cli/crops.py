from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage crops -o crops.zarr
engage crops features/tracks.jsonl -o faces.zarr --of face --rate 2 --size 112
"""


@shared.command("shard", "overwrite", "skip_bad")
def crops(
    run: RunOptions,
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    video: step_flags.TrackedVideo = None,
    of: step_flags.CropsOf = None,
    rate: step_flags.CropsRate = None,
    size: step_flags.CropsSize = None,
) -> None:
    """Cut out each track's person or face, for training from pixels.

    Stores an array (student, frame, y, x, rgb) for each clip. It shows people as the video does, so
    keep it as carefully. --of face needs the extra `pose`.
    """
    own = {"of": of, "rate": rate, "size": size}
    step_flags.run_track_step("crops", own, files, video, output, run)
