from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage detect clips/ > detections.jsonl
engage detect clips/ --rate 2 | engage track > tracks.jsonl
"""


@shared.command("device", "shard", "skip_bad")
def detect(
    run: RunOptions,
    videos: shared.Videos,
    output: shared.LinesOut = None,
    preset: shared.Preset = None,
    window: shared.Window = None,
    model: step_flags.Detector = None,
    rate: step_flags.DetectRate = None,
    size: step_flags.DetectSize = None,
    score: step_flags.Score = None,
) -> None:
    """Find the people in each clip.

    Writes a line a clip with the boxes, scores and appearance vectors of its frames. The first and
    last frame are always looked at, and at least three.
    """
    from engage_cli.formats.lines import write_lines
    from engage_cli.steps.detect import detect

    own = {"model": model, "rate": rate, "size": size, "score": score}
    lines = detect(videos, {"preset": preset, "window": window, "detect": own}, run)
    write_lines(lines, output, "detections")
