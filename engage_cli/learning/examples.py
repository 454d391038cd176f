"""What a model sees of one clip, whether it comes from stores or straight from video."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.channels import BOX
from engage_cli.formats.common import Json
from engage_cli.formats.cues import at_times
from engage_cli.formats.features import Features
from engage_cli.formats.schema.header import header_of
from engage_cli.formats.store import Entry, Reel
from engage_cli.learning.cues import read_cues
from engage_cli.learning.students import chosen, students_of
from engage_cli.motion.tokens import cell_weights
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import InputError

APPEARANCE = ("look", "contrast")
"""The blocks of a summary that come from under the students' boxes."""
_CELLS = (2, 3)
"""Rows and columns into which a student's box is split for their appearance."""
_FLOOR = 0.01
_RATE = 5.0
_CUE_SCALE = 0.03
"""Brings pose and face to the size of small motions, which the network does not compress."""


@dataclass(frozen=True, eq=False)
class Example:
    header: Json
    students: list[int]
    motion: Floats
    """(students, steps, channels)"""
    present: NDArray[np.bool_]
    """(students, steps)"""
    looks: Floats
    """(students, features)"""
    scene: Floats
    frame: Floats
    """The embedding of the middle frame alone, for the baseline."""
    summary: dict[str, Floats]
    """Vectors of fixed length for the linear model. NaN where there is no student."""
    arrays: dict[str, Floats] = field(default_factory=dict)
    """What the architecture made of the entries itself."""
    reel: Reel | None = None


