"""From a decoded frame to an upright, square-pixel picture of the size that a step asks for."""

import math
import tempfile
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from av.filter import Graph
from av.video.frame import VideoFrame

from engage_cli.video import hdr

Size = tuple[int, int]
_UNSPECIFIED, _MATRICES = 2, (1, 4, 5, 6, 7, 9)
_Filter = tuple[str, str | None]


@dataclass(frozen=True)
class Geometry:
    """How a recording's frames are stored, taken from its first."""

    stored: Size
    pixel_aspect: float = 1.0
    transpose: bool = False
    hflip: bool = False
    vflip: bool = False
    tilt: float = 0.0
    """What is left of the rotation after quarter turns, in radians clockwise."""
    interlaced: bool = False
    hdr: bool = False

    @property
    def size(self) -> Size:
        return self.upright(self.stored)

    def upright(self, stored: Size) -> Size:
        # A stream that changes its size keeps its pixel shape only if it keeps its own shape.
        alike = abs(stored[0] * self.stored[1] / (stored[1] * self.stored[0]) - 1) < 0.02
        width = max(1, round(stored[0] * (self.pixel_aspect if alike else 1)))
        return (stored[1], width) if self.transpose else (width, stored[1])


def geometry_of(frame: VideoFrame, aspect: Fraction | None) -> Geometry:
    a, b, c, d = 1.0, 0.0, 0.0, 1.0
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].astype(float).tolist()
    # The matrix shows stored (x, y) at (a x + c y, b x + d y).
    transpose = abs(b) > abs(a)
    (across, drop), down = ((c, d), b) if transpose else ((a, b), d)
    tilt = math.atan(drop / across) if across else 0.0
    return Geometry(
        stored=(frame.width, frame.height),
        pixel_aspect=float(aspect) if aspect and abs(aspect - 1) > 0.01 else 1.0,
        transpose=transpose,
        hflip=across < 0,
        vflip=down < 0,
        tilt=tilt if abs(tilt) > math.radians(1) else 0.0,
        interlaced=bool(frame.interlaced_frame),
        hdr=frame.color_trc in (hdr.PQ, hdr.HLG),
    )


def fit(size: Size, inside: Size) -> Size:
    scale = min(inside[0] / size[0], inside[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@dataclass(frozen=True)
class View:
    """A picture to make of each frame: the whole frame, scaled to `size`."""

    size: Size
    format: str = "rgb24"
    letterbox: bool = False
    """Keep the frame's shape and fill the rest with black."""

    def content(self, frame: Size) -> Size:
        return fit(frame, self.size) if self.letterbox else self.size

    def region(self, frame: Size) -> list[float]:
        """Give the box that the picture covers, in pixels of the frame. Bars lie outside it."""
        content = np.array(self.content(frame))
        scale, corner = frame / content, (self.size - content) // 2
        return [round(float(v), 4) for v in (*(-corner * scale), *((self.size - corner) * scale))]


class Painter:
    """Makes views of one recording's frames. Not for sharing between threads."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self._graphs: dict[tuple[object, ...], Graph] = {}

    def paint(self, frame: VideoFrame, view: View) -> VideoFrame:
        # Some cameras write reserved colour tags, which the scaler refuses.
        frame.color_primaries = _UNSPECIFIED
        if frame.color_trc not in (hdr.PQ, hdr.HLG):
            frame.color_trc = _UNSPECIFIED
        if frame.colorspace not in _MATRICES and not frame.format.is_rgb:
            frame.colorspace = _UNSPECIFIED
        colour = (frame.format.name, frame.colorspace, frame.color_range, frame.color_trc)
        key = (view, frame.width, frame.height, frame.interlaced_frame, *colour)
        if key not in self._graphs:
            self._graphs[key] = self._build(frame, view)
        self._graphs[key].vpush(frame)
        return self._graphs[key].vpull()

    def _build(self, frame: VideoFrame, view: View) -> Graph:
        graph = Graph()
        graph.threads = 1
        source = (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
            f":pixel_aspect=1/1:colorspace={frame.colorspace}:range={frame.color_range}"
        )
        with tempfile.NamedTemporaryFile("w", suffix=".cube") as table:
            nodes = [graph.add("buffer", source)]
            for name, arguments in self._filters(frame, view):
                if name == "lut3d":
                    table.write(hdr.cube(frame.color_trc))
                    table.flush()
                    nodes.append(graph.add(name, file=table.name))
                else:
                    nodes.append(graph.add(name, arguments))
            graph.link_nodes(*nodes, graph.add("buffersink")).configure()
        return graph

    def _filters(self, frame: VideoFrame, view: View) -> list[_Filter]:
        """Scale first, so that everything else works on the small picture."""
        shape = self.geometry
        # A frame of another shape than the first is fitted inside it, never stretched.
        inner = np.array(fit(shape.upright((frame.width, frame.height)), shape.size))
        content = np.maximum(1, np.rint(inner / shape.size * view.content(shape.size))).astype(int)
        padded = tuple(content) != view.size
        width, height = content[::-1] if shape.transpose else content
        high_range = frame.color_trc in (hdr.PQ, hdr.HLG)
        # Subsampled colour cannot be placed or turned to the pixel.
        working = "rgb24" if padded or shape.tilt else view.format
        working = "gbrp10le" if high_range else working
        # One field is a whole picture of one instant, and needs no neighbouring frames.
        filters: list[_Filter] = [("field", "top")] if frame.interlaced_frame else []
        filters += [_scale(f"{width}:{height}", working), ("format", working)]
        if high_range:
            filters += [("lut3d", None), ("setparams", "color_trc=bt709:color_primaries=bt709")]
        if shape.transpose:
            filters.append(("transpose", "cclock_flip"))
        filters += [(name, None) for name in ("hflip", "vflip") if getattr(shape, name)]
        if shape.tilt:
            filters.append(("rotate", str(shape.tilt)))
        if padded:
            left, top = (view.size - content) // 2
            filters.append(("pad", f"{view.size[0]}:{view.size[1]}:{left}:{top}"))
        if working != view.format:
            filters += [_scale("iw:ih", view.format), ("format", view.format)]
        return filters


def _scale(size: str, format: str) -> _Filter:
    colour = ":out_color_matrix=bt709:out_range=tv" if format.startswith("yuv") else ":out_range=pc"
    return "scale", f"{size}:flags=bilinear{colour}"
