"""The CSV files of OpenFace 1 and 2, read by column name."""

import re
import warnings
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats import cues
from engage_cli.formats.table import column_key
from engage_cli.runtime.errors import InputError, some

_INTENSITIES = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
ACTION_UNITS = [
    *(f"AU{n:02d}_r" for n in _INTENSITIES),
    *(f"AU{n:02d}_c" for n in sorted((*_INTENSITIES, 28))),
]
NEEDED = ["timestamp", "confidence", "success", *cues.GAZE[:6], *cues.HEAD, *ACTION_UNITS]
_OPTIONAL = ["face_id", *cues.GAZE[6:]]
_TITLE_ROWS, _LINE = 30, 2**20


def read_openface(path: Path) -> dict[str, NDArray[Any]]:
    """An hour is 600 MB of 714 columns, so only the needed ones are parsed, and by numpy."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = islice(iter(lambda: file.readline(_LINE), ""), _TITLE_ROWS)
        header = next((row for row in head if re.search("timestamp", row, re.IGNORECASE)), None)
        if header is None:
            raise InputError(
                path, "has no column timestamp. Give OpenFace's CSV of a video, saved as UTF-8"
            )
        separator = max(",;\t|", key=header.count)
        keys = [column_key(name) for name in header.split(separator)]
        if missing := [name for name in NEEDED if column_key(name) not in keys]:
            raise InputError(
                path, f"lacks {some(missing)}. Run OpenFace with -gaze -pose -aus, or with no flag"
            )
        names = [name for name in (*NEEDED, *_OPTIONAL) if column_key(name) in keys]
        rows = (
            row.replace('"', "") if separator == "," else row.replace('"', "").replace(",", ".")
            for row in file
            if row.strip(f'{separator}" \n')
        )
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # Of no rows, which is said below.
                columns = [keys.index(column_key(name)) for name in names]
                table = np.loadtxt(rows, delimiter=separator, usecols=columns, ndmin=2)
        except ValueError as error:
            raise InputError(path, f"is cut short or malformed below its header: {error}") from None
    if not len(table):
        raise InputError(path, "has no rows")
    return dict(zip(names, table.T, strict=True))
