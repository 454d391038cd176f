"""`engage embed-scene`."""

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import single_steps
from engage_cli.library.step_flags import SCENE_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage embed-scene clips/ -o scene.zarr
engage embed-scene clips/ -o vit.zarr --model google/vit-base-patch16-224
"""


@command(
    "device",
    "shard",
    "overwrite",
    "fps",
    "skip_bad",
    settings=step_flags.settings_bundle(SCENE_FLAGS),
)
def embed_scene(
    options: RunOptions,
    videos: shared.Videos,
    output: shared.StoreOut,
    *,
    settings: GivenSettings,
) -> None:
    """Embed the whole picture with a frozen backbone.

    Stores an array (frame, token, feature) for each clip: the whole picture's token, and from an
    image model a coarse grid of patches.
    """
    single_steps.embed_scene(videos, output, settings=settings, options=options)
