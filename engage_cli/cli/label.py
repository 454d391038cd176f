from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage label features/ -o labels.csv --rater a
engage label lessons/ -o onoff.csv --rater b --classes off,on --rubric rubric.txt
engage label features/ -o students.csv --rater a --tracks
engage label features/ -o labels.csv --rater c --resolve
"""


@shared.command("fps", "skip_bad")
def label(
    run: RunOptions,
    inputs: Annotated[
        list[Path],
        shared.argument("INPUT...", "Videos or folders of them, a folder of features, or both."),
    ],
    output: Annotated[Path, shared.output("TABLE", "The CSV table to write or to continue.")],
    rater: Annotated[str, shared.option(metavar="NAME", help="Whose labels these are.")],
    classes: Annotated[
        str, shared.option(metavar="A,B,...", help="The classes. Default: low,mid,high.")
    ] = "low,mid,high",
    rubric: Annotated[
        Path | None, shared.option(metavar="FILE", help="Plain text to show beside the video.")
    ] = None,
    tracks: Annotated[
        bool, shared.option("--tracks", help="Code one highlighted student. Needs features.")
    ] = False,
    sample: Annotated[
        int,
        shared.option(metavar="N", min=0, help="Random windows for every rater. Default: 100."),
    ] = 100,
    seed: Annotated[
        int, shared.option(metavar="N", min=0, max=2**32 - 1, help="Seeds the sample. Default: 0.")
    ] = 0,
    resolve: Annotated[
        bool, shared.option("--resolve", help="Offer only the ties between raters.")
    ] = False,
    window: shared.Window = None,
    port: Annotated[
        int, shared.option(metavar="N", min=0, max=65535, help="Default: any free port.")
    ] = 0,
) -> None:
    """Label windows of video in a browser, a key each.

    Prints the address of a page that only this machine can reach, and serves it until Ctrl-C. Each
    label is on disk at once, in a table that train and cv read, and several raters may share it.

    Every rater first codes the same random sample. After that, given features, come the windows
    that a model doubts most. These are marked, and cv never scores them.
    """
    from engage_cli.report.label_page import page_files, read_rubric
    from engage_cli.report.label_server import LabelServer
    from engage_cli.workflows.label import Plan, Sitting

    names = [" ".join(name.split()) for name in classes.split(",") if name.strip()]
    plan = Plan(rater, names, tracks, sample, seed, resolve, window)
    files = page_files(rater, names, read_rubric(rubric, names, tracks), tracks)
    with closing(Sitting(inputs, output, plan, run)) as sitting:
        if sitting.state()["window"] is None:
            run.reporter.note(f"label: {'no tie' if resolve else 'nothing'} is left to label.")
        else:
            with LabelServer(sitting, files, port) as server, suppress(KeyboardInterrupt):
                run.reporter.note("label: open this address in a browser. Ctrl-C ends the sitting.")
                shared.print_rows([server.url])
                server.serve_forever()
        run.reporter.note(sitting.summary())
