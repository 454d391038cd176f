"""Closer looks at a crowd that shows few faces, as a camera at the back of the room sees it."""

from collections.abc import Sequence

import numpy as np

from engage_cli.finding.found import Found
from engage_cli.finding.looking import Region
from engage_cli.finding.pairing import LIKELY
from engage_cli.tracking.boxes import centres, overlaps
from engage_cli.tracking.heads import likely_faces, sides_of
from engage_cli.video.picture import Size

_LEAST_BODIES = 8
_MOST_FACES = 0.6
"""Sure faces for each body."""

_TILE_SIDES = 0.4
_TILE_LEFTS = (0.0, 0.3, 0.6)
"""Both in sides of the picture. The tiles overlap by a distant person's width or more."""
_BELOW_HEADS = 0.05
"""The tiles' middle is this share of the picture's height below the distant heads."""

_SAME_HEAD_REACH = 0.7
"""In sides of a face."""
_SAME_BODY_OVERLAP = 0.5


def distant_tiles(bodies: Found, face_count: int, picture_size: Size) -> list[Region]:
    """Choose where to look again. The far rows are what one look at the whole picture misses.

    Args:
        bodies: From that look.
        face_count: How many sure faces the picture has.
        picture_size: Its width and height.

    Returns:
        Tiles across the picture at the height of its smaller people, or none if faces will do.
    """
    if len(bodies) < _LEAST_BODIES or face_count >= _MOST_FACES * len(bodies):
        return []
    width, height = picture_size
    sides = sides_of(bodies.boxes)
    middle = np.median(bodies.boxes[sides <= np.median(sides), 1]) / height + _BELOW_HEADS
    top = float(np.clip(middle - _TILE_SIDES / 2, 0, 1 - _TILE_SIDES))
    return [
        (
            round(left * width),
            round(top * height),
            round((left + _TILE_SIDES) * width),
            round((top + _TILE_SIDES) * height),
        )
        for left in _TILE_LEFTS
    ]


def with_tiles(bodies: Found, tiles: Sequence[Found]) -> Found:
    """Add the people whom only the tiles show.

    Args:
        bodies: From the whole picture.
        tiles: From each tile, in the picture's pixels.

    Returns:
        Everyone once, with the best score that any look gave them.
    """
    for tile in tiles:
        likely = tile[tile.scores >= LIKELY]
        known_heads = likely_faces(bodies.boxes)
        heads = likely_faces(likely.boxes)
        distances = np.linalg.norm(centres(heads)[:, None] - centres(known_heads), axis=2)
        reaches = _SAME_HEAD_REACH * np.sqrt(np.outer(sides_of(heads), sides_of(known_heads)))
        is_same = (distances < reaches) | (
            overlaps(likely.boxes, bodies.boxes) > _SAME_BODY_OVERLAP
        )
        is_known = is_same.any(1)
        scores = bodies.scores.copy()
        np.maximum.at(scores, is_same.argmax(1)[is_known], likely.scores[is_known])
        bodies = Found.joined([Found(bodies.boxes, scores), likely[~is_known]])
    return bodies
