"""The CSV files of OpenFace 1 and 2, read by column name."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from engage_cli.formats import cues
from engage_cli.formats.table import column_key
from engage_cli.formats.table_cells import SEPARATORS, TITLE_ROWS
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import some

_WITH_INTENSITY = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
_PRESENCE_ONLY = (28,)
ACTION_UNITS = [
    *(f"AU{unit:02d}_r" for unit in _WITH_INTENSITY),
    *(f"AU{unit:02d}_c" for unit in sorted(_WITH_INTENSITY + _PRESENCE_ONLY)),
]
"""OpenFace's columns: `_r` is an action unit's intensity, and `_c` whether it is there."""
NEEDED = ["timestamp", "confidence", "success", *cues.GAZE_VECTORS, *cues.HEAD, *ACTION_UNITS]
_ONLY_IN_VERSION_2 = ["face_id", *cues.GAZE_ANGLES]
_LONGEST_HEADER = 2**20
"""In characters. It keeps a file without newlines from being read whole."""


def read_openface(path: Path) -> dict[str, Floats]:
    """Read the columns that engage uses.

    An hour is 600 MB of 714 columns, so only those are parsed, and by numpy.

    Args:
        path: OpenFace's CSV of one video, perhaps saved again by a spreadsheet.

    Returns:
        (rows,) for each column of `NEEDED`, and for `face_id` and the gaze angles if it has them.

    Raises:
        InputError: The file lacks a column, has no rows, or is cut short or malformed.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = _read_to_header(file, path)
        separator = max(SEPARATORS, key=header.count)
        positions = _column_positions(header.split(separator), path)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # Of no rows, which is said below.
                rows = _plain_rows(file, separator)
                columns = list(positions.values())
                table = np.loadtxt(rows, delimiter=separator, usecols=columns, ndmin=2)
        except ValueError as error:
            raise InputError(path, f"is cut short or malformed below its header: {error}") from None
    if not len(table):
        raise InputError(path, "has no rows")
    return dict(zip(positions, table.T, strict=True))


def _read_to_header(file: TextIO, path: Path) -> str:
    """Give the header, and leave the file at the row below it."""
    for _ in range(TITLE_ROWS):
        row = file.readline(_LONGEST_HEADER)
        if re.search("timestamp", row, re.IGNORECASE):
            return row
    raise InputError(
        path, "has no column timestamp. Give OpenFace's CSV of a video, saved as UTF-8"
    )


def _column_positions(heading: list[str], path: Path) -> dict[str, int]:
    keys = [column_key(name) for name in heading]
    positions = {
        name: keys.index(column_key(name))
        for name in NEEDED + _ONLY_IN_VERSION_2
        if column_key(name) in keys
    }
    if missing := [name for name in NEEDED if name not in positions]:
        raise InputError(
            path, f"lacks {some(missing)}. Run OpenFace with -gaze -pose -aus, or with no flag"
        )
    return positions


def _plain_rows(file: TextIO, separator: str) -> Iterator[str]:
    """Undo what a spreadsheet adds: empty rows, quotes and decimal commas."""
    for row in file:
        if row.strip(f'{separator}" \n'):
            unquoted = row.replace('"', "")
            yield unquoted if separator == "," else unquoted.replace(",", ".")
