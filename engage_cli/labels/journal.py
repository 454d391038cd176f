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

from engage_cli.formats.common import Json, check_format, format_name
from engage_cli.formats.table import Table, column_key, comparable
from engage_cli.runtime.errors import EngageError

REVISION = "table_revision"
_KIND = "label-journal"
_IDENTITY = ("track", "start", "rater", "offered", "footage")
_Identity = tuple[str, ...]


def journal_path(table: Path) -> Path:
    real = table.resolve()
    return real.with_name(f".{real.name}.journal")


def new_change(cells: Mapping[str, str], adds: bool) -> Json:
    # The letter keeps a spreadsheet from reading it as a number.
    return {"revision": f"r{secrets.token_hex(4)}", "adds": adds, "cells": dict(cells)}


@dataclass
class Journal:
    first_revisions: list[str]
    """Those in the table when the journal began, if it came from elsewhere."""
    first_rows: list[list[str]]
    """The identities of its rows then, by which a copy without revisions is known."""
    changes: list[Json] = field(default_factory=list)

    @classmethod
    def begin(cls, table: Table) -> "Journal":
        return cls(sorted(_revisions(table)), [list(row) for row in _identities(table)])

    @classmethod
    def read(cls, table: Path) -> "Journal | None":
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
        return json.dumps({"format": format_name(_KIND), **vars(self)})

    def unseen_by(self, table: Table) -> list[Json] | None:
        """Give the changes that are newer than this copy, or None if it is another table."""
        if revisions := _revisions(table):
            seen = [change["revision"] in revisions for change in self.changes]
            related = not revisions.isdisjoint(self.first_revisions)
        else:  # It is older than the first change, or has lost the column.
            rows, first = set(_identities(table)), set(map(tuple, self.first_rows))
            added = rows - first
            seen = [one["adds"] and _identity(one["cells"]) in added for one in self.changes]
            related = not rows or not rows.isdisjoint(first)
        if any(seen):
            return self.changes[len(seen) - seen[::-1].index(True) :]
        return self.changes if related else None


def changed(table: Table, changes: Iterable[Json]) -> Table:
    """Make the changes. A row takes the place of any that its rater gave that window so."""
    final: dict[_Identity, Json] = {}
    for change in changes:
        identity = _identity(change["cells"])
        final.pop(identity, None)  # Rows stay in the order of their last change.
        final[identity] = change
    added = [change["cells"] for change in final.values() if change["adds"]]
    rows = zip(table.rows, _identities(table), strict=True)
    kept = replace(table, rows=[row for row, identity in rows if identity not in final])
    kept = with_columns(kept, {name: None for cells in added for name in cells})
    line = table.rows[-1][0] if table.rows else 1
    new = [
        (line + n, tuple(cells.get(key, "") for key in kept.columns or []))
        for n, cells in enumerate(added, 1)
    ]
    return replace(kept, rows=[*kept.rows, *new])


def with_columns(table: Table, names: Iterable[str]) -> Table:
    columns = table.columns or []
    new = [name for name in names if column_key(name) not in columns]
    width = len(columns)
    return replace(
        table,
        heading=[*table.heading, *new],
        columns=[*columns, *map(column_key, new)],
        rows=[(n, (*cells[:width], *[""] * len(new), *cells[width:])) for n, cells in table.rows],
    )


def _revisions(table: Table) -> set[str]:
    if column_key(REVISION) not in (columns := table.columns or []):
        return set()
    position = columns.index(column_key(REVISION))
    return {comparable(cells[position]) for _, cells in table.rows} - {""}


def _identity(cells: Mapping[str, str]) -> _Identity:
    return cells.get("clip", "").strip(), *(comparable(cells.get(key, "")) for key in _IDENTITY)


def _identities(table: Table) -> list[_Identity]:
    columns = table.columns or []
    return [_identity(dict(zip(columns, cells, strict=False))) for _, cells in table.rows]
