"""What `label` did to its table, kept beside it, so that an older copy can be brought up to date.

Each change has a revision, which `label` writes into every row. A copy that a spreadsheet saves
thereby says which changes it has seen. Only the later ones are made again, so whatever a person
edited or deleted in it stays as they left it.
"""

import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict

from engage_cli.formats.table import Table, column_key, comparable
from engage_cli.formats.versions import check_format, format_name
from engage_cli.runtime.errors import EngageError

REVISION = "table_revision"
"""The column that says which change a table has last seen."""

_KIND = "label-journal"
_REVISION_BYTES = 4
_IDENTITY_COLUMNS = ("track", "start", "rater", "offered", "footage")
_Identity = tuple[str, ...]
"""A row's clip and its `_IDENTITY_COLUMNS`: who labelled which window, and why."""


class Change(TypedDict):
    """One row that was added or removed."""

    revision: str
    adds: bool
    """False for a removal."""
    cells: dict[str, str]


def journal_path(table: Path) -> Path:
    """Say where a table's journal is kept.

    Args:
        table: The table, or a link to it.

    Returns:
        A hidden file beside the table itself.
    """
    real = table.resolve()
    return real.with_name(f".{real.name}.journal")


def new_change(cells: Mapping[str, str], adds: bool) -> Change:
    """Make a change with a new revision.

    Args:
        cells: The row, by column.
        adds: Whether the row is added, and not removed.

    Returns:
        The change.
    """
    # The letter keeps a spreadsheet from reading it as a number.
    revision = f"r{secrets.token_hex(_REVISION_BYTES)}"
    return Change(revision=revision, adds=adds, cells=dict(cells))


@dataclass
class Journal:
    """The changes to one table, oldest first, and what it held before them."""

    first_revisions: list[str]
    """Those in the table when the journal began, if it came from elsewhere."""
    first_rows: list[list[str]]
    """The identities of its rows then, by which a copy without revisions is known."""
    changes: list[Change] = field(default_factory=list)

    @classmethod
    def begin(cls, table: Table) -> "Journal":
        """Start a journal.

        Args:
            table: As it is before any change.

        Returns:
            A journal without changes.
        """
        return cls(sorted(_revisions(table)), [list(row) for row in _identities(table)])

    @classmethod
    def read(cls, table: Path) -> "Journal | None":
        """Read a table's journal.

        Args:
            table: The table's path, not the journal's.

        Returns:
            The journal, or None if the table has none.

        Raises:
            EngageError: It is damaged, or of a newer format.
        """
        path = journal_path(table)
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            check_format(record, path, _KIND)
            return cls(record["first_revisions"], record["first_rows"], record["changes"])
        except (ValueError, KeyError):
            raise EngageError(
                f"{path}, the record of changes to {table}, is damaged. Delete it."
            ) from None

    def dumps(self) -> str:
        """Write the journal as JSON.

        Returns:
            The text of its file.
        """
        return json.dumps({"format": format_name(_KIND), **vars(self)})

    def unseen_by(self, table: Table) -> list[Change] | None:
        """Find the changes that are newer than a copy of the table.

        Args:
            table: The copy.

        Returns:
            The changes after the last that it has seen, or None if it is another table.
        """
        if revisions := _revisions(table):
            seen = [change["revision"] in revisions for change in self.changes]
            is_same_table = not revisions.isdisjoint(self.first_revisions)
        else:  # It is older than the first change, or has lost the column.
            rows = set(_identities(table))
            first_rows = {tuple(row) for row in self.first_rows}
            added = rows - first_rows
            seen = [
                change["adds"] and _identity(change["cells"]) in added for change in self.changes
            ]
            is_same_table = not rows or not rows.isdisjoint(first_rows)
        for position in reversed(range(len(seen))):
            if seen[position]:
                return self.changes[position + 1 :]
        return self.changes if is_same_table else None


def with_changes(table: Table, changes: Iterable[Change]) -> Table:
    """Make changes to a table.

    An added row takes the place of any that its rater gave that window for the same reason.

    Args:
        table: It is left as it is.
        changes: Oldest first.

    Returns:
        The rows that no change is about, followed by the added ones.
    """
    last_changes: dict[_Identity, Change] = {}
    for change in changes:
        identity = _identity(change["cells"])
        last_changes.pop(identity, None)  # Rows stay in the order of their last change.
        last_changes[identity] = change
    added = [change["cells"] for change in last_changes.values() if change["adds"]]

    untouched = [
        row
        for row, identity in zip(table.rows, _identities(table), strict=True)
        if identity not in last_changes
    ]
    names: dict[str, str] = {}
    for cells in added:
        names.update(cells)
    widened = with_columns(replace(table, rows=untouched), names.keys())

    last_line = table.rows[-1][0] if table.rows else 1
    rows = list(widened.rows)
    for line, cells in enumerate(added, last_line + 1):
        rows.append((line, tuple(cells.get(key, "") for key in widened.columns or [])))
    return replace(widened, rows=rows)


def with_columns(table: Table, names: Iterable[str]) -> Table:
    """Add empty columns to a table.

    Args:
        table: It is left as it is.
        names: The columns that it must have.

    Returns:
        The table, with those that it lacked after its last named column.
    """
    columns = table.columns or []
    new_names = [name for name in names if column_key(name) not in columns]
    blanks = ("",) * len(new_names)
    width = len(columns)
    return replace(
        table,
        heading=[*table.heading, *new_names],
        columns=[*columns, *map(column_key, new_names)],
        rows=[(line, cells[:width] + blanks + cells[width:]) for line, cells in table.rows],
    )


def _revisions(table: Table) -> set[str]:
    columns = table.columns or []
    if column_key(REVISION) not in columns:
        return set()
    position = columns.index(column_key(REVISION))
    return {comparable(cells[position]) for _, cells in table.rows} - {""}


def _identity(cells: Mapping[str, str]) -> _Identity:
    clip = cells.get("clip", "").strip()
    return clip, *(comparable(cells.get(key, "")) for key in _IDENTITY_COLUMNS)


def _identities(table: Table) -> list[_Identity]:
    columns = table.columns or []
    return [_identity(dict(zip(columns, cells, strict=False))) for _, cells in table.rows]
