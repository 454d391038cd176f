"""`engage train`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import modelling
from engage_cli.library.design import DEFAULT_SPLIT
from engage_cli.library.keywords import DesignKeywords, MethodKeywords
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage train features/ --labels labels.csv --group subject -o model.engage
engage train tubes.zarr scene.zarr -o model.engage --streams motion
"""


@command("device", "fps", "skip_bad", design=flags.DESIGN, method=flags.METHOD)
def train(
    options: RunOptions,
    features: flags.FeaturePaths,
    output: Annotated[Path, shared.output("MODEL", "The model file to write.")],
    design: DesignKeywords,
    method: MethodKeywords,
    split: flags.Split = DEFAULT_SPLIT,
) -> None:
    """Train a model on labelled features.

    Validation, for early stopping and calibration, is on whole groups of the given clips. With
    --split official it is on the validation split, and the test split is left out.
    """
    modelling.train(features, output, split=split, options=options, **design, **method)
