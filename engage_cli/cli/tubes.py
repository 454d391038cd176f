from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ | engage track | engage tubes --flow flow.zarr -o tubes.zarr
engage tubes tracks.jsonl --flow flow.zarr -o full.zarr --tokens mean --full
"""


@shared.command(
    "shard", "overwrite", "skip_bad", settings=step_flags.settings_flags("preset", "tubes")
)
def tubes(
    run: RunOptions,
    flow: Annotated[Path, shared.option(metavar="STORE", help="The flow of the same clips.")],
    output: shared.StoreOut,
    files: shared.LinesIn = None,
    partial: shared.Partial = False,
    *,
    settings: Any,
) -> None:
    """Turn the flow under each track into motion tokens.

    Stores an array (student, step, channel) for each clip. The last channel is 1 where the student
    is present. The store is finished once every clip of the flow has had its tracks.
    """
    from engage_cli.formats.lines import read_lines
    from engage_cli.steps.tubes import tubes

    lines = read_lines(files or [], "tracks", allow_empty=bool(run.shard))
    tubes(lines, flow, output, settings, run, files or ["-"], partial)
