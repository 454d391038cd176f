"""The timeline of `run` as a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from engage_cli.formats.schema.lines import TimelineLine
from engage_cli.runtime.wording import clock

FILE = "timeline.jsonl"
MEASURES = (
    "people",
    "movement",
    "stillness",
    "synchrony",
    "away",
    "facing",
    "head_down",
    "hand_up",
)
_FIRST_COLUMNS = ("recording", "clip", "start", "seconds", "time")
_OPTIONAL_COLUMNS = (*MEASURES, "camera", "measured", "label", "level", "uncertainty", "unfamiliar")
"""Each is there if any line has it."""


def is_table(path: Path) -> bool:
    """Say whether a file is a timeline's table, and so may be replaced.

    Args:
        path: An existing file.

    Returns:
        Whether it begins with the columns that `table` gives.
    """
    heading = ",".join(_FIRST_COLUMNS).encode()
    with path.open("rb") as file:
        return file.read(len(heading)) == heading


def table(lines: Sequence[TimelineLine]) -> Iterator[list[object]]:
    """Lay a timeline out as a table of the class's measures.

    Args:
        lines: The windows, in the order of the rows.

    Yields:
        The header, and then a row for each window. Each class's probability is in `p_<class>`.
    """
    columns = list(_FIRST_COLUMNS)
    for name in _OPTIONAL_COLUMNS:
        if any(name in line for line in lines):
            columns.append(name)
    classes = list(dict.fromkeys(name for line in lines for name in line.get("probabilities", {})))

    yield [*columns, *(f"p_{name}" for name in classes)]
    for line in lines:
        cells = {**line, "time": clock(line["start"])}
        probabilities = line.get("probabilities", {})
        yield [*map(cells.get, columns), *map(probabilities.get, classes)]
