"""`engage flow`."""

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import single_steps
from engage_cli.library.step_flags import FLOW_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage flow clips/ -o flow.zarr
engage flow clips/ -o raft.zarr --method raft-small --size 128
"""


@command(
    "device",
    "shard",
    "overwrite",
    "fps",
    "skip_bad",
    settings=step_flags.settings_bundle(FLOW_FLAGS),
)
def flow(
    options: RunOptions,
    videos: shared.Videos,
    output: shared.StoreOut,
    *,
    settings: GivenSettings,
) -> None:
    """Compute dense optical flow.

    Stores an array (step, uv, y, x) for each clip. Running again skips the clips that are done.
    """
    single_steps.flow(videos, output, settings=settings, options=options)
