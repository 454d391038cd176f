"""Tables as people save them: CSV with any usual separator, xlsx and JSONL."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from engage_cli.formats.common import VIDEO_EXTENSIONS
from engage_cli.formats.csv_out import FORMULA_STARTS
from engage_cli.formats.text import decode_text
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, UsageError, some

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_CACHED = 2**14
"""How many different cells are remembered. Most columns repeat a few."""
_WHOLE_NUMBER = re.compile(r"^\+?(-?\d+)[.,]0{1,2}$")
_TIME = re.compile(r"(-?)((?:\d+:){0,2}\d+(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?)\s*s?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
Cells = tuple[str, ...]
_Rows = list[tuple[int, Cells]]


@dataclass(frozen=True)
class Table:
    path: Path
    name: str
    """For messages: the file, and its sheet if it has several."""
    columns: list[str] | None
    """As `column_key` gives them, or None if the table has no header."""
    rows: _Rows
    """The line number and cells of each row that is not empty. None is shorter than the header."""
    heading: list[str] = field(default_factory=list)
    """The header as it is written."""
    titles: _Rows = field(default_factory=list)
    """The rows above it."""

    @property
    def subject(self) -> str:
        """What a coding sheet is about if it does not say: its title, or else its file's name."""
        return self.name.removeprefix(str(self.path))[2:-1] or self.path.stem

    def check_widths(self) -> None:
        width = len(self.columns or [])
        for number, cells in self.rows:
            if len(cells) > width and any(cells[width:]):
                raise EngageError(
                    f"{self.name}, line {number} has more cells than the header. "
                    "Quote text that holds the separator."
                )

    def records(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield each row's place for messages, and its cells by column."""
        self.check_widths()
        for number, cells in self.rows:
            yield f"{self.name}, line {number}", dict(zip(self.columns or [], cells, strict=False))


@lru_cache(_CACHED)
def comparable(text: str) -> str:
    """Make texts equal that a reader takes as equal: in case, spacing and how 2.0 is written."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    whole = _WHOLE_NUMBER.match(plain)
    return whole[1] if whole else plain


@lru_cache(_CACHED)
def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", comparable(name))


def read_tables(path: Path, known: Collection[str], may_be_empty: bool = False) -> list[Table]:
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
    elif (text := decode_text(data)) is None:
        raise EngageError(f"{path} is not text or xlsx. Save it as CSV in UTF-8, or as xlsx.")
    elif re.match(r"\s*\[\s*\{", text):
        raise EngageError(f"{path} is a JSON array. Write an object a line, as `jq -c '.[]'` does.")
    elif text.lstrip().startswith("{"):
        tables = [_json_table(path, text)]
    else:
        tables = [_table(path, str(path), _split(path, text, known), known)]
    if not tables or not (may_be_empty or any(table.rows for table in tables)):
        raise EngageError(f"{path} has no rows.")
    return tables


def _check_size(path: Path, size: int) -> None:
    if size > limits.TABLE_BYTES:
        raise EngageError(
            f"{path} is over the limit of {limits.TABLE_BYTES >> 20} MiB for a table."
        )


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
    heading, body = _joined(list(rows[at][1]), rows[at + 1 :], known)
    columns = [column_key(cell) for cell in heading]
    if twice := sorted({key for key in columns if key in known and columns.count(key) > 1}):
        raise EngageError(f"{name} has the column {some(twice)} twice. Rename one.")
    return Table(path, name, columns, padded(body, len(columns)), heading, rows[:at])


def _joined(heading: list[str], rows: _Rows, known: Collection[str]) -> tuple[list[str], _Rows]:
    """Drop the further headers of files joined by `cat`, of which some may have more columns."""
    keys = [column_key(cell) for cell in heading]

    def variety(position: int) -> int:
        return len({cells[position : position + 1] for _, cells in rows[:_CACHED]})

    # Each row is tested by one cell, in the column that repeats itself most.
    probe = min((n for n, key in enumerate(keys) if key in known), key=variety)
    body = []
    for row in rows:
        cells = row[1]
        if len(cells) > probe and column_key(cells[probe]) == keys[probe]:
            names = zip(map(column_key, cells), keys, strict=False)
            if len(cells) > 1 and all(name == key for name, key in names):
                heading = [*heading, *cells[len(heading) :]]
                continue
        body.append(row)
    return heading, body


def padded(rows: _Rows, width: int) -> _Rows:
    return [
        row if len(row[1]) >= width else (row[0], row[1] + ("",) * (width - len(row[1])))
        for row in rows
    ]


def _split(path: Path, text: str, known: Collection[str]) -> _Rows:
    clean = lru_cache(_CACHED)(_cell if "'" in text else str.strip)  # Equal cells share memory.
    lines = io.StringIO(text, newline=None)

    def rows(separator: str) -> Iterator[tuple[int, Cells]]:
        lines.seek(0)
        if separator == " ":  # From the right, since a path may hold spaces.
            split = [line.split() for line in islice(io.StringIO(text.strip(), newline=None), 1)]
            headed = split and len({column_key(cell) for cell in split[0]} & set(known)) > 1
            cuts = len(split[0]) - 1 if headed else 1
            numbered = ((n, line.rsplit(None, cuts)) for n, line in enumerate(lines, 1))
        else:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            numbered = ((reader.line_num, cells) for cells in reader)
        last = 0
        for number, written in numbered:
            if any(cells := tuple(map(clean, written))):
                if number - last > _TITLE_ROWS and any(c.count("\n") > _TITLE_ROWS for c in cells):
                    raise csv.Error(f"a quote before line {number} is not closed")
                yield number, cells
            last = number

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
        # As the spreadsheet shows it, so that a typed m:ss which became h:mm can be told.
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        shown = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{shown}" if value < timedelta(0) else shown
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
            cells = (tuple(map(_cell, row)) for row in sheet.iter_rows(values_only=True))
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
    rows = [(number, tuple(cells.get(key, "") for key in columns)) for number, cells in objects]
    return Table(path, str(path), columns, [row for row in rows if any(row[1])], columns)


def parse_seconds(text: str, where: str) -> float:
    """Read seconds, m:ss or h:mm:ss, with a decimal point or comma."""
    match = _TIME.fullmatch(text.strip())
    if _THOUSANDS.fullmatch(text.strip()):
        raise EngageError(
            f"{where}: {text!r} may be thousands or a decimal. Write it with a point."
        )
    parts = [float(part) for part in match[2].replace(",", ".").split(":")] if match else []
    if not match or any(part >= 60 for part in parts[1:]):
        raise EngageError(
            f"{where}: {text!r} is not a time. Write seconds or h:mm:ss, as 80.5 or 0:01:20.5."
        )
    return (-1.0 if match[1] else 1.0) * sum(part * 60.0**n for n, part in enumerate(parts[::-1]))
