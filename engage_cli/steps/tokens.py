"""A student's motion tokens: the flow under their box at each step. Needs no torch.

Cropping, resizing and averaging are all linear and act on each axis alone, so each is a pair of
small weight matrices around the flow field.
"""

import math

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.common import Json, header_of
from engage_cli.formats.masks import unpack_mask
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats
from engage_cli.steps.camera import CELL, camera_motion, field_points

TUBE_SIDE = 128
BOX = ["x1", "y1", "x2", "y2"]
_SLACK = 1e-3


def times_of(line: Json) -> list[float]:
    """Give the times of the frames that the detector saw."""
    return list(line.get("times") or sorted({t for track in line["tracks"] for t in track["t"]}))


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
    before = edges.astype(np.float32)[:, :, None] - np.arange(length, dtype=np.float32)
    covered = np.diff(before.clip(0, 1, out=before), axis=1)
    return np.asarray(covered / np.maximum(covered.sum(2, keepdims=True), 1e-9), np.float32)


def _resize_weights(low: Floats, high: Floats, length: int, cells: int = TUBE_SIDE) -> Floats:
    """Give (steps, cells, length): a crop to whole pixels and a bilinear resize (equations 4, 5).

    Fewer `cells` than 128 are means of those.
    """
    first = np.floor(low + 1e-6).clip(0, length - 1)[:, None]
    last = np.maximum(np.ceil(high - 1e-6).clip(max=length)[:, None] - 1, first)
    places = first + (np.arange(TUBE_SIDE) + 0.5) * (last + 1 - first) / TUBE_SIDE - 0.5
    before, share = np.divmod(places.clip(first, last).ravel(), 1)
    bins = np.arange(places.size) // (TUBE_SIDE // cells) * (length + 1) + before.astype(int)
    shape = len(low), cells, length + 1
    weights = np.bincount(np.r_[bins, bins + 1], np.r_[1 - share, share], math.prod(shape))
    return (weights.reshape(shape)[..., :-1] * cells / TUBE_SIDE).astype(np.float32)


def _pool(fields: Floats, rows: Floats, columns: Floats) -> Floats:
    return np.asarray(rows[:, None] @ fields @ columns[:, None].swapaxes(2, 3))


def _remove_camera(velocity: Floats, attrs: Json, boxes: list[Floats]) -> Json:
    """Subtract the camera's motion in place, and describe it if there was any."""
    steps, _, height, width = velocity.shape
    shape = steps, height // CELL, width // CELL
    textured = unpack_mask(attrs["textured"], math.prod(shape)).reshape(shape)
    if not textured.any():
        return {}
    points = field_points(attrs, height, width)
    people = np.array(boxes).reshape(-1, steps, 4)
    motion, left = camera_motion(velocity, points, textured, people, max(attrs["size"]))
    moved = np.flatnonzero(motion.any((1, 2)) | (left > 0))
    velocity[moved] -= np.einsum("yxp,spc->scyx", points, motion[moved], optimize=True)
    found = [
        {"step": step, "motion": motion[step].round(5).tolist(), "left": round(left[step], 2)}
        for step in moved.tolist()
    ]
    return {"camera": found} if found else {}


def make_tubes(line: Json, flow: Entry, settings: Json) -> Entry:
    """Give tokens (students, steps, channels). The last channel is 1 where the student is seen."""
    fields = flow.data.astype(np.float32)
    steps, _, height, width = fields.shape
    grid = settings["grid"] if settings["tokens"] == "grid" else 0
    tracks, moments = line["tracks"], np.arange(steps) / flow.attrs["rate"]
    placed = [boxes_at(track, times_of(line), moments) for track in tracks]
    camera: Json = {}
    if grid:
        velocity = fields * np.array(flow.attrs["to_pixels_a_second"], np.float32)[:, None, None]
        if "textured" in flow.attrs:
            camera = _remove_camera(velocity, flow.attrs, [boxes for boxes, _ in placed])
        velocity = np.concatenate([velocity, np.sqrt(np.square(velocity).sum(1, keepdims=True))], 1)
        cells = [f"{row}{column}" for row in range(grid) for column in range(grid)]
        channels = [f"{name}_{cell}" for name in ("u", "v", "speed") for cell in cells] + BOX
    else:
        channels = ["u", "v"]
    tokens = np.zeros((len(tracks), steps, len(channels) + 1), np.float32)
    full = np.zeros((len(tracks) * settings["full"], steps, 2, TUBE_SIDE, TUBE_SIDE), np.float16)
    region = np.array(flow.attrs["region"])
    to_grid = np.tile([width, height] / (region[2:] - region[:2]), 2)
    for number, (boxes, present) in enumerate(placed):
        present[flow.attrs["gaps"]] = False
        x1, y1, x2, y2 = ((boxes - np.tile(region[:2], 2)) * to_grid).T  # Equation 3.
        if settings["full"]:
            rows, columns = _resize_weights(y1, y2, height), _resize_weights(x1, x2, width)
            full[number, present] = _pool(fields, rows, columns)[present]
        if grid:
            weights = cell_weights(y1, y2, grid, height), cell_weights(x1, x2, grid, width)
            motion = _pool(velocity, *weights).reshape(steps, -1) / (boxes[:, 3:] - boxes[:, 1:2])
            values = np.concatenate([motion, boxes / np.tile(line["size"], 2)], 1)
        else:
            weights = _resize_weights(y1, y2, height, 1), _resize_weights(x1, x2, width, 1)
            values = _pool(fields, *weights)[..., 0, 0]
        tokens[number, present] = np.concatenate([values, np.ones((steps, 1))], 1)[present]
    attrs = {
        **header_of(line),
        "axes": ["student", "step", "channel"],
        "units": "box heights a second; boxes in frame sides" if grid else flow.attrs["units"],
        "rate": flow.attrs["rate"],
        "channels": [*channels, "present"],
        "students": [track["id"] for track in tracks],
        **camera,
    }
    return Entry(attrs, tokens, {"tubes": full} if settings["full"] else {})
