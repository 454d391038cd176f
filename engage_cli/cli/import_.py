"""`engage import`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import features
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage import openface/ -o features/face.zarr
engage import marlin/ -o features/embedding.zarr --name marlin-large
"""


@command("shard", "overwrite", "skip_bad")
def import_(
    options: RunOptions,
    files: Annotated[
        list[Path], shared.argument("FILE...", "OpenFace CSVs, or .npy or .pt arrays; or folders.")
    ],
    output: shared.StoreOut,
    window: shared.Window = None,
    name: Annotated[
        str,
        shared.option(metavar="TEXT", help="Whose embeddings they are. A model takes only these."),
    ] = features.EMBEDDING_NAME,
) -> None:
    """Make a store of what other tools measured.

    CSVs of OpenFace 1 or 2 give a face store, with failed rows masked. Arrays of (features) or
    (steps, features), one for each clip, give an embedding store. Ids come from the files' paths.
    """
    features.import_(files, output, window=window, name=name, options=options)
