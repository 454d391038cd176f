"""`engage detect`."""

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library.step_flags import DETECT_FLAGS
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ > detections.jsonl
engage detect clips/ --rate 2 | engage track > tracks.jsonl
engage detect photos/ | engage track > tracks.jsonl
"""


@command(
    "device",
    "shard",
    "fps",
    "skip_bad",
    settings=step_flags.settings_bundle(DETECT_FLAGS),
)
def detect(
    options: RunOptions,
    videos: shared.Videos,
    output: shared.LinesOut = None,
    *,
    settings: GivenSettings,
) -> None:
    """Find the people in each clip.

    Writes a line a clip with the boxes, faces, scores and colours of its frames. Faces are found,
    and never compared. The first and last frame are always looked at, and at least three.
    A picture is a clip of one frame.
    """
    from engage_cli.formats.lines import write_lines
    from engage_cli.steps.detect import detect

    write_lines(detect(videos, settings, options), output, "detections")
