"""Reading label tables into rows."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from engage_cli.formats.schema.values import Notes
from engage_cli.formats.table import Table, column_key, comparable, parse_seconds, read_tables
from engage_cli.labels.columns import KNOWN_COLUMNS, Roles, find_roles, with_header
from engage_cli.labels.journal import REVISION, Journal, with_changes
from engage_cli.labels.rows import FOOTAGE_MARK, Interval, Layout, Row, split_named
from engage_cli.labels.time_columns import find_time_columns
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.wording import count

_NAMES_SECONDS = re.compile(r".*(?<!m)(?<!ms)(s|sec|secs|seconds)")
_FAILED_FORMULA = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!)")
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE][-+]\d\d")
_WORD_OF_FILE_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_NO_LABELS = "sheets without labels"
_OLDER_COPY = (
    "older copies that a spreadsheet saved, read with the changes that `engage label` made since"
)


def read_rows(
    paths: Sequence[Path],
    label_column: str | None,
    clip_column: str | None,
    extra: Sequence[str],
    notes: Notes,
    raters: Mapping[Path, str] | None = None,
) -> list[Row]:
    """Read every table of every file.

    Args:
        paths: The files.
        label_column: The column that holds the label, or None to find it by its name.
        clip_column: The column that names the clip, or None to find it by its name.
        extra: Further columns that the caller wants.
        notes: What is passed over or mended is added to these.
        raters: Whose rows a file holds, where they do not say so themselves.

    Returns:
        The rows, in the order of the files and their lines.

    Raises:
        EngageError: A file has no table of labels, or a row's times cannot be read.
    """
    named_columns = [column_key(name) for name in (label_column, clip_column, *extra) if name]
    known_columns = {*KNOWN_COLUMNS, *named_columns}
    rows: list[Row] = []
    for path in paths:
        usable: list[tuple[Table, Roles]] = []
        faults: dict[str, EngageError] = {}
        for table in read_tables(path, known_columns):
            try:
                headed = with_header(_up_to_date(table, notes), label_column)
                usable.append((headed, find_roles(headed, label_column, clip_column, extra)))
            except EngageError as fault:  # A workbook may have a legend beside its labels.
                faults[table.name] = fault
        if not usable:
            raise next(iter(faults.values()))
        if faults:
            notes.setdefault(_NO_LABELS, []).extend(faults)
        rater = raters.get(path) if raters else None
        for table, roles in usable:
            table.check_widths()
            rows += _rows(table, _layout(table, roles, extra, rater), roles)
    return rows


def _up_to_date(table: Table, notes: Notes) -> Table:
    """Make the changes of `engage label` that this copy of its table has not seen."""
    journal = Journal.read(table.path) if table.columns else None
    unseen = journal.unseen_by(table) if journal else None
    if not unseen:
        return table
    current = with_changes(table, unseen)
    if [cells for _, cells in current.rows] != [cells for _, cells in table.rows]:
        notes.setdefault(_OLDER_COPY, []).append(f"{table.name} ({count(len(unseen), 'change')})")
    return current


def _layout(table: Table, roles: Roles, extra: Sequence[str], rater: str | None) -> Layout:
    positions = {key: position for position, key in enumerate(table.columns or []) if key}
    positions.update({role: positions[key] for role, key in roles.items()})
    positions.pop(column_key(REVISION), None)

    defaults = {}
    if split := _split_of_file(table.path):
        defaults["split"] = split
    if rater:
        defaults["rater"] = rater

    if "start" in roles and "end" in roles:
        states_seconds = bool(_NAMES_SECONDS.fullmatch(roles["end"]))
        time_columns = None
    else:
        states_seconds = False
        used = {key for role, key in roles.items() if role not in ("start", "end")}
        time_columns = find_time_columns(table, {*used, *map(column_key, extra)})

    return Layout(
        table=table.name,
        sheet=table.subject,
        positions=positions,
        defaults=defaults,
        taken=frozenset({*roles, *roles.values()}),
        states_seconds=states_seconds,
        time_columns=time_columns,
    )


def _split_of_file(path: Path) -> str | None:
    """Give the split that a name such as TrainLabels.csv states, if it states just one."""
    splits = {split_named(word) for word in _WORD_OF_FILE_NAME.findall(path.stem)} - {None}
    return splits.pop() if len(splits) == 1 else None


def _rows(table: Table, layout: Layout, roles: Roles) -> Iterator[Row]:
    """Build the rows column by column, so that each different cell is worked on only once."""

    def cells_of(role: str) -> list[str]:
        position = layout.positions.get(role)
        if position is None:
            return [""] * len(table.rows)
        return [cells[position] for _, cells in table.rows]

    def comparable_cells_of(role: str) -> list[str]:
        cells = cells_of(role)
        default = layout.defaults.get(role, "")
        spellings = {cell: comparable(cell or default) for cell in set(cells)}
        return [spellings[cell] for cell in cells]

    nothing = [None] * len(table.rows)
    has_intervals = layout.time_columns is None
    # The columns are in the order of Row's fields.
    return map(
        Row,
        [layout] * len(table.rows),
        (line for line, _ in table.rows),
        (cells for _, cells in table.rows),
        cells_of("clip") if "clip" in roles else nothing,
        _tidy_labels(cells_of("label")),
        _intervals(table, cells_of("start"), cells_of("end")) if has_intervals else nothing,
        comparable_cells_of("rater"),
        comparable_cells_of("offered"),
        comparable_cells_of("track"),
        (cell if cell.startswith(FOOTAGE_MARK) else "" for cell in comparable_cells_of("footage")),
    )


def _tidy_labels(cells: list[str]) -> list[str]:
    """Keep a failed formula, numpy's 2.0e+00 and a stray full stop from becoming classes."""
    spellings = set(cells)
    labels = {comparable(cell) for cell in spellings}
    tidy = {}
    for cell in spellings:
        if _FAILED_FORMULA.fullmatch(cell):
            tidy[cell] = ""
        elif _SCIENTIFIC.fullmatch(cell):
            tidy[cell] = f"{float(cell):g}"
        elif cell.endswith(".") and comparable(cell[:-1]) in labels:
            tidy[cell] = cell[:-1]
        else:
            tidy[cell] = cell
    return [tidy[cell] for cell in cells]


def _intervals(table: Table, starts: list[str], ends: list[str]) -> Iterator[Interval | None]:
    seconds: dict[str, float] = {}  # Most times come twice or more.
    for (line, _), start_text, end_text in zip(table.rows, starts, ends, strict=True):
        if not start_text and not end_text:
            yield None
            continue
        for text in (start_text, end_text):
            if text in seconds:
                continue
            if text.replace(".", "", 1).isdecimal():  # A plain number needs no slow parsing.
                seconds[text] = float(text)
            else:
                seconds[text] = parse_seconds(text, f"{table.name}, line {line}")
        start, end = seconds[start_text], seconds[end_text]
        if not 0 <= start < end < math.inf:
            raise EngageError(
                f"{table.name}, line {line}: the interval must start at 0 or later, and before "
                "it ends."
            )
        yield start, end
