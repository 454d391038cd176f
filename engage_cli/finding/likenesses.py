"""Telling people from pictures of people, on a screen or on a poster."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from engage_cli.finding.found import People
from engage_cli.runtime.arrays import Floats, Mask, Picture
from engage_cli.tracking.boxes import best_pairs, centres, shares_inside
from engage_cli.tracking.heads import sides_of

_ON_SCREEN = 0.8
"""The share of a box that lies within a screen. A teacher in front of one reaches below it."""
_SURE_PERSON = 0.9
_TILE_MATE_REACH = 0.6
"""In sides of a screen."""

_LEAST_SECONDS = 5.0
"""For a shorter time, someone may well hold still."""
_FRAMES_COMPARED = 3
"""Evenly spread, besides the first in which a face is found."""
_SAME_FACE_REACH = 1.0
"""In sides of the face, from one frame to the next."""
_SAME_FACE_RATIO = 1.3

_PATCH_SIDES = 2.0
"""In sides of the face. A head moves against what is around it, and a printed one never does."""
_PATCH_PIXELS = 24
_MARGIN_PIXELS = 6
_FIT_ROUNDS = 6

_NOISE = 0.05
"""Of a patch's contrast. A fixed camera's picture of a poster changes by less."""
_RESAMPLING_NOISE = 0.15
"""A moving camera's does, once its motion is taken out, if the face has `_CLEAR_FACE_PIXELS`."""
_CLEAR_FACE_PIXELS = 20
_STILL_PICTURE_FACES = 4
_STILL_PICTURE_SHARE = 0.8
"""If so many faces are lifeless, the whole picture is, and that tells no poster from a person."""


class _Face(NamedTuple):
    picture: int
    """Its number in the clip."""
    row: int
    """Among that picture's people."""
    box: Floats


def off_screen(people: People, screens: Floats) -> People:
    """Leave out those whom a screen in the room shows.

    Args:
        people: Of one picture.
        screens: (M, 4).

    Returns:
        The others. The tiles of a video call look like screens too, and there all stay.
    """
    if people.faces is None:
        return people
    is_on = shares_inside(people.boxes, screens) > _ON_SCREEN
    if not is_on.any():
        return people
    in_room = np.asarray(~is_on.any(1))
    others = people.boxes[in_room & (people.scores >= _SURE_PERSON)]
    if _are_tiles(others, screens[is_on.any(0)]):
        return people
    return People(people.boxes[in_room], people.scores[in_room], people.faces[in_room])


def _are_tiles(others: Floats, screens: Floats) -> bool:
    """In a call, everyone has a tile as large as a screen to themselves. In a room they do not."""
    tile = (screens[:, 2:] - screens[:, :2]).min(0)
    gaps = np.abs(centres(others)[:, None] - centres(others))
    has_company = (gaps < _TILE_MATE_REACH * tile).all(2).sum(1) > 1
    return bool(has_company.sum() <= len(others) / 2)


def mark_lifeless(people: list[People], pictures: Sequence[Picture], times: Floats) -> list[People]:
    """Mark the faces that, with what is around them, stay one rigid picture throughout a clip.

    Args:
        people: Of each picture, with their faces.
        pictures: The clip's.
        times: Of the pictures, in seconds.

    Returns:
        The people of each picture, with `lifeless` if any face is.
    """
    chains = [
        chain
        for chain in _chains(people)
        if times[chain[-1].picture] - times[chain[0].picture] >= _LEAST_SECONDS
    ]
    camera_moves = any(one.shift is not None and one.shift.any() for one in people)
    rigid = chains
    # Most faces show life when the first is compared with the last, and need no other test.
    for share in np.linspace(1, 0, _FRAMES_COMPARED, endpoint=False):
        pairs = [(chain[0], chain[round(share * (len(chain) - 1))]) for chain in rigid]
        rigid = list(compress(rigid, _are_rigid(pairs, pictures, camera_moves))) if pairs else []
    if not rigid or len(rigid) >= max(_STILL_PICTURE_FACES, _STILL_PICTURE_SHARE * len(chains)):
        return people

    masks = [np.zeros(len(of_picture.boxes), bool) for of_picture in people]
    for chain in rigid:
        for face in chain:
            masks[face.picture][face.row] = True
    return [replace(one, lifeless=mask) for one, mask in zip(people, masks, strict=True)]


