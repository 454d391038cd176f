"""`engage tubes`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import single_steps
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.library.step_flags import TUBES_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage tubes --flow flow.zarr -o tubes.zarr
engage tubes tracks.jsonl --flow flow.zarr -o full.zarr --tokens mean --full
"""


@command("shard", "overwrite", "skip_bad", settings=step_flags.settings_bundle(TUBES_FLAGS))
def tubes(
    options: RunOptions,
    flow: Annotated[Path, shared.option(metavar="STORE", help="The flow of the same clips.")],
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    partial: shared.Partial = False,
    *,
    settings: GivenSettings,
) -> None:
    """Turn the flow under each track into motion tokens.

    Stores an array (student, step, channel) for each clip. The last channel is 1 where the student
    is present. The store is finished once every clip of the flow has had its tracks.
    """
    tracks = files or STANDARD_STREAM
    single_steps.tubes(
        tracks, output, flow=flow, partial=partial, settings=settings, options=options
    )
