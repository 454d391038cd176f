"""The table that `label` writes, which several raters and a spreadsheet may take turns with."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from engage_cli.formats.csv_out import csv_text
from engage_cli.formats.label_rows import Row, read_rows
from engage_cli.formats.table import column_key, fold, read_tables
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.files import locked, scratch, writing

_NEEDED = {"clip", "label", "rater"}
_IDENTITY = ("track", "start", "rater", "offered")


@dataclass
class _Sheet:
    above: list[list[str]]
    """Title rows."""
    heading: list[str]
    rows: list[list[str]]

    def drop(self, cells: Mapping[str, str]) -> None:
        keys = list(map(column_key, self.heading))

        def identity(own: Mapping[str, str]) -> list[str]:
            return [own.get("clip", "").strip(), *(fold(own.get(key, "")) for key in _IDENTITY)]

        wanted = identity(cells)
        self.rows = [r for r in self.rows if identity(dict(zip(keys, r, strict=False))) != wanted]


class LabelTable:
    """Every change reads the file anew under a lock, and replaces it whole.

    Appending would mix separators and encodings in a file that a spreadsheet has saved.
    """

    def __init__(self, path: Path) -> None:
        if str(path) == "-" or path.suffix.casefold() in (".xlsx", ".xls", ".jsonl", ".json"):
            raise UsageError(f"{path}: labels are written to a CSV file. Name one, as labels.csv.")
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is no file. Name a table, as labels.csv.")
        self.path, self._real = path, path.resolve()
        with writing(path), scratch(self._real):  # Fails now, and not at the first label.
            pass

    def rows(self) -> list[Row]:
        with locked(self._real.parent):
            rows = read_rows([self.path], "label", "clip", (), []) if self._read().rows else []
        for row in rows:  # A new column of that name would hide the old one.
            if other := sorted({"start", "end", "track"} & row.fields.keys() - row.taken):
                raise EngageError(
                    f"{self.path} has another name for the column {other[0]}. Name it so."
                )
        return rows

    def add(self, cells: Mapping[str, str]) -> None:
        """Add a row, in the place of any that its rater gave this window for the same reason."""
        with self._changing() as sheet:
            sheet.drop(cells)
            keys = list(map(column_key, sheet.heading))
            sheet.heading += [key for key in cells if key not in keys]
            sheet.rows.append([cells.get(column_key(name), "") for name in sheet.heading])

    def remove(self, cells: Mapping[str, str]) -> None:
        with self._changing() as sheet:
            sheet.drop(cells)

    def _read(self) -> _Sheet:
        if not self.path.exists() or not self.path.stat().st_size:
            return _Sheet([], [], [])
        table = read_tables(self.path, ())[0]  # With no known names, every row comes as it is.
        rows = [cells for _, cells in table.rows]
        for at, cells in enumerate(rows):
            if set(map(column_key, cells)) >= _NEEDED:
                return _Sheet(rows[:at], cells, rows[at + 1 :])
        raise EngageError(
            f"{self.path} exists and lacks the columns clip, label and rater, so it is not from "
            "`engage label`. Choose another output, or move it."
        )

    @contextmanager
    def _changing(self) -> Iterator[_Sheet]:
        real = self._real
        with writing(self.path), scratch(real) as folder, locked(real.parent):
            sheet, new = self._read(), folder / "new"
            yield sheet
            width = len(sheet.heading)
            rows = [*sheet.above, sheet.heading, *sheet.rows]
            text = csv_text(row + [""] * (width - len(row)) for row in rows)
            new.write_text(text, "utf-8", "backslashreplace")
            if real.exists():
                shutil.copymode(real, new)
            _sync(new)
            new.replace(real)
            _sync(real.parent)


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
