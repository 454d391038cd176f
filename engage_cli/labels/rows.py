"""The rows of label tables."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engage_cli.formats.common import IMPORTED, Json, original_of
from engage_cli.formats.table import (
    Cells,
    Table,
    column_key,
    comparable,
    parse_seconds,
    read_tables,
)
from engage_cli.labels.columns import KNOWN_COLUMNS, find_roles
from engage_cli.labels.journal import REVISION, Journal, changed
from engage_cli.labels.time_columns import (
    TimeColumns,
    find_time_columns,
)
from engage_cli.labels.votes import RESOLVE, UNCERTAIN
from engage_cli.runtime.errors import EngageError, count

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


_IN_SECONDS = re.compile(r".*(?<!m)(?<!ms)(s|sec|secs|seconds)")
_FAILED_FORMULA = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!)")
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE][-+]\d\d")
_FOOTAGE_MARK = "hash-"
"""Comes before the hash in a cell, since a spreadsheet would read 12e345 as a number."""
_OLDER_COPY = (
    "older copies that a spreadsheet saved, read with the changes that `engage label` made since"
)


@dataclass(frozen=True, eq=False)
class Layout:
    """What the rows of one table share."""

    table: str
    sheet: str
    """The `subject` of the table."""
    positions: Mapping[str, int]
    """Of each column, by its key and by its role."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """For empty cells: the `split` or the `rater` that the file's name gives."""
    taken: frozenset[str] = frozenset()
    """The keys of the columns that have a role, and those roles."""
    states_seconds: bool = False
    """Whether the header says that start and end are in seconds."""
    time_columns: TimeColumns | None = None
    """None in a table with start and end."""


@dataclass(slots=True, eq=False)
class Row:
    """There may be a million, so whatever few of them need is worked out on demand."""

    layout: Layout
    line: int
    cells: Cells
    name: str | None
    """None in a coding sheet of one recording, which has times and no clip column."""
    label: str
    interval: tuple[float, float] | None = None
    rater: str = ""
    offered: str = ""
    track_text: str = ""
    footage: str = ""
    """The `footage_cell` of the video that was labelled, if the row has one."""
    in_lesson_time: bool = False
    """Whether it named a lesson, and its `interval` was moved to the time of one camera."""

    @property
    def where(self) -> str:
        return f"{self.layout.table}, line {self.line}"

    @property
    def fields(self) -> dict[str, str]:
        """Every filled cell by column key and by role."""
        cells = self.cells
        filled = {key: cells[n] for key, n in self.layout.positions.items() if cells[n]}
        return {**self.layout.defaults, **filled}

    @property
    def taken(self) -> frozenset[str]:
        return self.layout.taken

    @property
    def times(self) -> tuple[str, str]:
        """The start and the end as they are written."""
        positions = self.layout.positions
        return self.cells[positions["start"]], self.cells[positions["end"]]

    @property
    def resolves(self) -> bool:
        return self.offered == RESOLVE

    @property
    def uncertain(self) -> bool:
        return self.offered == UNCERTAIN

    @property
    def track(self) -> int | None:
        text = self.track_text
        if text and not re.fullmatch(r"-?[0-9]{1,18}", text):
            raise EngageError(
                f"{self.where}: the track {text!r} is no whole number. Give its id from "
                "tracks.jsonl, or rename the column if it means something else."
            )
        return int(text) if text else None


def plain_row(name: str, label: str) -> Row:
    """Give a row that comes from no table."""
    return Row(Layout(name, "", {}), 1, (name, label), name, label)


def footage_cell(header: Json) -> str:
    """Name a clip's footage, alike for the original and its copies. An import's is unknown."""
    footage = header.get("footage")
    return _FOOTAGE_MARK + original_of(footage) if footage and IMPORTED not in footage else ""


def split_named(text: str) -> str | None:
    return _SPLITS.get(comparable(text))


def read_rows(
    paths: Sequence[Path],
    label_column: str | None,
    clip_column: str | None,
    extra: Sequence[str],
    notes: Json,
    raters: Mapping[Path, str] | None = None,
) -> list[Row]:
    """Read every table. `extra` names further columns that the caller wants.

    `raters` says whose rows a file holds where they do not say so themselves.
    """
    given = [column_key(name) for name in (label_column, clip_column, *extra) if name]
    known = {*KNOWN_COLUMNS, *given}
    rows: list[Row] = []
    for path in paths:
        layouts, faults = [], []
        for table in read_tables(path, known):
            try:
                current = _up_to_date(table, notes)
                layouts.append(find_roles(current, label_column, clip_column, extra))
            except EngageError as fault:  # A workbook may have a legend beside its labels.
                faults.append((table.name, fault))
        if not layouts:
            raise faults[0][1]
        for name, _ in faults:
            notes.setdefault("sheets without labels", []).append(name)
        for table, column in layouts:
            rows += _rows(table, column, extra, (raters or {}).get(path))
    return rows


