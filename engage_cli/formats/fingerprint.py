"""A clip's fingerprint: grey thumbnails too small to show anyone, by which overlaps are found."""

import base64
import zlib

import numpy as np
from numpy.typing import NDArray

SIZE = (16, 12)
"""A thumbnail's width and height, in pixels."""
RATE = 5
"""Thumbnails a second."""


def pack(thumbnails: NDArray[np.uint8]) -> str:
    """Compress thumbnails without loss.

    Args:
        thumbnails: (frames, height, width) or (frames, pixels), of `SIZE`.

    Returns:
        Text for a clip's attributes.
    """
    # Differences between frames, wrapping around, since a still camera's are mostly zero.
    changes = np.diff(thumbnails.reshape(len(thumbnails), -1), axis=0, prepend=np.uint8(0))
    return base64.b64encode(zlib.compress(changes.tobytes())).decode()


def unpack(text: str) -> NDArray[np.uint8]:
    """Undo `pack`.

    Args:
        text: What it gave.

    Returns:
        (frames, pixels).
    """
    width, height = SIZE
    changes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return changes.reshape(-1, width * height).cumsum(0, dtype=np.uint8)
