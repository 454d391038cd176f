"""`engage normalize`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library.step_flags import NORMALIZE_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage normalize raw/ -o clips/ > manifest.jsonl
engage normalize raw/ -o clips.zarr --preset paper
"""


@command("shard", "overwrite", "fps", "skip_bad")
def normalize(
    options: RunOptions,
    videos: Annotated[
        list[Path],
        shared.argument("VIDEO...", "Video files, folders of them, or the output of normalize."),
    ],
    output: Annotated[
        Path, shared.output("PATH", "A folder for MP4s, or a name ending in .zarr for frames.")
    ],
    preset: shared.Preset = None,
    rate: Annotated[
        float | None,
        shared.option(metavar="FPS", help="The frame rate. Default: the recording's; paper: 30."),
    ] = None,
    size: Annotated[
        int | None,
        shared.option(metavar="PIXELS", help="The longer side. Default: unchanged; paper: 224."),
    ] = None,
) -> None:
    """Write upright, constant-rate copies without sound or metadata.

    Each recording becomes one file with square pixels, and a line of the manifest on stdout says
    what was changed. The paper preset also loops or cuts a clip to 10 s, letterboxes it, and
    rejects it if its timestamps have a gap of over 2 s. Other commands read raw video too, so
    this step is optional.
    """
    from engage_cli.formats.lines import write_lines
    from engage_cli.steps.normalize import normalize

    settings = NORMALIZE_FLAGS.settings({"preset": preset, "rate": rate, "size": size})
    manifest = normalize(videos, output, settings, options)
    with suppress(BrokenPipeError):
        write_lines(manifest, None, "manifest")
    for _ in manifest:  # The clips are the job, whether or not anyone reads the manifest.
        pass
