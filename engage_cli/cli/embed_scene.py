from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage embed-scene clips/ -o scene.zarr
engage embed-scene clips/ -o vit.zarr --model google/vit-base-patch16-224
"""


@shared.command("device", "shard", "overwrite", "skip_bad")
def embed_scene(
    run: RunOptions,
    videos: shared.Videos,
    output: shared.StoreOut,
    preset: shared.Preset = None,
    window: shared.Window = None,
    model: step_flags.SceneModel = None,
    frames: step_flags.SceneFrames = None,
    size: step_flags.SceneSize = None,
) -> None:
    """Embed the whole picture with a frozen backbone.

    Stores an array (frame, token, feature) for each clip: the whole picture's token, and from an
    image model a coarse grid of patches.
    """
    from engage_cli.steps.scene import embed_scene

    own = {"model": model, "frames": frames, "size": size}
    embed_scene(videos, output, {"preset": preset, "window": window, "scene": own}, run)
