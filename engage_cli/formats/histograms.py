"""A file of histogram lines, read as if it were a store."""

from pathlib import Path

import numpy as np

from engage_cli.formats.compare_settings import differences
from engage_cli.formats.lines import first_kind, read_lines
from engage_cli.formats.schema.header import ClipAttributes, start_attributes
from engage_cli.formats.schema.lines import HistogramLine
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.store import Entry
from engage_cli.runtime.errors import EngageError

FILE = "histogram.jsonl"


def histograms_in(path: Path) -> list[Path]:
    """Find the histograms at a path.

    Args:
        path: A file of lines, or a folder of features.

    Returns:
        The one file that holds histograms, or nothing.
    """
    file = path / FILE if path.is_dir() else path
    if file.is_file() and first_kind(file) == "histogram":
        return [file]
    return []


class Histograms:
    """The lines of `engage histogram`, with the methods of a `Store`.

    Args:
        path: The file, which is read whole.

    Raises:
        EngageError: Its lines are malformed, differ in settings, or differ on one clip.
    """

    kind = "histogram"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings: Settings = {}
        self._lines: dict[str, HistogramLine] = {}
        for line in read_lines(path, "histogram"):
            if not self._lines:
                self.settings = line["settings"]
            if change := differences(line["settings"], self.settings):
                raise EngageError(f"{path}: {line['clip']} has other settings ({change}).")
            first_of_clip = self._lines.setdefault(line["clip"], line)
            if first_of_clip != line:
                raise EngageError(f"{path} has two different lines for {line['clip']}. Keep one.")

    def clips(self) -> dict[str, ClipAttributes]:
        """Describe every clip.

        Returns:
            Each clip's attributes, by its id.
        """
        return {clip: _attributes(line) for clip, line in self._lines.items()}

    def read(self, clip: str, attrs: ClipAttributes) -> Entry:
        """Read a clip.

        Args:
            clip: Its id.
            attrs: Its attributes, from `clips`.

        Returns:
            An entry of (students, bins): the actions, and then the gaze if there is any.
        """
        actions = self.settings["histogram"]["actions"]
        gazes = self.settings["histogram"]["gaze"]
        bins = [("actions", name) for name in actions] + [("gaze", name) for name in gazes]
        rows = []
        for student in self._lines[clip]["students"]:
            action_shares = [student["actions"][name] for name in actions]
            gaze_shares = [student["gaze"][name] for name in gazes]
            rows.append(action_shares + gaze_shares)
        return Entry({**attrs, "bins": bins}, np.array(rows, np.float32).reshape(-1, len(bins)))


def _attributes(line: HistogramLine) -> ClipAttributes:
    attrs = start_attributes(line)
    attrs["format"] = line["format"]
    attrs["settings"] = line["settings"]
    attrs["students"] = [student["id"] for student in line["students"]]
    attrs["prominence"] = [student["seconds"] for student in line["students"]]
    if "fingerprint" in line:
        attrs["fingerprint"] = line["fingerprint"]
    return attrs
