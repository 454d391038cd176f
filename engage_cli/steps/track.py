"""From lines of detections to lines of tracks. Needs neither video nor torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from engage_cli.formats import mot
from engage_cli.formats.lines import start_line
from engage_cli.formats.schema.header import frame_size, header_of, is_later_window, is_next_window
from engage_cli.formats.schema.lines import DetectedFrame, DetectionsLine, TracksLine
from engage_cli.formats.schema.settings import GivenSettings, Preset, TrackSettings
from engage_cli.runtime import limits
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve
from engage_cli.tracking.deep_sort import DeepSort
from engage_cli.tracking.follow import ClipTracks, follow
from engage_cli.tracking.seat_tracker import SeatTracker

_AFTER_LAST_FRAME = 0.01
"""In seconds. It keeps the next window's first frame later than this window's last."""

_Follow = Callable[[Sequence[DetectedFrame], float], ClipTracks]
"""Tracks a window's frames, given its start on the tracker's clock."""


class LineTracker:
    """Tracks line after line. Each recording has its own ids.

    Args:
        settings: The resolved settings of `track`.
        preset: The one that they were resolved from.
    """

    def __init__(self, settings: TrackSettings, preset: Preset) -> None:
        self.settings = settings
        self._preset = preset
        self._follow: _Follow | None = None
        self._previous: DetectionsLine | None = None
        self._offset = 0.0
        """The time on the tracker's clock at which the present line starts, in seconds."""

    def __call__(self, line: DetectionsLine) -> TracksLine:
        """Track the next line.

        Args:
            line: A clip's detections.

        Returns:
            The clip's tracks.

        Raises:
            InputError: The clip has more tracks than the limit.
        """
        if self._follow and self._previous and self._continues(self._previous, line):
            self._offset += max(
                _played_seconds(self._previous), line["start"] - self._previous["start"]
            )
        else:
            self._follow = self._new_tracker(line)
            self._offset = 0.0
        self._previous = line
        followed = self._follow(line["frames"], self._offset)
        tracks = followed["tracks"]
        if len(tracks) > limits.STUDENTS:
            raise InputError(
                line["source"],
                f"clip {line['clip']} has {len(tracks)} tracks, over the limit of "
                f"{limits.STUDENTS}. Raise the detector's score, or use a shorter window",
            )
        start = start_line("tracks", line, {**line["settings"], "track": self.settings.copy()})
        return {**start, "times": followed["times"], "tracks": tracks}

    def _new_tracker(self, line: DetectionsLine) -> _Follow:
        if self.settings["method"] == "seats":
            return SeatTracker(self.settings, self._preset, frame_size(line)).follow
        return partial(follow, DeepSort(self.settings, self._preset))

    def has_passed(self, line: DetectionsLine) -> bool:
        """Say whether a line is one that the tracker has had, or lies before that.

        Args:
            line: Of the recording that is to be tracked next.

        Returns:
            Whether the latest line was of the same footage, and no earlier.
        """
        latest = self._previous
        if latest is None:
            return False
        return is_later_window(line, latest) or header_of(line) == header_of(latest)

    def _continues(self, previous: DetectionsLine, line: DetectionsLine) -> bool:
        """Seats outlast a damaged window. Deep SORT's tracks do not."""
        follows = is_later_window if self.settings["method"] == "seats" else is_next_window
        return follows(previous, line) and previous["settings"] == line["settings"]


def _played_seconds(line: DetectionsLine) -> float:
    """A short window that the paper preset has looped plays for longer than it lasts."""
    if not line["frames"]:
        return line["seconds"]
    return max(line["seconds"], line["frames"][-1]["t"] + _AFTER_LAST_FRAME)


def track(
    lines: Iterable[DetectionsLine],
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
) -> Iterator[TracksLine]:
    """Link detections into anonymous tracks.

    Args:
        lines: Detections, with each recording's windows in order.
        settings: What differs from the preset, which is by default the one that the lines record.
        options: The shard, and the reporter that is told of clips with too many tracks.

    Yields:
        A line of tracks for each line of detections.

    Raises:
        UsageError: A setting is unknown or invalid.
    """
    options = options or RunOptions()
    tracker: LineTracker | None = None
    tracker_preset = None
    for line in lines:
        if not options.holds(line["recording"]):
            continue
        preset = line["settings"].get("preset", "default")
        if tracker is None or preset != tracker_preset:
            resolved = resolve(settings, "track", preset=preset)
            tracker = LineTracker(resolved["track"], resolved["preset"])
            tracker_preset = preset
        with options.reporter.catching():
            yield tracker(line)


def track_mot(
    source: StrPath, fps: float = 25.0, settings: GivenSettings | None = None
) -> Iterator[str]:
    """Track a file of MOTChallenge detections.

    Args:
        source: The file, or "-" for stdin.
        fps: How many of its frames make a second.
        settings: What differs from the preset.

    Yields:
        The MOTChallenge rows of the tracks.

    Raises:
        UsageError: The rate or a setting is invalid.
        EngageError: The file is malformed.
    """
    limits.check_fps(fps)
    resolved = resolve(settings, "track")
    tracker = DeepSort(resolved["track"], resolved["preset"])
    followed = follow(tracker, mot.read_detections(source, fps))
    yield from mot.track_rows(followed["tracks"], fps)
