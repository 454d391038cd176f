"""From lines of detections to lines of tracks. Needs neither video nor torch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from engage_cli.formats import mot
from engage_cli.formats.common import Json
from engage_cli.formats.lines import make_line
from engage_cli.runtime import limits
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import StrPath
from engage_cli.steps.deep_sort import DeepSort, Track
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve

_MOST_MISSES = 30
"""So many frames in a row without a detection mean that the person was not there."""
_Boxes = list[tuple[int, list[float]]]


def follow(tracker: DeepSort, frames: Iterable[Json], offset: float = 0.0) -> Json:
    """Run the tracker over a clip's frames, and give the line's `times` and `tracks`."""
    max_gap = tracker.settings["max_gap"]
    times: list[float] = []
    seen: dict[Track, _Boxes] = defaultdict(list)
    for number, frame in enumerate(frames):
        times.append(frame["t"])
        boxes = np.array(frame["boxes"], float).reshape(-1, 4)
        looks = np.array(frame["appearance"], float) if frame.get("appearance") else None
        scores = np.array(frame["scores"], float)
        for track, index in tracker.update(offset + frame["t"], boxes, scores, looks):
            # Without gap filling, as in the paper, a track begins when it is confirmed.
            if track.id or max_gap:
                seen[track].append((number, frame["boxes"][index]))
    confirmed = sorted((track.id, boxes) for track, boxes in seen.items() if track.id)
    return {
        "times": times,
        "tracks": [{"id": id, **_filled(boxes, times, max_gap)} for id, boxes in confirmed],
    }


def _filled(seen: _Boxes, times: list[float], max_gap: float) -> Json:
    """Interpolate between sightings only, so that no box outlives its person."""
    rows = [(times[seen[0][0]], seen[0][1], True)]
    for (a, before), (b, after) in pairwise(seen):
        if times[b] - times[a] <= max_gap and b - a - 1 <= _MOST_MISSES:
            for t in times[a + 1 : b]:
                share = (t - times[a]) / (times[b] - times[a])
                box = [round(p + (q - p) * share, 2) for p, q in zip(before, after, strict=True)]
                rows.append((t, box, False))
        rows.append((times[b], after, True))
    t_values, boxes, observed = map(list, zip(*rows, strict=True))
    return {"t": t_values, "boxes": boxes, "observed": observed}


def is_next_window(before: Json, line: Json) -> bool:
    same = all(before[key] == line[key] for key in ("recording", "source", "footage", "size"))
    return same and bool(abs(before["start"] + before["seconds"] - line["start"]) < 0.01)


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
