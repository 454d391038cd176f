"""A student's motion tokens: the flow under their box at each step. Needs no torch.

Cropping, resizing and averaging are all linear and act on each axis alone, so each is a pair of
small weight matrices around the flow field.
"""

import math
from collections.abc import Callable

import numpy as np

from engage_cli.formats.channels import BOX
from engage_cli.formats.common import Json
from engage_cli.formats.masks import unpack_mask
from engage_cli.formats.schema.header import header_of
from engage_cli.formats.store import Entry
from engage_cli.motion.camera import CELL, camera_motion, field_points
from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.boxes import everyone_at

TUBE_SIDE = 128
_ROWS_AT_ONCE = 64


def cell_weights(low: Floats, high: Floats, cells: int, length: int) -> Floats:
    """Give (steps, cells, length): each pixel's share of equal cells from `low` to `high`."""
    edges = low[:, None] + (high - low)[:, None] * np.linspace(0, 1, cells + 1)
    before = edges.astype(np.float32)[:, :, None] - np.arange(length, dtype=np.float32)
    covered = np.diff(before.clip(0, 1, out=before), axis=1)
    return np.asarray(covered / np.maximum(covered.sum(2, keepdims=True), 1e-9), np.float32)


def _resize_weights(low: Floats, high: Floats, cells: int, length: int) -> Floats:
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


def _pool(fields: Floats, boxes: Floats, weights_of: Callable[..., Floats], cells: int) -> Floats:
    """Pool fields (steps, C, h, w) under boxes (students, steps, 4) in their pixels.

    Gives (students, steps, C, cells, cells). One product serves all, so the flow is read once.
    """
    (students, steps), (height, width) = boxes.shape[:2], fields.shape[2:]
    x1, y1, x2, y2 = boxes.reshape(-1, 4).T
    rows = weights_of(y1, y2, cells, height).reshape(students, steps, cells, height)
    columns = weights_of(x1, x2, cells, width).reshape(students, steps, cells, width)
    down = rows.swapaxes(0, 1).reshape(steps, 1, -1, height) @ fields
    down = np.moveaxis(down.reshape(steps, -1, students, cells, width), 2, 0)
    return np.asarray(down @ columns[:, :, None].swapaxes(3, 4))


def _remove_camera(velocity: Floats, attrs: Json, people: Floats) -> Json:
    """Subtract the camera's motion in place, and describe it if there was any."""
    steps, _, height, width = velocity.shape
    shape = steps, height // CELL, width // CELL
    textured = unpack_mask(attrs["textured"], math.prod(shape)).reshape(shape)
    if not textured.any():
        return {}
    points = field_points(attrs, height, width)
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
    boxes, present = everyone_at(line, moments)
    present[:, flow.attrs["gaps"]] = False
    camera: Json = {}
    if grid:
        velocity = fields * np.array(flow.attrs["to_pixels_a_second"], np.float32)[:, None, None]
        if "textured" in flow.attrs:
            camera = _remove_camera(velocity, flow.attrs, boxes)
        velocity = np.concatenate([velocity, np.sqrt(np.square(velocity).sum(1, keepdims=True))], 1)
        cells = [f"{row}{column}" for row in range(grid) for column in range(grid)]
        channels = [f"{name}_{cell}" for name in ("u", "v", "speed") for cell in cells] + BOX
    else:
        channels = ["u", "v"]
    tokens = np.zeros((len(tracks), steps, len(channels) + 1), np.float32)
    full = np.zeros((len(tracks) * settings["full"], steps, 2, TUBE_SIDE, TUBE_SIDE), np.float16)
    region = np.array(flow.attrs["region"])
    to_grid = np.tile([width, height] / (region[2:] - region[:2]), 2)
    on_grid = (boxes - np.tile(region[:2], 2)) * to_grid  # Equation 3.
    size = _ROWS_AT_ONCE // max(grid, 1)
    for own in (slice(first, first + size) for first in range(0, len(tracks), size)):
        if grid:
            motion = _pool(velocity, on_grid[own], cell_weights, grid)
            motion = motion.reshape(*motion.shape[:2], -1) / np.ptp(boxes[own, :, None, 1::2], 3)
            tokens[own, :, :-1] = np.dstack([motion, boxes[own] / np.tile(line["size"], 2)])
        else:
            tokens[own, :, :-1] = _pool(fields, on_grid[own], _resize_weights, 1)[..., 0, 0]
    tokens[..., -1], tokens[~present] = 1, 0
    for tube, box, seen in zip(full, on_grid, present, strict=False):
        tube[seen] = _pool(fields, box[None], _resize_weights, TUBE_SIDE)[0, seen]
    attrs = {
        **header_of(line),
        "axes": ["student", "step", "channel"],
        "units": "box heights a second; boxes in frame sides" if grid else flow.attrs["units"],
        "rate": flow.attrs["rate"],
        "channels": [*channels, "present"],
        "students": [track["id"] for track in tracks],
        **camera,
        **{name: flow.attrs[name] for name in ("gaps", "spans") if flow.attrs.get(name)},
    }
    return Entry(attrs, tokens, {"tubes": full} if settings["full"] else {})
