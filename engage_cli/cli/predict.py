"""`engage predict`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage predict model.engage lesson.mp4 > predictions.jsonl
engage predict model.engage features/ | jq -r '[.clip, .label] | @tsv'
"""


@command("device", "shard", "fps", "skip_bad")
def predict(
    options: RunOptions,
    model: Annotated[Path, shared.argument("MODEL", "A model file from train.")],
    inputs: Annotated[
        list[Path], shared.argument("INPUT...", "Videos, images or folders of them, or features.")
    ],
    output: shared.LinesOut = None,
) -> None:
    """Give each clip a label, from video or from features.

    Writes a line a clip with the label, each class's probability, each student's weight in the
    prediction and the gate between motion and scene. Video is extracted with the settings that the
    model recorded; features made with other settings are refused. A model of single students gives
    each their own label, and the clip their average.
    """
    from engage_cli.formats.lines import write_lines
    from engage_cli.workflows.predict import predict

    write_lines(predict(model, inputs, options), output, "predictions")
