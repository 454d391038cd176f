"""The rows of label tables: which column means what."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engage_cli.formats.table import Table, column_key, fold, parse_seconds, read_tables
from engage_cli.formats.votes import RESOLVE, UNCERTAIN
from engage_cli.runtime.errors import EngageError, UsageError, some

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


@dataclass(frozen=True)
class Row:
    where: str
    name: str | None
    """None in a coding sheet of one recording, which has times and no clip column."""
    label: str
    interval: tuple[float, float] | None
    fields: dict[str, str]
    """Every cell by column key, and the `split` that the file's name gives."""
    sheet: str
    """The `subject` of its table."""
    taken: frozenset[str] = frozenset()
    """The keys of the columns that have a role, under their own names."""

    @property
    def rater(self) -> str:
        return fold(self.fields.get("rater", ""))

    @property
    def resolves(self) -> bool:
        return fold(self.fields.get("offered", "")) == RESOLVE

    @property
    def uncertain(self) -> bool:
        return fold(self.fields.get("offered", "")) == UNCERTAIN

    @property
    def track(self) -> int | None:
        text = fold(self.fields.get("track", ""))
        if text and not re.fullmatch(r"-?[0-9]{1,18}", text):
            raise EngageError(
                f"{self.where}: the track {text!r} is no whole number. Give its id from "
                "tracks.jsonl, or rename the column if it means something else."
            )
        return int(text) if text else None


def split_named(text: str) -> str | None:
    return _SPLITS.get(fold(text))


def read_rows(
    paths: Sequence[Path],
    label_column: str | None,
    clip_column: str | None,
    extra: Sequence[str],
    skipped: list[str],
) -> list[Row]:
    """Read every table. `extra` names further columns that the caller wants.

    Sheets without labels are added to `skipped`.
    """
    given = [column_key(name) for name in (label_column, clip_column, *extra) if name]
    known = {*CLIP_COLUMNS, *_LABEL, *(key for keys in _ALIASES.values() for key in keys), *given}
    rows: list[Row] = []
    for path in paths:
        layouts, faults = [], []
        for table in read_tables(path, known):
            try:
                layouts.append(_layout(table, label_column, clip_column, extra))
            except EngageError as fault:  # A workbook may have a legend beside its labels.
                faults.append((table.name, fault))
        if not layouts:
            raise faults[0][1]
        skipped += [name for name, _ in faults]
        rows += [row for layout in layouts for row in _rows(*layout)]
    return rows


def _with_header(table: Table) -> Table:
    """Name the columns of a bare list of clips and labels."""
    filled = sorted({n for _, cells in table.rows for n, cell in enumerate(cells) if cell})
    if len(filled) != 2:
        raise EngageError(
            f"{table.name} has no header with a clip and a label column, and is not two columns "
            "either. Name them clip and label, or give --clip-column and --label-column."
        )
    columns = ["" for _ in range(filled[1] + 1)]
    columns[filled[0]], columns[filled[1]] = "clip", "label"
    return replace(table, columns=columns)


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
            "end, with times in seconds or h:mm:ss, or remove them."
        )
    return table, {
        role: key for role, key in {**found, "label": label, "clip": clip}.items() if key
    }


def _rows(table: Table, column: dict[str, str]) -> Iterator[Row]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", table.path.stem)
    splits = {split for word in words if (split := split_named(word))}
    taken = frozenset(column.values())
    for where, cells in table.records():
        fields = {"split": next(iter(splits))} if len(splits) == 1 else {}
        fields.update({key: cell for key, cell in cells.items() if cell and key})
        fields.update({role: cells[key] for role, key in column.items() if cells[key]})
        interval = _interval(fields, where) if {"start", "end"} <= set(column) else None
        name = cells[column["clip"]] if "clip" in column else None
        yield Row(where, name, cells[column["label"]], interval, fields, table.subject, taken)


def sheet_subjects(rows: Sequence[Row], candidates: Collection[str]) -> dict[str, str]:
    """Say what each sheet without a clip column is about: a lone one, about a lone candidate."""
    sheets = {row.sheet for row in rows if row.name is None}
    lone = len(sheets) == len(candidates) == 1
    return {sheet: next(iter(candidates)) if lone else sheet for sheet in sheets}


def _interval(fields: dict[str, str], where: str) -> tuple[float, float] | None:
    if "start" not in fields and "end" not in fields:
        return None
    start, end = (parse_seconds(fields.get(key, ""), where) for key in ("start", "end"))
    if not 0 <= start < end:
        raise EngageError(f"{where}: the interval must start at 0 or later, and before it ends.")
    return start, end
