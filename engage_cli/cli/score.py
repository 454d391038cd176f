from typing import Any

from engage_cli.cli import learning_flags as flags
from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage predict model.engage other-features/ | engage score --labels other.csv
engage score predictions.jsonl --labels labels.csv | jq .balanced_accuracy.pooled
"""


@shared.command("skip_bad", design=flags.design_flags)
def score(run: RunOptions, design: Any, files: shared.LinesIn = None) -> None:
    """Score predictions against labels, such as those of another dataset.

    Prints the metrics of cv as JSON, beside the majority class's. On a scale it adds the mean
    squared error of levels from 0 to 1, which also compares two different scales.
    """
    import json

    from engage_cli.formats.lines import read_lines, write_text
    from engage_cli.learning.scoring import score

    found = score(read_lines(files or [], "predictions"), design, run.reporter)
    write_text([json.dumps(found, indent=1, allow_nan=False) + "\n"], None)
