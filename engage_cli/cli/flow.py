from typing import Any

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage flow clips/ -o flow.zarr
engage flow clips/ -o raft.zarr --method raft-small --size 128
"""


@shared.command(
    "device",
    "shard",
    "overwrite",
    "fps",
    "skip_bad",
    settings=step_flags.settings_flags("preset", "window", "flow"),
)
def flow(
    run: RunOptions,
    videos: shared.Videos,
    output: shared.StoreOut,
    *,
    settings: Any,
) -> None:
    """Compute dense optical flow.

    Stores an array (step, uv, y, x) for each clip. Running again skips the clips that are done.
    """
    from engage_cli.steps.flow import flow

    flow(videos, output, settings, run)
