from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage train features/ --labels labels.csv --group subject -o model.engage
engage train tubes.zarr scene.zarr -o model.engage --streams motion
"""


@shared.command("device", "fps", "skip_bad", design=flags.design_flags, method=flags.method_flags)
def train(
    run: RunOptions,
    features: flags.FeaturePaths,
    output: Annotated[Path, shared.output("MODEL", "The model file to write.")],
    design: Any,
    method: Any,
    split: flags.Split = "grouped",
) -> None:
    """Train a model on labelled features.

    Validation, for early stopping and calibration, is on whole groups of the given clips. With
    --split official it is on the validation split, and the test split is left out.
    """
    from engage_cli.workflows.train import train

    train(features, output, replace(design, split=split), method, run)
