"""`engage crops`."""

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import track_steps
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.library.step_flags import CROPS_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage crops -o crops.zarr
engage crops features/tracks.jsonl -o faces.zarr --of face --rate 2 --size 112
"""


@command("shard", "overwrite", "skip_bad", settings=step_flags.settings_bundle(CROPS_FLAGS))
def crops(
    options: RunOptions,
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    video: step_flags.TrackedVideo = None,
    partial: shared.Partial = False,
    *,
    settings: GivenSettings,
) -> None:
    """Cut out each track's person or face, for training from pixels.

    Stores an array (student, frame, y, x, rgb) for each clip. It shows people as the video does, so
    keep it as carefully. --of face needs the extra `pose`.
    """
    tracks = files or STANDARD_STREAM
    track_steps.crops(
        tracks, output, video=video, partial=partial, settings=settings, options=options
    )