def _up_to_date(table: Table, notes: Json) -> Table:
    journal = Journal.read(table.path) if table.columns else None
    if journal is None or not (unseen := journal.unseen_by(table)):
        return table
    current = changed(table, unseen)
    if [cells for _, cells in current.rows] != [cells for _, cells in table.rows]:
        notes.setdefault(_OLDER_COPY, []).append(f"{table.name} ({count(len(unseen), 'change')})")
    return current


def _shared(
    table: Table, column: dict[str, str], extra: Sequence[str], rater: str | None
) -> Layout:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", table.path.stem)
    splits = {split for word in words if (split := split_named(word))}
    defaults = {"split": next(iter(splits))} if len(splits) == 1 else {}
    defaults.update({"rater": rater} if rater else {})
    positions = {key: n for n, key in enumerate(table.columns or []) if key}
    positions.update({role: positions[key] for role, key in column.items()})
    positions.pop(column_key(REVISION), None)
    taken = frozenset({*column, *column.values()})
    timed = {"start", "end"} <= column.keys()
    used = {
        *(key for role, key in column.items() if role not in ("start", "end")),
        *map(column_key, extra),
    }
    return Layout(
        table.name,
        table.subject,
        positions,
        defaults,
        taken,
        states_seconds=timed and bool(_IN_SECONDS.fullmatch(column["end"])),
        time_columns=None if timed else find_time_columns(table, used),
    )


def _rows(
    table: Table, column: dict[str, str], extra: Sequence[str], rater: str | None
) -> Iterator[Row]:
    table.check_widths()
    layout = _shared(table, column, extra, rater)

    def cells_of(role: str) -> list[str]:
        if (position := layout.positions.get(role)) is None:
            return [""] * len(table.rows)
        return [cells[position] for _, cells in table.rows]

    def folded(role: str, default: str = "") -> Iterator[str]:
        cells = cells_of(role)
        return map({cell: comparable(cell or default) for cell in set(cells)}.__getitem__, cells)

    nothing = [None] * len(table.rows)
    timed = layout.time_columns is None
    return map(
        Row,
        [layout] * len(table.rows),
        (line for line, _ in table.rows),
        (cells for _, cells in table.rows),
        cells_of("clip") if "clip" in column else nothing,
        _tidy_labels(cells_of("label")),
        _intervals(table, cells_of("start"), cells_of("end")) if timed else nothing,
        folded("rater", rater or ""),
        folded("offered"),
        folded("track"),
        (cell if cell.startswith(_FOOTAGE_MARK) else "" for cell in folded("footage")),
    )


def _tidy_labels(cells: list[str]) -> Iterator[str]:
    """Keep a failed formula, numpy's 2.0e+00 and a stray full stop from becoming classes."""
    tidy = {cell: cell for cell in cells}
    others = set(map(comparable, tidy))
    for cell in tidy:
        if _FAILED_FORMULA.fullmatch(cell):
            tidy[cell] = ""
        elif _SCIENTIFIC.fullmatch(cell):
            tidy[cell] = f"{float(cell):g}"
        elif cell.endswith(".") and comparable(cell[:-1]) in others:
            tidy[cell] = cell[:-1]
    return map(tidy.__getitem__, cells)


def sheet_subjects(rows: Sequence[Row], candidates: Collection[str]) -> dict[str, str]:
    """Say what each sheet without a clip column is about: a lone one, about a lone candidate."""
    sheets = {row.layout.sheet for row in rows if row.name is None}
    lone = len(sheets) == len(candidates) == 1
    return {sheet: next(iter(candidates)) if lone else sheet for sheet in sheets}


def _intervals(
    table: Table, starts: list[str], ends: list[str]
) -> Iterator[tuple[float, float] | None]:
    seconds: dict[str, float] = {}  # Most times come twice or more.
    for (line, _), start, end in zip(table.rows, starts, ends, strict=True):
        if not start and not end:
            yield None
            continue
        for text in (start, end):
            if text not in seconds:
                plain = text.replace(".", "", 1).isdecimal()
                seconds[text] = (
                    float(text) if plain else parse_seconds(text, f"{table.name}, line {line}")
                )
        interval = seconds[start], seconds[end]
        if not 0 <= interval[0] < interval[1] < math.inf:
            raise EngageError(
                f"{table.name}, line {line}: the interval must start at 0 or later, and before "
                "it ends."
            )
        yield interval
