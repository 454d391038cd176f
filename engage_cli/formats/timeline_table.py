"""The timeline of `run` as a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from engage_cli.formats.schema.lines import TimelineLine
from engage_cli.runtime.errors import clock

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
_FIRST = ("recording", "clip", "start", "seconds", "time")
_LATER = (*MEASURES, "camera", "measured", "label", "level", "uncertainty", "unfamiliar")


def is_table(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64).startswith(",".join(_FIRST).encode())


def table(lines: Sequence[TimelineLine]) -> Iterator[list[object]]:
    columns = [*_FIRST, *(name for name in _LATER if any(name in line for line in lines))]
    classes = list({name: None for line in lines for name in line.get("probabilities", {})})
    yield [*columns, *(f"p_{name}" for name in classes)]
    for line in lines:
        cells, shares = {**line, "time": clock(line["start"])}, line.get("probabilities", {})
        yield [*map(cells.get, columns), *map(shares.get, classes)]
