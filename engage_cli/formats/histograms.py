"""A file of histogram lines, read as if it were a store."""

from pathlib import Path

import numpy as np

from engage_cli.formats.common import Json, differences
from engage_cli.formats.lines import first_kind, read_lines
from engage_cli.formats.schema.header import ClipAttributes
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.store import Entry
from engage_cli.runtime.errors import EngageError

FILE = "histogram.jsonl"


def histograms_in(path: Path) -> list[Path]:
    file = path / FILE if path.is_dir() else path
    return [file] if file.is_file() and first_kind(file) == "histogram" else []


class Histograms:
    kind = "histogram"

    def __init__(self, path: Path) -> None:
        self.path, self._lines = path, dict[str, Json]()
        for line in read_lines([path], "histogram"):
            self.settings: Settings = next(iter(self._lines.values()), line)["settings"]
            if change := differences(line["settings"], self.settings):
                raise EngageError(f"{path}: {line['clip']} has other settings ({change}).")
            if self._lines.setdefault(line["clip"], line) != line:
                raise EngageError(f"{path} has two different lines for {line['clip']}. Keep one.")

    def clips(self) -> dict[str, ClipAttributes]:
        return {
            clip: {
                **line,
                "students": [student["id"] for student in line["students"]],
                "prominence": [student["seconds"] for student in line["students"]],
            }
            for clip, line in self._lines.items()
        }

    def read(self, clip: str, attrs: ClipAttributes) -> Entry:
        """Give (students, bins): the actions, and then the gaze if there is any."""
        own = self.settings["histogram"]
        bins = [(cue, name) for cue in ("actions", "gaze") for name in own[cue]]
        rows = [[one[cue][name] for cue, name in bins] for one in self._lines[clip]["students"]]
        return Entry({**attrs, "bins": bins}, np.array(rows, np.float32).reshape(-1, len(bins)))
