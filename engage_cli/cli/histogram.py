from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage predict actions.engage features/ | engage histogram --features features/ > histogram.jsonl
engage histogram actions.jsonl --features features/ --target camera --seconds 60
"""


@shared.command("shard", "skip_bad")
def histogram(
    run: RunOptions,
    files: shared.LinesIn = None,
    output: shared.LinesOut = None,
    features: Annotated[
        list[Path] | None,
        shared.option(metavar="PATH", help="Rejoin tracks by seat, and add gaze if it has faces."),
    ] = None,
    target: shared.Target = None,
    seconds: Annotated[
        int, shared.option(metavar="N", min=1, max=7200, help="The period. Default: 120.")
    ] = 120,
) -> None:
    """Count each student's actions and gaze for every two minutes.

    Reads the predictions of a posec3d model, from predict or cv. train, cv and predict take the
    file that it writes.
    """
    from engage_cli.formats.lines import read_lines, write_lines
    from engage_cli.steps.histogram import histogram

    lines = read_lines(files or [], "predictions", allow_empty=bool(run.shard))
    write_lines(histogram(lines, features or (), target, seconds, run), output, "histogram")
