"""Which tables hold the labels, and how they are to be read. `engage_cli.labels` reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engage_cli.formats.table import comparable


@dataclass(frozen=True)
class LabelSource:
    """Where labels come from. Without `tables`, a clip's folder is its label."""

    tables: Sequence[Path] = ()
    label_column: str | None = None
    clip_column: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    """New names for classes. An empty one drops the class."""
    classes: Sequence[str] = ()
    """The order of an ordinal scale."""

    @property
    def rename(self) -> dict[str, str]:
        return {comparable(old): comparable(new) for old, new in self.mapping.items()}
