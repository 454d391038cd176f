"""Which column of a label table means what."""

import re
from collections.abc import Sequence
from dataclasses import replace

from engage_cli.formats.table import Table, column_key, padded
from engage_cli.labels.time_columns import TimeColumns, find_time_columns, is_moment, named_as_time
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
_NO_LABELS = re.compile(r"date|day|time|timestamp|duration|notes?|comments?|footage")
"""Columns that are not the label, even if no other is left."""
KNOWN_COLUMNS = {*CLIP_COLUMNS, *_LABEL, *(key for keys in _ALIASES.values() for key in keys)}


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


def find_roles(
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
    elif len(free) == 1 and not label and not _NO_LABELS.fullmatch(free[0]):
        label = free.pop()
    if label is None or (clip is None and not timed):
        # No flag would make such a table readable, so this cause comes first.
        if not timed and (times := find_time_columns(table, set(map(column_key, extra)))).likely:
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
