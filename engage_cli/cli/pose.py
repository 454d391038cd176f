from typing import Any

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage pose -o pose.zarr
engage pose features/tracks.jsonl -o rcnn.zarr --model keypoint-rcnn
"""


@shared.command(
    "device", "shard", "overwrite", "skip_bad", settings=step_flags.settings_flags("pose")
)
def pose(
    run: RunOptions,
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    video: step_flags.TrackedVideo = None,
    partial: shared.Partial = False,
    *,
    settings: Any,
) -> None:
    """Find each track's upper-body keypoints.

    Stores an array (student, step, channel) for each clip, with x, y and confidence of the nose,
    eyes, ears, shoulders, elbows and wrists. blazepose needs the extra `pose`.
    """
    step_flags.run_track_step("pose", settings, files, video, output, run, partial)
