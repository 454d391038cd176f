"""`engage merge`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import features
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage merge parts/* -o features/
engage merge flow0.zarr flow1.zarr -o flow.zarr
"""


@command()
def merge(
    options: RunOptions,
    inputs: Annotated[
        list[Path], shared.argument("PART...", "Stores of one kind, or folders of features.")
    ],
    output: Annotated[Path, shared.output("PATH", "The store or the folder to write.")],
    partial: Annotated[
        bool, shared.option("--partial", help="Go on without the shards that are missing.")
    ] = False,
    overwrite: Annotated[
        bool, shared.option("--overwrite", help="Replace the store or features at the output.")
    ] = False,
) -> None:
    """Join the outputs of shards into one.

    Refuses mixed settings, unfinished stores, missing shards and two different clips under one id.
    Clips are linked, or copied across file systems, and the output appears only once it is whole.
    The inputs stay as they are. Lines need no merging: join them with cat.
    """
    features.merge(inputs, output, partial=partial, overwrite=overwrite, options=options)
