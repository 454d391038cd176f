"""Man pages and the command reference, made from the commands themselves by `make docs`."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

from engage_cli import __version__
from engage_cli.cli.help import COMMAND_NAMES, COMMANDS, parameters, synopsis
from engage_cli.cli.main import app

_PROGRAM = "engage"


def _commands() -> dict[str, Any]:
    """Give the program and then each command, by how they are typed."""
    program: Any = typer.main.get_command(app)
    commands = {f"{_PROGRAM} {name}": program.commands[name] for name in COMMAND_NAMES}
    return {_PROGRAM: program, **commands}


def _synopsis(name: str, command: Any) -> str:
    return " ".join([name, *synopsis(command)])


def _paragraphs(command: Any) -> list[str]:
    return [" ".join(part.split()) for part in inspect.cleandoc(command.help).split("\n\n")]


def _page_name(name: str) -> str:
    return name.replace(" ", "-")


def _roff(text: str) -> str:
    """Escape text, so that no part of it is read as a request or typeset as a dash or a quote."""
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def _roff_list(heading: str, entries: Iterable[tuple[str, str]]) -> list[str]:
    rows = [f".SH {heading}"]
    for term, meaning in entries:
        rows += [".TP", f"\\fB{_roff(term)}\\fR", _roff(meaning)]
    return rows


def _man_page(name: str, command: Any) -> str:
    page = _page_name(name)
    summary, *description = _paragraphs(command)
    rows = [f'.TH {page.upper()} 1 "" "engage {__version__}" "engage manual"']
    rows += [".SH NAME", f"{page} \\- {summary[0].lower()}{summary[1:].removesuffix('.')}"]
    rows += [".SH SYNOPSIS", _roff(_synopsis(name, command))]
    rows += [".SH DESCRIPTION", _roff(summary)]
    for paragraph in description:
        rows += [".PP", _roff(paragraph)]
    rows += _roff_list("OPTIONS", parameters(command))
    if name == _PROGRAM:
        for heading, names in COMMANDS.items():
            pages = [
                (f"engage-{each}(1)", _paragraphs(command.commands[each])[0]) for each in names
            ]
            rows += _roff_list(heading.upper(), pages)
    rows += [".SH EXAMPLES", ".nf", *map(_roff, command.epilog.strip().splitlines()), ".fi"]
    if name != _PROGRAM:
        rows += [".SH SEE ALSO", "engage(1), for the exit status"]
    return "\n".join(rows) + "\n"


def _reference() -> str:
    rows = ["# Commands", "", "`make docs` writes this page and `man/` from the commands."]
    for name, command in _commands().items():
        rows += ["", f"## {name}", "", f"`{_synopsis(name, command)}`"]
        for paragraph in _paragraphs(command):
            rows += ["", paragraph]
        rows += ["", "| parameter | meaning |", "| --- | --- |"]
        rows += [f"| `{term}` | {meaning} |" for term, meaning in parameters(command)]
        rows += ["", "```sh", command.epilog.strip(), "```"]
    return "\n".join(rows) + "\n"


def pages() -> dict[Path, str]:
    """Make the man pages and docs/commands.md.

    Returns:
        The text of each, by its path in the checkout.
    """
    texts = {}
    for name, command in _commands().items():
        texts[Path("man", f"{_page_name(name)}.1")] = _man_page(name, command)
    texts[Path("docs", "commands.md")] = _reference()
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