def make_example(entries: Mapping[str, Entry], track: int | None = None) -> Example:
    """Take what `chosen` gives. With `track`, the example is of that student in the scene."""
    header = header_of(next(iter(entries.values())).attrs)
    if track is not None:
        header["track"] = track
    tubes, scene, students = entries.get("tubes"), entries.get("scene"), students_of(entries)
    motion, present, summary = _tokens(entries, len(students), header["seconds"])
    whole = scene.data[:, 0].astype(np.float32) if scene else np.zeros((1, 0), np.float32)
    looks, seen = np.zeros((len(students), 0), np.float32), present.any(1)
    summary = {"scene": whole.mean(0), **summary} if scene else summary
    if tubes and scene and all(scene.attrs["grid"]) and BOX[0] in tubes.attrs["channels"]:
        looks = _looks(tubes, scene, present)
        summary.update(zip(APPEARANCE, np.split(_mean(looks[seen]), 2), strict=True))
    if embedding := entries.get("embedding"):
        summary["embedding"] = _mean(embedding.data.mean(1))
    if histogram := entries.get("histogram"):
        shares, (cues, names) = _mean(histogram.data), np.transpose(histogram.attrs["bins"])
        summary.update({str(cue): shares[cues == cue] for cue in dict.fromkeys(cues)})
        shown = np.nan_to_num(shares).astype(float).round(4).tolist()
        header["histogram"] = dict(zip(names.tolist(), shown, strict=True))
    if not all(np.isfinite(part).all() for part in (motion, whole, looks)):
        raise InputError(header["clip"], "its features are not all finite. Extract it again")
    middle = whole[len(whole) // 2]
    return Example(header, students, motion, present, looks, whole.mean(0), middle, summary)


def _tokens(
    entries: Mapping[str, Entry], students: int, seconds: float
) -> tuple[Floats, NDArray[np.bool_], dict[str, Floats]]:
    """Give the motion tokens with those of pose and face beside them, and the summaries of all."""
    summary, other = {}, entries.get("pose") or entries.get("face")
    if tubes := entries.get("tubes"):
        motion, present, rate = tubes.data[..., :-1], tubes.data[..., -1] > 0, tubes.attrs["rate"]
        seen = present.any(1)
        moves = _movement(motion[seen], present[seen], tubes.attrs["channels"][:-1])
        peak = moves.max(0) if len(moves) else _mean(moves)
        summary["motion"] = np.concatenate([_mean(moves), peak, [np.log1p(len(moves))]])
    else:
        steps, rate = max(1, round(seconds * _RATE)) if other else 1, _RATE
        motion, present = (
            np.zeros((students, steps, 0), np.float32),
            np.ones((students, steps), bool),
        )
    moments = (np.arange(present.shape[1]) + 0.5) / rate
    if other and not tubes:
        present = at_times(other, other.data[..., -1] > 0, moments)
    tokens, more = read_cues(entries, moments)
    if tokens:
        motion = np.dstack([motion, *(_CUE_SCALE * own * present[..., None] for own in tokens)])
    return motion.astype(np.float32, copy=False), present, {**summary, **more}


def _plain(entries: Mapping[str, Entry], track: int | None) -> Example:
    return make_example(chosen(entries, track), track)


def make_examples(
    features: Features,
    headers: Iterable[Json],
    make: Callable[[Mapping[str, Entry], int | None], Example] = _plain,
) -> Iterator[Example]:
    """Give an example for each header, reading a clip once for all its tracks in a row."""
    for clip, own in groupby(headers, lambda header: header["clip"]):
        entries = features.read(clip)
        yield from (make(entries, header.get("track")) for header in own)


def _mean(rows: Floats) -> Floats:
    return np.asarray(rows.mean(0)) if len(rows) else np.full(rows.shape[1], np.nan, np.float32)


def _movement(motion: Floats, present: NDArray[np.bool_], channels: list[str]) -> Floats:
    """Give how much each student moves and where in their box, the same for a mirror image."""
    there = present[..., None]

    def mean(values: Floats) -> Floats:
        return np.asarray((values * there).sum(1) / there.sum(1))

    if BOX[0] not in channels:
        size = np.abs(motion)
        return np.asarray(np.log(np.c_[mean(size), size.max(1, initial=0)] + _FLOOR))
    students, steps = present.shape
    side = round(((len(channels) - len(BOX)) / 3) ** 0.5)
    cells = np.abs(motion[..., : -len(BOX)]).reshape(students, steps, 3, side, side)
    speed = np.log(cells[:, :, 2] + _FLOOR)
    kept = (side + 1) // 2
    speed = ((speed + speed[..., ::-1]) / 2)[..., :kept].reshape(students, steps, side * kept)
    along = np.log(mean(cells[:, :, :2].mean(4).reshape(students, steps, 2 * side)) + _FLOOR)
    sides = motion[..., -2:] - motion[..., -4:-2]
    change = np.sqrt(mean((sides - mean(sides)[:, None]) ** 2)) / np.maximum(mean(sides), 1e-6)
    return np.concatenate([mean(speed), speed.max(1, initial=np.log(_FLOOR)), along, change], 1)


def _looks(tubes: Entry, scene: Entry, present: NDArray[np.bool_]) -> Floats:
    """Pool the scene's patch grid under each box.

    The middle of the box is the person with the least background. The range over the box's cells
    and the frames keeps small things, such as a phone or a hand, that a mean would wash out.
    """
    rows, columns = scene.attrs["grid"]
    frames, _, width = scene.data.shape
    grid = scene.data[:, 1:].astype(np.float32)
    # In each frame, the box at the nearest step at which the student is seen.
    moments = np.arange(present.shape[1]) / tubes.attrs["rate"]
    distance = np.abs(moments - np.array(scene.attrs["times"])[:, None])
    nearest = np.where(present[:, None], distance, np.inf).argmin(2)
    boxes = np.take_along_axis(tubes.data[..., -5:-1], nearest[..., None], 1).swapaxes(0, 1)
    region = np.array(scene.attrs["region"])
    boxes = boxes.reshape(-1, 2, 2) * scene.attrs["size"] - region[:2]
    x1, y1, x2, y2 = (boxes / (region[2:] - region[:2]) * (columns, rows)).reshape(-1, 4).T
    down, across = cell_weights(y1, y2, _CELLS[0], rows), cell_weights(x1, x2, _CELLS[1], columns)
    weights = down[:, :, None, :, None] * across[:, None, :, None, :]
    cells = weights.reshape(frames, len(present) * _CELLS[0] * _CELLS[1], rows * columns) @ grid
    cells = cells.reshape(frames, len(present), *_CELLS, width)
    middle, spread = cells[:, :, :, 1].mean((0, 2)), np.ptp(cells, axis=(0, 2, 3))
    return np.asarray(np.concatenate([middle, spread], 1))
