"""The `engage` program."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from io import TextIOWrapper
from keyword import iskeyword
from typing import Annotated

import typer

from engage_cli import __version__
from engage_cli.cli.help import COMMAND_NAMES, Command, Group
from engage_cli.runtime.process import tune_process

EXAMPLES = """
engage run lesson.mp4 -o lesson/
engage extract clips/ -o features/
engage cv features/ --labels labels.csv --group subject -o cv/
engage train features/ --labels labels.csv -o model.engage
engage predict model.engage lesson.mp4 > predictions.jsonl
"""


# Plain help, since importing rich would take longer than everything else in `--help`.
app = typer.Typer(
    cls=Group,
    epilog=EXAMPLES,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(asked: bool) -> None:
    if asked:
        typer.echo(f"engage {__version__}")
        raise typer.Exit


@app.callback()
def engage(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")] = False,
) -> None:
    """Recognise observable engagement in classroom video.

    Data goes to stdout and messages to stderr. The exit status is 0 when done, 1 on failure, 2 for
    wrong usage, and 3 when some inputs were rejected or damaged and everything sound was written.
    """


def _add_commands() -> None:
    """Each command has a file of its name, with its `EXAMPLES` and a handler of that name."""
    for name in COMMAND_NAMES:
        identifier = name.replace("-", "_")
        if iskeyword(identifier):
            identifier += "_"
        module = import_module(f"engage_cli.cli.{identifier}")
        app.command(name, cls=Command, epilog=module.EXAMPLES)(getattr(module, identifier))


_add_commands()


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command in this process.

    Args:
        arguments: The words after `engage`. By default those of this process.

    Returns:
        The exit status.
    """
    try:
        app(args=arguments, prog_name="engage")
    except SystemExit as done:
        return int(done.code or 0)
    return 0


def main() -> None:
    """Run the command that this process was started with, and end the process."""
    tune_process()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = run()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Every output is committed by now. An orderly exit would wait for a batch that nobody wants
    # any more, and then spend a second taking torch apart.
    os._exit(status)
