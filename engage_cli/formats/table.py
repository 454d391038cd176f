"""Tables as people save them: CSV with any usual separator, xlsx and JSONL."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from engage_cli.formats.common import VIDEO_EXTENSIONS
from engage_cli.formats.csv_out import FORMULA_STARTS
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, UsageError, some

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    path: Path
    name: str
    """For messages: the file, and its sheet if it has several."""
    columns: list[str] | None
    """As `column_key` gives them, or None if the table has no header."""
    rows: _Rows
    """The line number and cells of each row that is not empty."""

    @property
    def subject(self) -> str:
        """What a coding sheet is about if it does not say: its title, or else its file's name."""
        return self.name.removeprefix(str(self.path))[2:-1] or self.path.stem

    def records(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield each row's place for messages, and its cells by column."""
        columns = self.columns or []
        for number, cells in self.rows:
            where = f"{self.name}, line {number}"
            if any(cells[len(columns) :]):
                raise EngageError(
                    f"{where} has more cells than the header. Quote text that holds the separator."
                )
            if [column_key(cell) for cell in cells[: len(columns)]] != columns:  # Joined files.
                yield where, dict(zip(columns, cells + [""] * len(columns), strict=False))


def fold(text: str) -> str:
    """Make texts equal that a reader takes as equal: in case, spacing and how 2.0 is written."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^\+?(-?\d+)[.,]0{1,2}$", r"\1", plain)


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold(name))


def read_tables(path: Path, known: Collection[str]) -> list[Table]:
    """Read a file's tables. The header is the early row with most of the `known` column keys."""
    if not path.exists() or path.is_dir():
        raise UsageError(f"{path}: no such file. A table in CSV, TSV, xlsx or JSONL belongs here.")
    with path.open("rb") as file:
        data = file.read(limits.TABLE_BYTES + 1)
    _check_size(path, len(data))
    if data.startswith(b"PK\x03\x04"):
        sheets = _sheets(path, data)
        tables = [
            _table(path, f"{path} [{title}]" if len(sheets) > 1 else str(path), rows, known)
            for title, rows in sheets.items()
        ]
        tables = [table for table in tables if table.columns] or tables[:1]
    elif (text := _text(path, data)).lstrip().startswith("{"):
        tables = [_json_table(path, text)]
    else:
        tables = [_table(path, str(path), _split(path, text, known), known)]
    if not any(table.rows for table in tables):
        raise EngageError(f"{path} has no rows.")
    return tables


def _check_size(path: Path, size: int) -> None:
    if size > limits.TABLE_BYTES:
        raise EngageError(
            f"{path} is over the limit of {limits.TABLE_BYTES >> 20} MiB for a table."
        )


def _text(path: Path, data: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if found is None or "\0" in str(found):
        raise EngageError(f"{path} is not text or xlsx. Save it as CSV in UTF-8, or as xlsx.")
    return str(found).replace("\ufeff", "")


def _header_at(rows: _Rows, known: Collection[str]) -> tuple[int, int]:
    """Give how many known names the likeliest header has, and its position."""
    scores = [
        len({column_key(cell) for cell in cells} & set(known)) if sum(map(bool, cells)) > 1 else 0
        for _, cells in rows[:_TITLE_ROWS]
    ]
    best = max(scores, default=0)
    return best, scores.index(best) if best else 0


def _table(path: Path, name: str, rows: _Rows, known: Collection[str]) -> Table:
    score, at = _header_at(rows, known)
    # One known word is a label, not a header, where its row names a video too.
    others = [cell for cell in rows[at][1] if column_key(cell) not in known] if score else []
    paths = any("\\" in cell or Path(cell).suffix.casefold() in VIDEO_EXTENSIONS for cell in others)
    if not score or (score == 1 and paths):
        return Table(path, name, None, rows)
    columns = [column_key(cell) for cell in rows[at][1]]
    if twice := sorted({key for key in columns if key in known and columns.count(key) > 1}):
        raise EngageError(f"{name} has the column {some(twice)} twice. Rename one.")
    return Table(path, name, columns, rows[at + 1 :])


def _split(path: Path, text: str, known: Collection[str]) -> _Rows:
    def rows(separator: str) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(text, newline=None)
        if separator == " ":  # From the right, since a path may hold spaces.
            split = [line.split() for line in islice(io.StringIO(text.strip(), newline=None), 1)]
            headed = split and len({column_key(cell) for cell in split[0]} & set(known)) > 1
            cuts = len(split[0]) - 1 if headed else 1
            numbered = ((n, line.rsplit(None, cuts)) for n, line in enumerate(lines, 1))
        else:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            numbered = ((reader.line_num, cells) for cells in reader)
        for number, cells in numbered:
            if any(cells := [_cell(cell) for cell in cells]):
                if separator != " " and any(cell.count("\n") > _TITLE_ROWS for cell in cells):
                    raise csv.Error(f"a quote before line {number} is not closed")
                yield number, cells

    def merit(separator: str) -> tuple[bool, int, int]:
        try:
            head = list(islice(rows(separator), 2 * _TITLE_ROWS))
        except csv.Error:
            return False, 0, 0
        split = sum(len(cells) > 1 for _, cells in head)
        return 2 * split >= len(head) > 0, _header_at(head, known)[0], split

    best = max(_SEPARATORS, key=merit)
    try:
        return list(rows(best if any(merit(best)[:2]) or '"' in text else " "))
    except csv.Error as error:
        raise EngageError(f"{path} is not a table: {error}.") from None


def _cell(value: object) -> str:
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = "" if value is None else str(value).strip()
    return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text


def _sheets(path: Path, data: bytes) -> dict[str, _Rows]:
    from openpyxl import load_workbook

    sheets = {}
    try:
        _check_size(path, sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()))
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
            cells = ([_cell(value) for value in row] for row in sheet.iter_rows(values_only=True))
            if sheet.sheet_state == "visible":
                sheets[sheet.title] = [(n, row) for n, row in enumerate(cells, 1) if any(row)]
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise EngageError(f"{path} is not an xlsx workbook. Save it as xlsx or CSV.") from error
    return {title: rows for title, rows in sheets.items() if rows}


def _json_table(path: Path, text: str) -> Table:
    objects = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            if line.strip():
                cells = {column_key(key): _cell(value) for key, value in json.loads(line).items()}
                objects.append((number, cells))
        except (ValueError, AttributeError, RecursionError):
            raise EngageError(f"{path}, line {number} is cut short or no JSON object.") from None
    columns = list({key: None for _, cells in objects for key in cells})
    rows = [(number, [cells.get(key, "") for key in columns]) for number, cells in objects]
    return Table(path, str(path), columns, [row for row in rows if any(row[1])])


def parse_seconds(text: str, where: str) -> float:
    """Read seconds, m:ss or h:mm:ss, with a decimal point or comma."""
    match = re.fullmatch(
        r"(-?)((?:\d+:){0,2}\d+(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?)\s*s?", text.strip()
    )
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text.strip()):
        raise EngageError(
            f"{where}: {text!r} may be thousands or a decimal. Write it with a point."
        )
    parts = [float(part) for part in match[2].replace(",", ".").split(":")] if match else []
    if not match or any(part >= 60 for part in parts[1:]):
        raise EngageError(f"{where}: {text!r} is not a time. Write seconds or h:mm:ss.")
    return (-1.0 if match[1] else 1.0) * sum(part * 60.0**n for n, part in enumerate(parts[::-1]))
