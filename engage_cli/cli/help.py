"""The help pages. The man pages are made from the same parts."""

from collections.abc import Iterator
from typing import Any

from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "From a recording to a report": ("demo", "run", "measure", "report", "render"),
    "Labelling": ("label", "agree"),
    "Models": ("extract", "cv", "train", "predict", "score", "adapt"),
    "Single steps": ("normalize", "detect", "track", "flow", "tubes", "embed-scene", "merge"),
    "Steps on tracks": ("pose", "face", "crops", "histogram", "import"),
    "Looking at things": ("audit", "show", "models"),
}


def synopsis(command: Any) -> list[str]:
    words = [p.metavar for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p.param_type_name == "option"]
    words += [f"{p.opts[0]} {p.metavar}" for p in options if p.required]
    return [*words, "[OPTIONS]", *["COMMAND ..."] * isinstance(command, TyperGroup)]


def parameters(command: Any) -> Iterator[tuple[str, str]]:
    for parameter in (p for p in command.params if not p.hidden):
        is_option = parameter.param_type_name == "option"
        names = ", ".join([*parameter.opts, *parameter.secondary_opts]) if is_option else ""
        yield f"{names} {parameter.metavar or ''}".strip(), parameter.help


class _Page:
    epilog: str | None

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return synopsis(self)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for line in (self.epilog or "").strip().splitlines():
                formatter.write(f"  {line}\n")


class Command(_Page, TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Parameters"):
            formatter.write_dl(list(parameters(self)), col_max=24)


class Group(_Page, TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in COMMANDS.items():
            with formatter.section(title):
                rows = [(n.ljust(11), self.commands[n].get_short_help_str(80)) for n in names]
                formatter.write_dl(rows)
