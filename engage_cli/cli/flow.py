from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage flow clips/ -o flow.zarr
engage flow clips/ -o raft.zarr --method raft-small
"""


@shared.command("device", "shard", "overwrite", "skip_bad")
def flow(
    run: RunOptions,
    videos: shared.Videos,
    output: shared.StoreOut,
    preset: shared.Preset = None,
    window: shared.Window = None,
    method: step_flags.Method = None,
    rate: step_flags.FlowRate = None,
    size: step_flags.FlowSize = None,
) -> None:
    """Compute dense optical flow.

    Stores an array (step, uv, y, x) for each clip. Running again skips the clips that are done.
    """
    from engage_cli.steps.flow import flow

    own = {"method": method, "rate": rate, "size": size}
    flow(videos, output, {"preset": preset, "window": window, "flow": own}, run)