def _chains(people: list[People]) -> list[list[_Face]]:
    """Follow the faces that keep their place in the room from picture to picture."""
    chains: list[list[_Face]] = []
    latest = np.empty((0, 4))
    for number, of_picture in enumerate(people):
        if of_picture.shift is not None:
            latest += np.tile(of_picture.shift, 2)
        if of_picture.faces is None:
            continue
        rows = np.flatnonzero(np.isfinite(of_picture.faces[:, 0]))
        boxes = of_picture.faces[rows]
        faces = [_Face(number, row, box) for row, box in zip(rows.tolist(), boxes, strict=True)]
        sides = sides_of(latest)[:, None]
        steps = np.linalg.norm(centres(latest)[:, None] - centres(boxes), axis=2) / sides
        alike = np.abs(np.log(sides_of(boxes) / sides)) < np.log(_SAME_FACE_RATIO)
        continued, found = best_pairs(steps - _SAME_FACE_REACH, alike)
        for chain_number, face_number in zip(continued, found, strict=True):
            chains[chain_number].append(faces[face_number])
        latest[continued] = boxes[found]
        new = np.setdiff1d(np.arange(len(faces)), found)
        chains += [[faces[face_number]] for face_number in new]
        latest = np.r_[latest, boxes[new]]
    return chains


def _are_rigid(
    pairs: Sequence[tuple[_Face, _Face]], pictures: Sequence[Picture], camera_moves: bool
) -> Mask:
    """Compare the two faces of each pair."""
    before = []
    after = []
    for first, second in pairs:
        side = float(sides_of(first.box))
        before.append(_patch(pictures[first.picture], centres(first.box), side))
        place = second.box if camera_moves else first.box
        after.append(_patch(pictures[second.picture], centres(place), side))
    blurred = [F.avg_pool2d(torch.stack(patches), 3, 1, 1) for patches in (before, after)]
    if not camera_moves:
        return np.asarray(_misfit(blurred[0], blurred[1], 1) < _NOISE)
    is_clear = sides_of(np.array([first.box for first, _ in pairs])) >= _CLEAR_FACE_PIXELS
    return np.asarray(is_clear & (_misfit(blurred[0], blurred[1], _FIT_ROUNDS) < _RESAMPLING_NOISE))


def _patch(picture: Picture, middle: Floats, face_side: float) -> Tensor:
    """Give the green of (1, side, side) around a point, with a margin."""
    side = _PATCH_PIXELS + 2 * _MARGIN_PIXELS
    reach = face_side * _PATCH_SIDES * side / _PATCH_PIXELS / 2
    box = np.r_[middle - reach, middle + reach]
    x1, y1, x2, y2 = np.r_[np.floor(box[:2]), np.ceil(box[2:])].astype(int)
    rows = np.arange(y1, y2).clip(0, picture.shape[0] - 1)
    columns = np.arange(x1, x2).clip(0, picture.shape[1] - 1)
    around = Image.fromarray(picture[..., 1][np.ix_(rows, columns)].astype(np.float32))
    patch = around.resize((side, side), Image.Resampling.BILINEAR, tuple(box - (x1, y1, x1, y1)))
    return torch.from_numpy(np.array(patch))[None]


def _misfit(before: Tensor, after: Tensor, rounds: int) -> Floats:
    """Give what is left of the difference of each pair of patches, as a share of their contrast.

    Brightness and contrast are fitted. Every round after the first also moves `after` by a shift,
    zoom and turn, by the method of Lucas and Kanade.
    """
    count = len(before)
    zoom = _PATCH_PIXELS / before.shape[-1]
    warps = (zoom * torch.eye(2, 3)).repeat(count, 1, 1)

    def grid() -> Tensor:
        return F.affine_grid(warps, [count, 1, _PATCH_PIXELS, _PATCH_PIXELS], align_corners=False)

    def sampled(patches: Tensor) -> Tensor:
        return F.grid_sample(patches, grid(), padding_mode="border", align_corners=False)[:, 0]

    template = sampled(before)
    x, y = grid().unbind(-1)
    down, across = (slope * before.shape[-1] / 2 for slope in torch.gradient(template, dim=(1, 2)))
    by_motion = torch.stack([across, down, across * x + down * y, down * x - across * y], -1)
    by_light = torch.stack([template, torch.ones_like(template)], -1).flatten(1, 2)
    solver = torch.linalg.pinv(torch.cat([by_motion.flatten(1, 2), by_light], -1))

    difference = (sampled(after) - template).reshape(count, -1, 1)
    for _ in range(rounds - 1):
        right, lower, grown, turned = (solver @ difference)[:, :4, 0].unbind(1)
        step = [zoom * grown, -zoom * turned, right, zoom * turned, zoom * grown, lower]
        warps -= torch.stack(step, 1).reshape(count, 2, 3)
        difference = (sampled(after) - template).reshape(count, -1, 1)
    left = difference - by_light @ (torch.linalg.pinv(by_light) @ difference)
    return np.asarray((left[..., 0].std(1) / template.flatten(1).std(1)).numpy())
