"""The templates, with all text escaped."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from engage_cli.formats.lines import refuse_foreign
from engage_cli.report.tables import figure, with_interval

TEMPLATES = Environment(
    loader=PackageLoader("engage_cli.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(figure=figure, with_interval=with_interval)


def check_page_output(path: Path, mark: str) -> None:
    """Refuse to replace a file that does not name this kind of page as its generator."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return mark.encode() in file.read(512)

    refuse_foreign(path, is_ours, f"an {mark}")
