"""`engage face`."""

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import track_steps
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.library.step_flags import FACE_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage face -o face.zarr
engage face features/tracks.jsonl -o dense.zarr --rate 10
"""


@command("shard", "overwrite", "skip_bad", settings=step_flags.settings_bundle(FACE_FLAGS))
def face(
    options: RunOptions,
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    video: step_flags.TrackedVideo = None,
    partial: shared.Partial = False,
    *,
    settings: GivenSettings,
) -> None:
    """Measure each track's head pose, eye gaze, blendshapes and landmarks.

    Stores an array (student, step, channel) for each clip. The channel `found` is 0 where there is
    no face. It needs the extra `pose`.
    """
    tracks = files or STANDARD_STREAM
    track_steps.face(
        tracks, output, video=video, partial=partial, settings=settings, options=options
    )
