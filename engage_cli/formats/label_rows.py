"""The rows of label tables: which column means what."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engage_cli.formats.table import Table, column_key, fold, parse_seconds, read_tables
from engage_cli.runtime.errors import EngageError, UsageError, some

CLIP_COLUMNS = (
    *("clip", "clipid", "clipname", "chunk", "path", "filepath", "videopath", "file", "filename"),
    *("video", "videoid", "videoname", "videofile", "recording", "lesson", "name", "id"),
)
_LABEL = ("label", "labels", "engagement", "engagementlevel", "level", "code", "category", "class")
_START = ("start", "starttime", "starts", "startsec", "startseconds", "begin", "begintime", "onset")
_END = ("end", "endtime", "ends", "endsec", "endseconds", "stop", "stoptime", "offset")
_ALIASES = {
    "start": (*_START, "from"),
    "end": (*_END, "to"),
    "subject": ("subject", "subjectid", "participant", "participantid"),
    "split": ("split", "set", "subset", "partition"),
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
    table: Path


def split_named(text: str) -> str | None:
    return _SPLITS.get(fold(text))


def read_rows(
    paths: Sequence[Path], label_column: str | None, clip_column: str | None, extra: Sequence[str]
) -> list[Row]:
    """Read every table. `extra` names further columns that help to find the header."""
    given = [column_key(name) for name in (label_column, clip_column, *extra) if name]
    known = {*CLIP_COLUMNS, *_LABEL, *(key for keys in _ALIASES.values() for key in keys), *given}
    # In a table of clip, class and rating, --group class says that class is not the label.
    guesses = [key for key in _LABEL if key == "label" or key not in map(column_key, extra)]
    tables = [table for path in paths for table in read_tables(path, known)]
    return [row for table in tables for row in _rows(table, label_column, clip_column, guesses)]


def _choose(table: Table, given: str | None, usual: Sequence[str], flag: str) -> str | None:
    columns = table.columns or []
    if given and column_key(given) not in columns:
        have = f"It has {some(filter(None, columns), 12)}" if columns else "It has no header"
        raise UsageError(f"{table.name} has no column {given!r} for {flag}. {have}.")
    return column_key(given) if given else next((key for key in usual if key in columns), None)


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


def _rows(
    table: Table, label_column: str | None, clip_column: str | None, guesses: Sequence[str]
) -> Iterator[Row]:
    label = _choose(table, label_column, guesses, "--label-column")
    if table.columns is None:
        table, label = _with_header(table), "label"
    clip = _choose(
        table, clip_column, [key for key in CLIP_COLUMNS if key != label], "--clip-column"
    )
    special = {name: _choose(table, None, keys, name) for name, keys in _ALIASES.items()}
    timed = bool(special["start"] and special["end"])
    columns = list(filter(None, table.columns or []))
    rest = [key for key in columns if key not in (clip, label, *special.values())]
    rest = [key for key in rest if key in guesses or key not in _LABEL]
    if clip is None and label and len(rest) == 1 and not timed:
        clip = rest.pop()
    if label is None and len(rest) == 1:
        label = rest.pop()
    if label is None or (clip is None and not timed):
        which = "label" if label is None else "clip"
        raise EngageError(
            f"{table.name}: which is the {which} column? It has {some(columns, 12)}. "
            f"Name one with --{which}-column."
        )
    if bool(special["start"]) != bool(special["end"]) and "format" not in columns:
        raise EngageError(f"{table.name} has only one of the columns start and end. Add the other.")
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", table.path.stem)
    splits = {split for word in words if (split := split_named(word))}
    for where, cells in table.records():
        fields = {"split": next(iter(splits))} if len(splits) == 1 else {}
        fields.update({key: cell for key, cell in cells.items() if cell and key})
        fields.update({name: cells[key] for name, key in special.items() if key and cells[key]})
        interval = _interval(fields, where) if timed else None
        yield Row(where, cells[clip] if clip else None, cells[label], interval, fields, table.path)


def _interval(fields: dict[str, str], where: str) -> tuple[float, float] | None:
    if "start" not in fields and "end" not in fields:
        return None
    start, end = (parse_seconds(fields.get(key, ""), where) for key in ("start", "end"))
    if not 0 <= start < end:
        raise EngageError(f"{where}: the interval must start at 0 or later, and before it ends.")
    return start, end
