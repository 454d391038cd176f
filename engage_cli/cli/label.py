"""`engage label`."""

from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.cli.handler import command
from engage_cli.library import keywords, labelling
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage label features/ -o labels.csv --rater a
engage label lessons/ -o onoff.csv --rater b --classes off,on --rubric rubric.txt
engage label features/ -o students.csv --rater a --tracks
engage label features/ -o labels.csv --rater c --resolve
"""


@command("fps", "skip_bad")
def label(
    options: RunOptions,
    inputs: Annotated[
        list[Path],
        shared.argument("INPUT...", "Videos, pictures or their folders, features, or both."),
    ],
    output: Annotated[Path, shared.output("TABLE", "The CSV table to write or to continue.")],
    rater: Annotated[str, shared.option(metavar="NAME", help="Whose labels these are.")],
    classes: Annotated[
        str, shared.option(metavar="A,B,...", help="The classes. Default: low,mid,high.")
    ] = labelling.DEFAULT_CLASSES,
    rubric: Annotated[
        Path | None, shared.option(metavar="FILE", help="Plain text to show beside the video.")
    ] = None,
    tracks: Annotated[
        bool, shared.option("--tracks", help="Code one highlighted student. Needs features.")
    ] = False,
    sample: Annotated[
        int,
        shared.option(
            metavar="N",
            within=keywords.SampleSize,
            help="Random windows for every rater. Default: 100.",
        ),
    ] = labelling.DEFAULT_SAMPLE,
    seed: Annotated[
        int, shared.option(metavar="N", within=keywords.Seed, help="Seeds the sample. Default: 0.")
    ] = 0,
    resolve: Annotated[
        bool, shared.option("--resolve", help="Offer only the ties between raters.")
    ] = False,
    window: shared.Window = None,
    port: Annotated[
        int, shared.option(metavar="N", within=keywords.Port, help="Default: any free port.")
    ] = labelling.ANY_PORT,
) -> None:
    """Label windows of video in a browser, a key each.

    Prints the address of a page that only this machine can reach, and serves it until Ctrl-C. Each
    label is on disk at once, in a table that train and cv read, and several raters may share it.

    Every rater first codes the same random sample. After that, given features, come the windows
    that a model doubts most. These are marked, and cv never scores them.
    """
    labelling.label(
        inputs,
        output,
        rater=rater,
        classes=classes,
        rubric=rubric,
        tracks=tracks,
        sample=sample,
        seed=seed,
        resolve=resolve,
        window=window,
        port=port,
        options=options,
    )
