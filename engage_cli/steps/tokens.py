"""A student's motion tokens: the flow under their box at each step. Needs no torch.

Cropping, resizing and averaging are all linear and act on each axis alone, so each is a pair of
small weight matrices around the flow field.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.common import Json, header_of
from engage_cli.formats.store import Entry

Floats = NDArray[Any]

TUBE_SIDE = 128
BOX = ["x1", "y1", "x2", "y2"]
_SLACK = 1e-3


def boxes_at(track: Json, times: list[float], moments: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Give a track's box at each moment, and whether it is there.

    It is there at its own frames, and between two of them that the detector saw in a row.
    """
    own = np.array(track["t"], float)
    boxes = np.stack([np.interp(moments, own, side) for side in np.array(track["boxes"]).T], 1)
    frames = np.union1d(times, own)
    has = np.isin(frames, own)
    before = (np.searchsorted(frames, moments + _SLACK, "right") - 1).clip(0)
    after = np.searchsorted(frames, moments - _SLACK).clip(max=len(frames) - 1)
    return boxes, has[before] & has[after]


def cell_weights(low: Floats, high: Floats, cells: int, length: int) -> Floats:
    """Give (steps, cells, length): each pixel's share of equal cells from `low` to `high`."""
    edges = low[:, None] + (high - low)[:, None] * np.linspace(0, 1, cells + 1)
    covered = np.diff((edges[:, :, None] - np.arange(length)).clip(0, 1), axis=1)
    return np.asarray(covered / np.maximum(covered.sum(2, keepdims=True), 1e-9), np.float32)


def _resize_weights(low: Floats, high: Floats, length: int) -> Floats:
    """Give (steps, 128, length): a crop to whole pixels and a bilinear resize (equations 4, 5)."""
    first = np.floor(low + 1e-6).clip(0, length - 1)[:, None]
    last = np.maximum(np.ceil(high - 1e-6).clip(max=length)[:, None] - 1, first)
    places = first + (np.arange(TUBE_SIDE) + 0.5) * (last + 1 - first) / TUBE_SIDE - 0.5
    places = places.clip(first, last).astype(np.float32)
    return np.asarray(np.maximum(0, 1 - np.abs(places[..., None] - np.arange(length, dtype="f"))))


def _pool(fields: Floats, rows: Floats, columns: Floats) -> Floats:
    return np.asarray(rows[:, None] @ fields @ columns[:, None].swapaxes(2, 3))


def make_tubes(line: Json, flow: Entry, settings: Json) -> Entry:
    """Give tokens (students, steps, channels). The last channel is 1 where the student is seen."""
    fields = flow.data.astype(np.float32)
    steps, _, height, width = fields.shape
    grid = settings["grid"] if settings["tokens"] == "grid" else 0
    if grid:
        velocity = fields * np.array(flow.attrs["to_pixels_a_second"], np.float32)[:, None, None]
        velocity = np.concatenate([velocity, np.hypot(velocity[:, :1], velocity[:, 1:])], 1)
        cells = [f"{row}{column}" for row in range(grid) for column in range(grid)]
        channels = [f"{name}_{cell}" for name in ("u", "v", "speed") for cell in cells] + BOX
    else:
        channels = ["u", "v"]
    tracks = line["tracks"]
    times = line.get("times") or sorted({t for track in tracks for t in track["t"]})
    tokens = np.zeros((len(tracks), steps, len(channels) + 1), np.float32)
    full = np.zeros((len(tracks) * settings["full"], steps, 2, TUBE_SIDE, TUBE_SIDE), np.float16)
    region = np.array(flow.attrs["region"])
    to_grid = np.tile([width, height] / (region[2:] - region[:2]), 2)
    for number, track in enumerate(tracks):
        boxes, present = boxes_at(track, times, np.arange(steps) / flow.attrs["rate"])
        present[flow.attrs["gaps"]] = False
        x1, y1, x2, y2 = ((boxes - np.tile(region[:2], 2)) * to_grid).T  # Equation 3.
        if settings["full"] or not grid:
            rows, columns = _resize_weights(y1, y2, height), _resize_weights(x1, x2, width)
        if settings["full"]:
            full[number, present] = _pool(fields, rows, columns)[present]
        if grid:
            weights = cell_weights(y1, y2, grid, height), cell_weights(x1, x2, grid, width)
            motion = _pool(velocity, *weights).reshape(steps, -1) / (boxes[:, 3:] - boxes[:, 1:2])
            values = np.concatenate([motion, boxes / np.tile(line["size"], 2)], 1)
        else:
            values = _pool(fields, *(w.mean(1, keepdims=True) for w in (rows, columns)))[..., 0, 0]
        tokens[number, present] = np.concatenate([values, np.ones((steps, 1))], 1)[present]
    attrs = {
        **header_of(line),
        "axes": ["student", "step", "channel"],
        "units": "box heights a second; boxes in frame sides" if grid else flow.attrs["units"],
        "rate": flow.attrs["rate"],
        "channels": [*channels, "present"],
        "students": [track["id"] for track in tracks],
    }
    return Entry(attrs, tokens, {"tubes": full} if settings["full"] else {})
