from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli import shared, step_flags
from engage_cli.runtime.errors import UsageError
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import EXTRACT, FURTHER

EXAMPLES = """
engage extract clips/ -o features/
engage extract clips/ -o part0/ --shard 0/4
engage extract clips/ -o features/ --with pose,face
engage extract clips/ -o features/ --ray local
"""


@shared.command(
    "device",
    "shard",
    "overwrite",
    "fps",
    "skip_bad",
    settings=step_flags.settings_flags("preset", "window", *EXTRACT, *FURTHER, prefix=True),
)
def extract(
    run: RunOptions,
    videos: shared.Videos,
    output: Annotated[Path, shared.output("FOLDER", "The folder to write or to continue.")],
    with_: step_flags.With = None,
    ray: shared.Ray = None,
    *,
    settings: Any,
) -> None:
    """Make every feature from one decode.

    Writes tracks.jsonl, tubes.zarr and scene.zarr, as detect, track, flow, tubes and embed-scene
    would. cv, train and predict take the folder. Running again skips the clips that are done.
    The steps of --with share a second decode, once the tracks are known.
    """
    from engage_cli.steps.extract import extract

    kinds = ["tubes", "scene", *step_flags.further_steps(with_)]
    if idle := [step for step in FURTHER if step in settings and step not in kinds]:
        raise UsageError(f"The flags of {idle[0]} need --with {idle[0]}.")
    extract(videos, output, settings, replace(run, ray=ray), kinds)
