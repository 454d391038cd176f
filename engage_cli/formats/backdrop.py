"""A frame's backdrop: a grey thumbnail, too small to show anyone, in a line of detections.

By it the tracker, which has no video, sees a cut, and sees that a seat has emptied.
"""

import base64

import numpy as np
from numpy.typing import NDArray

SIZE = (32, 18)
"""Width and height, whatever the frame's shape."""


def pack(thumbnail: NDArray[np.uint8]) -> str:
    """Turn a backdrop into text.

    Args:
        thumbnail: (height, width), of `SIZE`.

    Returns:
        Its bytes in base 64.
    """
    return base64.b64encode(thumbnail.tobytes()).decode()


def unpack(text: str) -> NDArray[np.uint8]:
    """Undo `pack`.

    Args:
        text: What it gave.

    Returns:
        (height, width).
    """
    return np.frombuffer(base64.b64decode(text), np.uint8).reshape(SIZE[::-1])
