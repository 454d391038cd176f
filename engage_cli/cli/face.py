from typing import Any

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage face -o face.zarr
engage face features/tracks.jsonl -o dense.zarr --rate 10
"""


@shared.command("shard", "overwrite", "skip_bad", settings=step_flags.settings_flags("face"))
def face(
    run: RunOptions,
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    video: step_flags.TrackedVideo = None,
    partial: shared.Partial = False,
    *,
    settings: Any,
) -> None:
    """Measure each track's head pose, eye gaze, blendshapes and landmarks.

    Stores an array (student, step, channel) for each clip. The channel `found` is 0 where there is
    no face. It needs the extra `pose`.
    """
    step_flags.run_track_step("face", settings, files, video, output, run, partial)
