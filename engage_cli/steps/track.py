"""From lines of detections to lines of tracks. Needs neither video nor torch."""

from collections.abc import Iterable, Iterator

from engage_cli.formats import mot
from engage_cli.formats.common import Json
from engage_cli.formats.lines import make_line
from engage_cli.formats.schema.header import is_next_window
from engage_cli.runtime import limits
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve
from engage_cli.tracking.deep_sort import DeepSort
from engage_cli.tracking.follow import follow


class LineTracker:
    """Tracks line after line. Ids carry into the next window, and otherwise start afresh."""

    def __init__(self, settings: Json | None = None) -> None:
        self.given = settings or {}
        self._before: Json | None = None
        self._offset = 0.0

    def __call__(self, line: Json) -> Json:
        preset = line["settings"].get("preset", "default")
        own = resolve(self.given, "track", preset=preset)["track"]
        before = self._before
        if before and is_next_window(before, line) and before["settings"] == line["settings"]:
            # A short window that the paper preset has looped plays for longer than it lasts.
            played = before["frames"][-1]["t"] + 0.01 if before["frames"] else 0.0
            self._offset += max(before["seconds"], played)
        else:
            self._tracker, self._offset = DeepSort(own), 0.0
        self._before = line
        found = follow(self._tracker, line["frames"], self._offset)
        if len(found["tracks"]) > limits.STUDENTS:
            raise InputError(
                line["source"],
                f"clip {line['clip']} has {len(found['tracks'])} tracks, over the limit of "
                f"{limits.STUDENTS}. Raise the detector's score, or use a shorter window",
            )
        return make_line("tracks", line, {**line["settings"], "track": own}, **found)


def track(
    lines: Iterable[Json], settings: Json | None = None, options: RunOptions | None = None
) -> Iterator[Json]:
    """Yield a line of tracks for each line of detections, in the preset that it records."""
    options, tracker = options or RunOptions(), LineTracker(settings)
    for line in lines:
        if options.holds(line["recording"]):
            with options.reporter.catching():
                yield tracker(line)


def track_mot(source: StrPath, fps: float = 25.0, settings: Json | None = None) -> Iterator[str]:
    """Yield MOTChallenge rows of tracks for a file of MOTChallenge detections."""
    limits.check_fps(fps)
    tracker = DeepSort(resolve(settings, "track")["track"])
    yield from mot.track_rows(follow(tracker, mot.read_detections(source, fps))["tracks"], fps)
