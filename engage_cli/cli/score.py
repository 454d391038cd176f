"""`engage score`."""

import json

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import modelling
from engage_cli.library.arguments import STANDARD_STREAM
from engage_cli.library.keywords import DesignKeywords
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage predict model.engage other-features/ | engage score --labels other.csv
engage score predictions.jsonl --labels labels.csv | jq .balanced_accuracy.pooled
"""


@command("skip_bad", design=flags.DESIGN)
def score(options: RunOptions, design: DesignKeywords, files: shared.LinesIn = None) -> None:
    """Score predictions against labels, such as those of another dataset.

    Prints the metrics of cv as JSON, beside the majority class's. On a scale it adds the mean
    squared error of levels from 0 to 1, which also compares two different scales.
    """
    from engage_cli.formats.output import write_text

    metrics = modelling.score(files or STANDARD_STREAM, options=options, **design)
    write_text([json.dumps(metrics, indent=1, allow_nan=False) + "\n"], None)
