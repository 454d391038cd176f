"""The table that `label` writes, which several raters and a spreadsheet may take turns with."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.extensions import TABLE, check_extension
from engage_cli.formats.table import Table, column_key, read_tables
from engage_cli.labels.journal import (
    REVISION,
    Journal,
    changed,
    journal_path,
    new_change,
    with_columns,
)
from engage_cli.labels.rows import Row, read_rows
from engage_cli.runtime.errors import EngageError, UsageError, count
from engage_cli.runtime.files import locked, scratch, writing
from engage_cli.runtime.reporter import Reporter

_NEEDED = {"clip", "label", "rater"}


class LabelTable:
    """Every change reads the file anew under a lock, and replaces it whole.

    Appending would mix separators and encodings in a file that a spreadsheet has saved.
    """

    def __init__(self, path: Path, reporter: Reporter | None = None) -> None:
        check_extension(path, TABLE)
        if str(path) == "-":
            raise UsageError(f"{path}: labels are written to a CSV file. Name one, as labels.csv.")
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is no file. Name a table, as labels.csv.")
        self.path, self._real = path, path.resolve()
        self._reporter = reporter or Reporter()
        # The scratch folder fails now, and not at the first label.
        with writing(path), scratch(self._real), locked(self._real.parent):
            if self._is_blank():  # Whoever removes the table wants to start anew.
                journal_path(path).unlink(missing_ok=True)

    def rows(self) -> list[Row]:
        with locked(self._real.parent):
            table = self._read()
            rows = read_rows([self.path], "label", "clip", (), {}) if table.rows else []
        for role in ("start", "end", "track"):  # A new column of that name would hide the old one.
            if rows and role in rows[0].taken and role not in (table.columns or []):
                raise EngageError(
                    f"{self.path} has another name for the column {role}. Name it so."
                )
        return rows

    def add(self, cells: Mapping[str, str]) -> None:
        """Add a row, in the place of any that its rater gave this window for the same reason."""
        self._update([new_change(cells, adds=True)])

    def remove(self, cells: Mapping[str, str]) -> None:
        self._update([new_change(cells, adds=False)])

    def restore(self) -> None:
        """If a spreadsheet has saved an older copy, make the changes since then again."""
        if not self._is_blank():
            self._update([])

    def _is_blank(self) -> bool:
        return not self._real.exists() or not self._real.stat().st_size

    def _read(self) -> Table:
        if self._is_blank():
            return Table(self.path, str(self.path), [], [])
        table = read_tables(self._real, _NEEDED, may_be_empty=True)[0]
        if not set(table.columns or []) >= _NEEDED:
            raise EngageError(
                f"{self.path} exists and lacks the columns clip, label and rater, so it is not "
                "from `engage label`. Choose another output, or move it."
            )
        return table

    def _update(self, changes: list[Json]) -> None:
        real = self._real
        with writing(self.path), scratch(real) as folder, locked(real.parent):
            found, journal = self._read(), Journal.read(real)
            unseen = journal.unseen_by(found) if journal else None
            if journal is None or unseen is None:
                journal, unseen = Journal.begin(found), []
            if not unseen and not changes:
                return
            restored = changed(found, unseen)
            journal.changes += changes
            text = _text(changed(restored, changes), journal.changes[-1]["revision"])
            # The journal comes first: a table that is behind it is mended like any older copy.
            files = {journal_path(real): journal.dumps(), real: text}
            for n, content in enumerate(files.values()):
                (folder / str(n)).write_text(content, "utf-8", "backslashreplace")
                if real.exists():
                    shutil.copymode(real, folder / str(n))
                _sync(folder / str(n))
            for n, target in enumerate(files):
                (folder / str(n)).replace(target)
            _sync(real.parent)
        if unseen and (found.rows or restored.rows):
            self._reporter.warn(
                f"label: an older copy was saved over {self.path}. Restored the "
                f"{count(len(unseen), 'change')} made since, and kept the copy's edits. "
                "Open it anew in the spreadsheet to see them."
            )


def _text(table: Table, revision: str) -> str:
    table = with_columns(table, [REVISION])
    at = (table.columns or []).index(column_key(REVISION))
    width = len(table.heading)
    titles = [(*cells, *[""] * (width - len(cells))) for _, cells in table.titles]
    rows = [(*cells[:at], revision, *cells[at + 1 :]) for _, cells in table.rows]
    return csv_text([*titles, table.heading, *rows])


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
