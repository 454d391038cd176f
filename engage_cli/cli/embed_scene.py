from typing import Any

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage embed-scene clips/ -o scene.zarr
engage embed-scene clips/ -o vit.zarr --model google/vit-base-patch16-224
"""


@shared.command(
    "device",
    "shard",
    "overwrite",
    "fps",
    "skip_bad",
    settings=step_flags.settings_flags("preset", "window", "scene"),
)
def embed_scene(
    run: RunOptions,
    videos: shared.Videos,
    output: shared.StoreOut,
    *,
    settings: Any,
) -> None:
    """Embed the whole picture with a frozen backbone.

    Stores an array (frame, token, feature) for each clip: the whole picture's token, and from an
    image model a coarse grid of patches.
    """
    from engage_cli.steps.scene import embed_scene

    embed_scene(videos, output, settings, run)
