"""CSV for spreadsheets, in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Write rows as CSV.

    Text that would run as a formula gets an apostrophe before it. The table reader takes it off.

    Args:
        rows: The cells of each row, the header included. None is an empty cell.

    Returns:
        The text, with a newline after each row.
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_without_formulas, rows))
    return text.getvalue()


def _without_formulas(row: Sequence[object]) -> list[object]:
    return [
        f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
        for cell in row
    ]
