"""What is known of a labelled clip besides its class, such as its subject and its split."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from engage_cli.formats.schema.header import Header
from engage_cli.formats.table import Cells, comparable
from engage_cli.labels.rows import Layout, Row, split_named

_ENGAGENET_FILE = re.compile(r"subject_(\d+)_", re.IGNORECASE)


def fields_of(header: Header, rows: Sequence[Row]) -> dict[str, set[str]]:
    """Collect the cells of a clip's rows, and what the layouts of public datasets say besides.

    Args:
        header: The clip.
        rows: Those that gave it its label.

    Returns:
        The different values in each column, by column key and by role. Where the rows give no
        "subject" or "split", the clip's path may.
    """
    fields = _cells_by_column(rows)
    if "subject" not in fields:
        subject = _subject_in_path(header["source"])
        if subject is not None:
            fields["subject"] = {subject}
    if "split" not in fields:
        for folder in PurePosixPath(header["recording"]).parent.parts:
            if split := split_named(folder):
                fields.setdefault("split", set()).add(split)
    return fields


def _cells_by_column(rows: Sequence[Row]) -> dict[str, set[str]]:
    """Go column by column, since one clip may have very many rows with few different cells."""
    tables: dict[Layout, list[Cells]] = defaultdict(list)
    for row in rows:
        tables[row.layout].append(row.cells)
    fields: dict[str, set[str]] = defaultdict(set)
    for layout, table in tables.items():
        for key in {*layout.positions, *layout.defaults}:
            default = layout.defaults.get(key, "")
            position = layout.positions.get(key)
            if position is None:
                written = {default}
            else:
                written = {cells[position] or default for cells in table}
            written.discard("")
            for cell in written:
                split = split_named(cell) if key == "split" else None
                fields[key].add(split or comparable(cell))
    return dict(fields)


def _subject_in_path(source: str) -> str | None:
    *folders, stem = PurePosixPath(source).with_suffix("").parts
    if match := _ENGAGENET_FILE.match(stem):
        return match[1]
    # DAiSEE has .../110001/1100011002/1100011002.avi.
    if len(folders) > 2:
        subject_folder, clip_folder = folders[-2:]
        if stem == clip_folder and stem.startswith(subject_folder):
            return comparable(subject_folder)
    return None
