"""The shape of a recording's frames, and of the pictures that steps ask for."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from av.video.frame import VideoFrame

from engage_cli.video import hdr

Size = tuple[int, int]
"""Width and height, in pixels."""

_SAME_SHAPE = 0.02
"""Aspect ratios that differ by less than this share differ only by rounding."""
_SQUARE_ENOUGH = 0.01
"""A pixel's aspect ratio this near to 1 is taken as 1."""
_LEAST_TILT = math.radians(1)


@dataclass(frozen=True)
class Geometry:
    """How a recording's frames are stored, and what makes them upright."""

    stored: Size
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""
    transpose: bool = False
    hflip: bool = False
    vflip: bool = False
    tilt: float = 0.0
    """What is left of the rotation after quarter turns, in radians clockwise."""
    interlaced: bool = False
    hdr: bool = False
    is_picture: bool = False
    """There is one frame, which comes upright and in RGB."""

    @property
    def size(self) -> Size:
        """The first frame's size once it is upright, with square pixels."""
        return self.upright(self.stored)

    def upright(self, stored: Size) -> Size:
        """Give the size at which a frame is shown.

        Args:
            stored: Its size in the file, which may differ from the first frame's.

        Returns:
            Its size once it is upright, with square pixels.
        """
        width, height = stored
        first_width, first_height = self.stored
        # A stream that changes its size keeps its pixel shape only if it keeps its own shape.
        if abs(width * first_height / (height * first_width) - 1) < _SAME_SHAPE:
            width = max(1, round(width * self.pixel_aspect))
        return (height, width) if self.transpose else (width, height)


def geometry_of(frame: VideoFrame, aspect: Fraction | None) -> Geometry:
    """Read how a recording is stored.

    Args:
        frame: Its first frame.
        aspect: The stream's pixel aspect ratio, if it states one.

    Returns:
        The geometry that holds for the whole recording.
    """
    # The display matrix shows stored (x, y) at (a x + c y, b x + d y).
    a, b, c, d = 1.0, 0.0, 0.0, 1.0
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is not None:
        matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)
        (a, b), (c, d) = matrix[:2, :2].astype(float).tolist()
    transpose = abs(b) > abs(a)
    if transpose:
        # What is left of the matrix once x and y have changed places.
        a, b, c, d = c, d, a, b
    tilt = math.atan(b / a) if a else 0.0
    return Geometry(
        stored=(frame.width, frame.height),
        pixel_aspect=float(aspect) if aspect and abs(aspect - 1) > _SQUARE_ENOUGH else 1.0,
        transpose=transpose,
        hflip=a < 0,
        vflip=d < 0,
        tilt=tilt if abs(tilt) > _LEAST_TILT else 0.0,
        interlaced=bool(frame.interlaced_frame),
        hdr=frame.color_trc in hdr.TRANSFERS,
    )


def fit(size: Size, inside: Size) -> Size:
    """Scale a size up or down to fit, keeping its shape.

    Args:
        size: Width and height.
        inside: The room that there is.

    Returns:
        The largest size that fits, of at least a pixel a side.
    """
    width, height = size
    room_width, room_height = inside
    scale = min(room_width / width, room_height / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


@dataclass(frozen=True)
class View:
    """A picture to make of each frame: the whole frame, scaled to `size`."""

    size: Size
    format: str = "rgb24"
    """FFmpeg's name of the pixel format."""
    letterbox: bool = False
    """Keep the frame's shape and fill the rest with black."""

    def content(self, frame: Size) -> Size:
        """Give the size of the frame within the picture.

        Args:
            frame: The upright frame's size.

        Returns:
            The picture's size without its bars.
        """
        return fit(frame, self.size) if self.letterbox else self.size

    def region(self, frame: Size) -> list[float]:
        """Give the box that the picture covers.

        Args:
            frame: The upright frame's size.

        Returns:
            x1, y1, x2, y2 in pixels of the frame. With bars, it reaches beyond the frame.
        """
        content = np.array(self.content(frame))
        scale = frame / content
        bars = (self.size - content) // 2
        top_left = -bars * scale
        bottom_right = (self.size - bars) * scale
        return [round(float(edge), 4) for edge in (*top_left, *bottom_right)]
