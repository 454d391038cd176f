"""Each measure, from a window's arrays to the fields of its line."""

from collections.abc import Iterator, Mapping

import numpy as np

from engage_cli.formats.common import Json
from engage_cli.measures.seats import Seating
from engage_cli.measures.target import CONE, agreed_target, angle_to, lowest_pitch
from engage_cli.measures.windows import STILL, Window
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.tracking.boxes import overlaps

_AWAY_SECONDS = 1.0


_LEAST_STEPS = 10


def posture_cues(windows: list[Window], kept: list[Mask], target: Floats | None) -> Iterator[Json]:
    """Yield (tracks, steps) by name for each window, from what it has of pose and face."""
    faces = [(w.heads, own) for w, own in zip(windows, kept, strict=True) if w.heads is not None]
    if not faces:
        yield from (window.posture for window in windows)
        return
    heads = [np.where(own[..., None], poses, np.nan) for poses, own in faces]
    target, down = agreed_target(heads, kept) if target is None else target, lowest_pitch(heads)
    for window, own in zip(windows, heads, strict=True):
        found, pitched = np.isfinite(own[..., 0]), own[..., 3] > down
        angle = own[..., 0] * np.nan if target is None else angle_to(own, target)
        sunk = window.posture.get("head_down", np.nan)
        yield {
            **window.posture,
            "facing": np.where(np.isfinite(angle), angle < CONE, np.nan),
            "head_down": np.where(found, pitched, sunk),
            "face_seen": found,
        }


def _mean(values: Floats) -> float | None:
    return _means(values.reshape(1, -1))[0]


def _means(rows: Floats) -> list[float | None]:
    known = np.isfinite(rows)
    pairs = zip(np.where(known, rows, 0).sum(1).tolist(), known.sum(1).tolist(), strict=True)
    return [round(total / number, 4) if number else None for total, number in pairs]


def synchrony(speed: Floats) -> Floats:
    """Give the correlation of each pair's speeds. It is NaN unless both move, at shared steps."""
    known = np.isfinite(speed).astype(float)
    # Noise and the pulse of a video's keyframes are common to all, but lie below this floor.
    x = np.maximum(np.nan_to_num(speed).astype(float) - STILL, 0)
    steps = known @ known.T
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = x @ known.T / steps
        variance = x**2 @ known.T / steps - mean**2
        correlation = (x @ x.T / steps - mean * mean.T) / np.sqrt(variance * variance.T)
    usable = (steps >= _LEAST_STEPS) & (np.minimum(variance, variance.T) > (STILL / 10) ** 2)
    return np.where(usable & ~np.eye(len(speed), dtype=bool), correlation.clip(-1, 1), np.nan)


def _by_student(series: Floats, rows: Floats, own: Mask) -> Floats:
    """Gather (tracks, steps, ...) into (students, steps, ...), with NaN where they are unseen."""
    found = series[rows, np.arange(rows.shape[1])].astype(float)
    found[~own] = np.nan
    return np.asarray(found)


def _camera(window: Window, seating: Seating) -> str:
    if window.frozen:
        return "frozen"
    if seating.cut:
        return "cut"
    return "moving" if window.pans else "still"


def _measured(window: Window, seen: Mask, speed: Floats) -> float | None:
    """Give the share of the students' time with a speed. Time without a picture has none."""
    if not seen.any():
        return None
    return round(float(np.isfinite(speed)[seen].mean() * window.shown.mean()), 4)


def _touch(boxes: Floats) -> Mask:
    """Mark the pairs whose boxes overlap. One's flow is the other's there, like moving together."""
    return np.asarray(overlaps(boxes, boxes) > 0)


def window_measures(window: Window, seating: Seating, present: Mask, cues: Json) -> Json:
    ids = np.unique(seating.students[present])
    mine = present & (seating.students == ids[:, None, None])
    rows = mine.argmax(1) if len(ids) else np.zeros((0, present.shape[1]), int)
    seen = mine.any(1)
    speed, away, boxes = (
        _by_student(s, rows, seen) for s in (window.speed, seating.away, window.boxes)
    )
    middles = np.nanmedian(boxes, 1) if len(ids) else np.empty((0, 4))
    series: Mapping[str, Floats] = {
        "movement": speed,
        "stillness": np.where(np.isnan(speed), np.nan, speed < STILL),
        "synchrony": np.where(window.in_step & ~_touch(middles), synchrony(speed), np.nan),
        **{name: _by_student(values, rows, seen) for name, values in cues.items()},
    }
    means = {name: _means(values) for name, values in {**series, "away": away}.items()}
    tracks = [
        {
            "id": id,
            "joined": [window.ids[row] for row in np.flatnonzero(mine[n].any(1))],
            "box": middles[n].round(1).tolist(),
            "view": seating.seats.get(id, (None, None))[0],
            "seat": seating.seats.get(id, (None, None))[1],
            "seen": round(float(seen[n].mean()), 3),
            **{name: own[n] for name, own in means.items()},
        }
        for n, id in enumerate(ids.tolist())
    ]
    in_view = seen.sum(0)[window.shown]
    out_of_seat = np.nansum(away, 1) >= _AWAY_SECONDS * window.rate
    return {
        "people": int(np.median(in_view) + 0.5) if len(in_view) else None,
        **{name: _mean(values) for name, values in series.items()},
        "away": int(out_of_seat.sum()) if np.isfinite(away).any() else None,
        "camera": _camera(window, seating),
        "measured": _measured(window, seen, speed),
        "tracks": tracks,
    }
