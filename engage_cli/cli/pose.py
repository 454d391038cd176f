"""`engage pose`."""

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import track_steps
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.library.step_flags import POSE_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage pose -o pose.zarr
engage pose features/tracks.jsonl -o rcnn.zarr --model keypoint-rcnn
"""


@command(
    "device", "shard", "overwrite", "skip_bad", settings=step_flags.settings_bundle(POSE_FLAGS)
)
def pose(
    options: RunOptions,
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    video: step_flags.TrackedVideo = None,
    partial: shared.Partial = False,
    *,
    settings: GivenSettings,
) -> None:
    """Find each track's upper-body keypoints.

    Stores an array (student, step, channel) for each clip, with x, y and confidence of the nose,
    eyes, ears, shoulders, elbows and wrists. blazepose needs the extra `pose`.
    """
    tracks = files or STANDARD_STREAM
    track_steps.pose(
        tracks, output, video=video, partial=partial, settings=settings, options=options
    )
