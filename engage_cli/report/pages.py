"""What all HTML pages share: their templates, and the check before one is replaced."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from engage_cli.formats.output import refuse_foreign
from engage_cli.report.score_text import figure, with_interval

TEMPLATES = Environment(
    loader=PackageLoader("engage_cli.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
"""The files in templates/. They escape all text that they are given."""
TEMPLATES.filters.update(figure=figure, with_interval=with_interval)

_HEAD_BYTES = 512
"""A page names its generator within this many bytes of its start."""


def check_page_output(path: Path, mark: str) -> None:
    """Refuse to replace any file but an earlier page of the same kind.

    Args:
        path: Where the page will be written. It need not exist.
        mark: The name that this kind of page has in its `generator` tag.

    Raises:
        EngageError: Something else is at that path.
    """

    def has_mark(existing: Path) -> bool:
        with existing.open("rb") as file:
            return mark.encode() in file.read(_HEAD_BYTES)

    refuse_foreign(path, has_mark, f"an {mark}")
