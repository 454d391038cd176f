"""CSV for spreadsheets, in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Put an apostrophe before text that would run as a formula. The table reader takes it off."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_STARTS) else c for c in row]
        for row in rows
    )
    return text.getvalue()
