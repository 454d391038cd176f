"""Running the tracker over a clip's frames, and filling the gaps in its tracks."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.tracking.deep_sort import DeepSort, Track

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
