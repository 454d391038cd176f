"""`engage run`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared, step_flags
from engage_cli.cli.handler import command
from engage_cli.library import lessons
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage run lesson.mp4 -o lesson/
engage run recordings/ -o lessons/ --model model.engage --exclude unseated
"""


@command("device", "overwrite", "fps", "skip_bad")
def run(
    options: RunOptions,
    videos: shared.Videos,
    output: Annotated[Path, shared.output("FOLDER", "The folder to write or to continue.")],
    model: shared.ModelFile = None,
    with_: step_flags.With = None,
    exclude: shared.Exclude = None,
    target: shared.Target = None,
    window: shared.Window = None,
) -> None:
    """Turn recordings into a timeline and a report.

    Writes timeline.jsonl, timeline.csv and report.html beside the features, which label, cv and
    train take too. Without a model the timeline has observable measures, which are no engagement
    level. With one it gains the level and its uncertainty. Running again skips what is done,
    and keeps the earlier flags. --exclude none, --model none and --target auto drop them.
    """
    lessons.run(
        videos,
        output,
        model=model,
        with_=with_,
        exclude=exclude,
        target=target,
        window=window,
        options=options,
    )
