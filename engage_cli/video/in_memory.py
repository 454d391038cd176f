"""Frames that a caller holds in memory, as a source that the runner reads like any other."""

import os
from collections.abc import Iterable
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from engage_cli.runtime import limits
from engage_cli.runtime.arrays import Picture
from engage_cli.runtime.errors import UsageError
from engage_cli.video.source import Source

GivenFrames = ArrayLike | Iterable[ArrayLike]
"""uint8 RGB: (frames, height, width, 3), a list of (height, width, 3), or one such picture."""

_ID = "frames"
_PATH = Path("<memory>")
"""Stands for the file in headers and messages."""
_WANTED = "Give uint8 RGB frames of shape (frames, height, width, 3)"
_RGB = 3
_PICTURE_AXES = 3


def source_in_memory(frames: GivenFrames, fps: float) -> Source:
    """Check a caller's frames, and wrap them without copying.

    Args:
        frames: An array, a CPU tensor, or pictures of one size.
        fps: Frames a second.

    Returns:
        A source with the id "frames".

    Raises:
        UsageError: The rate is out of range, or the frames have the wrong type or shape.
    """
    fps = checked_fps(fps)
    pictures = _as_pictures(frames)
    total_bytes = sum(picture.nbytes for picture in pictures)
    return Source(_ID, _PATH, total_bytes, fps=fps, pictures=pictures)


def checked_fps(fps: object) -> float:
    """Check a frame rate that was given as an argument.

    Args:
        fps: Any kind of number, such as the fraction that PyAV gives.

    Returns:
        Frames a second.

    Raises:
        UsageError: It is no number, or out of range.
    """
    if isinstance(fps, Real) and 0 < float(fps) <= limits.FPS:
        return float(fps)
    raise UsageError(f"fps must be a number above 0 and at most {limits.FPS}, not {fps!r}.")


def _as_pictures(frames: GivenFrames) -> list[Picture]:
    if isinstance(frames, str | bytes | os.PathLike):
        raise UsageError(f"{_WANTED}. For a file, call detect or flow.")
    if isinstance(frames, Iterable) and not hasattr(frames, "__array__"):
        pictures = [
            _checked(picture, f"frames[{number}]", stacked=False)
            for number, picture in enumerate(frames)
        ]
    else:
        array = _checked(frames, "frames", stacked=True)
        pictures = [array] if array.ndim == _PICTURE_AXES else list(array)
    if not pictures:
        raise UsageError(f"frames is empty. {_WANTED}.")
    for number, picture in enumerate(pictures):
        if picture.shape != pictures[0].shape:
            raise UsageError(
                f"frames[{number}] has shape {picture.shape}, but frames[0] has "
                f"{pictures[0].shape}. Give frames of one size."
            )
    return pictures


def _checked(given: object, name: str, stacked: bool) -> Picture:
    """Give one picture as an array, or if `stacked`, one or several."""
    try:
        array = np.asarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"{name} is no array on the CPU ({error}). {_WANTED}.") from error
    if array.dtype != np.uint8:
        raise UsageError(f"{name} has dtype {array.dtype}. {_WANTED}, from 0 to 255.")
    allowed_axes = (_PICTURE_AXES, _PICTURE_AXES + 1) if stacked else (_PICTURE_AXES,)
    if array.ndim not in allowed_axes or array.shape[-1] != _RGB:
        hint = ""
        if array.ndim in allowed_axes and array.shape[-3] == _RGB:
            hint = ", with the colour last, as np.moveaxis(frames, -3, -1) puts it"
        raise UsageError(f"{name} has shape {array.shape}. {_WANTED}{hint}.")
    height, width = array.shape[-3:-1]
    if min(height, width) < 1 or max(height, width) > limits.FRAME_SIDE:
        raise UsageError(
            f"{name} is {width}x{height} pixels. A side must be from 1 to {limits.FRAME_SIDE}."
        )
    return array
