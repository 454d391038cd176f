"""Man pages and the command reference, made from the commands themselves by `make docs`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from engage_cli import __version__
from engage_cli.cli.help import COMMANDS, parameters, synopsis
from engage_cli.cli.main import app


def _commands() -> Iterator[tuple[str, Any]]:
    group: Any = typer.main.get_command(app)
    yield "engage", group
    for names in COMMANDS.values():
        yield from ((f"engage {name}", group.commands[name]) for name in names)


def _synopsis(name: str, command: Any) -> str:
    return " ".join([name, *synopsis(command)])


def _paragraphs(command: Any) -> list[str]:
    return [" ".join(part.split()) for part in inspect.cleandoc(command.help).split("\n\n")]


def _roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def man_page(name: str, command: Any) -> str:
    page, (summary, *description) = name.replace(" ", "-"), _paragraphs(command)
    rows = [f'.TH {page.upper()} 1 "" "engage {__version__}" "engage manual"']
    rows += [".SH NAME", f"{page} \\- {summary[0].lower()}{summary[1:-1]}"]
    rows += [".SH SYNOPSIS", _roff(_synopsis(name, command)), ".SH DESCRIPTION", _roff(summary)]
    rows += [row for paragraph in description for row in (".PP", _roff(paragraph))]
    sections = {"OPTIONS": list(parameters(command))}
    for title, names in COMMANDS.items() if name == "engage" else ():
        sections[title.upper()] = [
            (f"engage-{n}(1)", _paragraphs(command.commands[n])[0]) for n in names
        ]
    for title, entries in sections.items():
        rows.append(f".SH {title}")
        rows += [
            r for term, help in entries for r in (".TP", f"\\fB{_roff(term)}\\fR", _roff(help))
        ]
    rows += [".SH EXAMPLES", ".nf", *map(_roff, command.epilog.strip().splitlines()), ".fi"]
    rows += [".SH SEE ALSO", "engage(1), for the exit status"] * (name != "engage")
    return "\n".join(rows) + "\n"


def reference() -> str:
    rows = ["# Commands", "", "`make docs` writes this page and `man/` from the commands."]
    for name, command in _commands():
        rows += ["", f"## {name}", "", f"`{_synopsis(name, command)}`"]
        rows += [row for paragraph in _paragraphs(command) for row in ("", paragraph)]
        rows += ["", "| parameter | meaning |", "| --- | --- |"]
        rows += [f"| `{term}` | {help} |" for term, help in parameters(command)]
        rows += ["", "```sh", command.epilog.strip(), "```"]
    return "\n".join(rows) + "\n"


def pages() -> dict[Path, str]:
    """Give the text of every generated file, by its path in the checkout."""
    found = {Path("man", f"{n.replace(' ', '-')}.1"): man_page(n, c) for n, c in _commands()}
    return {**found, Path("docs", "commands.md"): reference()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
