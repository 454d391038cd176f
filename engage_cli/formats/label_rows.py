"""The rows of label tables: which column means what."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from engage_cli.formats.common import IMPORTED, Json, original_of
from engage_cli.formats.label_journal import REVISION, Journal, changed
from engage_cli.formats.table import (
    Cells,
    Table,
    column_key,
    fold,
    padded,
    parse_seconds,
    read_tables,
)
from engage_cli.formats.time_columns import (
    TimeColumns,
    find_time_columns,
    is_moment,
    named_as_time,
)
from engage_cli.formats.votes import RESOLVE, UNCERTAIN
from engage_cli.runtime.errors import EngageError, UsageError, count, some

CLIP_COLUMNS = (
    *("clip", "clipid", "clipname", "chunk", "path", "filepath", "videopath", "file", "filename"),
    *(
        "video",
        "videoid",
        "videoname",
        "videofile",
        "image",
        "imagepath",
        "recording",
        "lesson",
        "name",
        "id",
    ),
)
_LABEL = ("label", "labels", "engagement", "engagementlevel", "level", "code", "category", "class")
# These often mean something else, and give way to a column whose name holds one of the hints.
_VAGUE = {"lesson", "name", "id", "level", "code", "category", "class"}
_HINTS = {"clip": "clip|video|file|path", "label": "label|engage|rating|score"}
_TIME_ENDINGS = [
    word + unit
    for word in ("", "time")
    for unit in ("", "s", "sec", "secs", "seconds", "mmss", "hmmss", "hhmmss", "hms")
]
_START, _END = (
    tuple(
        before + word + after
        for word in words
        for before in ("", "t", "time")
        for after in _TIME_ENDINGS
    )
    for words in (("start", "begin", "onset"), ("end", "stop", "offset"))
)
_ALIASES = {
    "start": (*_START, "from"),
    "end": (*_END, "to"),
    "subject": ("subject", "subjectid", "participant", "participantid"),
    "split": ("split", "set", "subset", "partition"),
    "rater": ("rater", "raterid", "coder", "annotator"),
    "track": ("track", "trackid"),
    "offered": ("offered",),
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


_IN_SECONDS = re.compile(r".*(?<!m)(?<!ms)(s|sec|secs|seconds)")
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
    return _SPLITS.get(fold(text))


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
    known = {*CLIP_COLUMNS, *_LABEL, *(key for keys in _ALIASES.values() for key in keys), *given}
    rows: list[Row] = []
    for path in paths:
        layouts, faults = [], []
        for table in read_tables(path, known):
            try:
                current = _up_to_date(table, notes)
                layouts.append(_layout(current, label_column, clip_column, extra))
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


def _with_header(table: Table) -> Table:
    """Name the columns of a bare list of clips and labels."""
    filled = sorted({n for _, cells in table.rows for n, cell in enumerate(cells) if cell})
    if len(filled) != 2:
        first = table.rows[0][1]
        if times := [cell for cell in first if named_as_time(cell) and "/" not in cell]:
            raise TimeColumns(table.name, times, {}).refusal()
        raise EngageError(
            f"{table.name} has no header with a clip and a label column, and is not two columns "
            "either. Name them clip and label, and any times start and end; or give "
            "--clip-column and --label-column."
        )
    columns = ["" for _ in range(filled[1] + 1)]
    columns[filled[0]], columns[filled[1]] = "clip", "label"
    return replace(table, columns=columns, heading=columns, rows=padded(table.rows, len(columns)))


def _choose(
    table: Table, role: str, given: str | None, usual: Sequence[str], free: list[str]
) -> str | None:
    """Take the column for a role out of those still `free`, or give None if none is clear."""
    if given and column_key(given) not in (table.columns or []):
        raise UsageError(
            f"{table.name} has no column {given!r} for --{role}-column. It has {some(free, 12)}."
        )
    named = [column_key(given)] if given else [key for key in usual if key in free]
    hinted = [key for key in free if re.search(_HINTS[role], key)]
    if not given and hinted and set(named) <= _VAGUE:
        named = hinted if len(hinted) == 1 else []
    if named and named[0] in free:
        free.remove(named[0])
    return named[0] if named else None


def _layout(
    table: Table, label_column: str | None, clip_column: str | None, extra: Sequence[str]
) -> tuple[Table, dict[str, str]]:
    """Give the column of each role that the table has."""
    if any(map(is_moment, table.heading)):  # A row of data, with a word such as "engagement".
        raise EngageError(
            f"{table.name} has times but no header. Add a first line that names the columns "
            "start, end and label."
        )
    if table.columns is None and label_column:
        raise UsageError(f"{table.name} has no header with the column {label_column!r}.")
    table = _with_header(table) if table.columns is None else table
    columns = list(filter(None, table.columns or []))
    others = set(columns) - {column_key(name or "") for name in (label_column, clip_column)}
    found = {
        role: next((key for key in keys if key in others), "") for role, keys in _ALIASES.items()
    }
    timed = bool(found["start"] and found["end"])
    # In a table of clip, class and rating, --group class says that class is not the label.
    grouping = (set(map(column_key, extra)) & _VAGUE) - {"lesson"}
    free = [key for key in columns if key not in {*found.values(), *grouping}]
    label = _choose(table, "label", label_column, _LABEL, free)
    clip = _choose(table, "clip", clip_column, CLIP_COLUMNS, free)
    if len(free) == 1 and label and not clip and not timed:
        clip = free.pop()
    elif len(free) == 1 and not label:
        label = free.pop()
    if label is None or (clip is None and not timed):
        # No flag would make such a table readable, so this cause comes first.
        if not timed and (times := find_time_columns(table, _keys(extra))).likely:
            raise times.refusal()
        which = "label" if label is None else "clip"
        raise EngageError(
            f"{table.name}: which is the {which} column? It has {some(columns, 12)}. "
            f"Name one with --{which}-column."
        )
    if bool(found["start"]) != bool(found["end"]) and "format" not in columns:
        raise EngageError(f"{table.name} has only one of the columns start and end. Add the other.")
    like = [
        [key for key in free if re.search(f"^({w})|({w})$", key)]
        for w in ("start|begin", "end|stop")
    ]
    if all(like) and not timed:
        raise EngageError(
            f"{table.name}: are {like[0][0]} and {like[1][0]} an interval? Name them start and "
            "end, with times in seconds or h:mm:ss. If a row is about a whole recording, add "
            "those two and leave them empty."
        )
    return table, {
        role: key for role, key in {**found, "label": label, "clip": clip}.items() if key
    }


def _keys(names: Sequence[str]) -> set[str]:
    return set(map(column_key, names))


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
    used = {*(key for role, key in column.items() if role not in ("start", "end")), *_keys(extra)}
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
        return map({cell: fold(cell or default) for cell in set(cells)}.__getitem__, cells)

    nothing = [None] * len(table.rows)
    timed = layout.time_columns is None
    return map(
        Row,
        [layout] * len(table.rows),
        (line for line, _ in table.rows),
        (cells for _, cells in table.rows),
        cells_of("clip") if "clip" in column else nothing,
        cells_of("label"),
        _intervals(table, cells_of("start"), cells_of("end")) if timed else nothing,
        folded("rater", rater or ""),
        folded("offered"),
        folded("track"),
        (cell if cell.startswith(_FOOTAGE_MARK) else "" for cell in folded("footage")),
    )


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
