"""From a decoded frame to an upright, square-pixel picture of the size that a step asks for."""

import tempfile
from typing import NamedTuple

import numpy as np
from av.filter import Graph
from av.video.frame import VideoFrame

from engage_cli.video import hdr
from engage_cli.video.picture import Geometry, Size, View, fit

# FFmpeg's numbers for colour tags.
_UNSPECIFIED = 2
_SCALER_MATRICES = (1, 4, 5, 6, 7, 9)
"""BT.709, FCC, BT.470BG, SMPTE 170M, SMPTE 240M and BT.2020."""

_TONE_MAPPING_FORMAT = "gbrp10le"


class _Filter(NamedTuple):
    name: str
    arguments: str | None = None


class Painter:
    """Makes views of one recording's frames. Not for sharing between threads.

    Args:
        geometry: How the recording is stored.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self._graphs: dict[tuple[object, ...], Graph] = {}

    def paint(self, frame: VideoFrame, view: View) -> VideoFrame:
        """Make one picture.

        Args:
            frame: As it was decoded. Colour tags that the scaler refuses are cleared in it.
            view: The picture to make.

        Returns:
            A frame of the view's size and format.
        """
        if self.geometry.is_picture:
            return _view_of_picture(frame, view)
        _clear_reserved_tags(frame)
        # A stream may change any of these on the way, and a graph takes only one kind of frame.
        colour = (frame.format.name, frame.colorspace, frame.color_range, frame.color_trc)
        key = (view, frame.width, frame.height, frame.interlaced_frame, *colour)
        if key not in self._graphs:
            self._graphs[key] = self._build(frame, view)
        graph = self._graphs[key]
        graph.vpush(frame)
        return graph.vpull()

    def _build(self, frame: VideoFrame, view: View) -> Graph:
        graph = Graph()
        graph.threads = 1
        source = (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
            f":pixel_aspect=1/1:colorspace={frame.colorspace}:range={frame.color_range}"
        )
        nodes = [graph.add("buffer", source)]
        for name, arguments in self._filters(frame, view):
            if name == "lut3d":
                # The filter takes its table only from a file, which it reads as it is added.
                with tempfile.NamedTemporaryFile("w", suffix=".cube") as table:
                    table.write(hdr.cube(frame.color_trc))
                    table.flush()
                    nodes.append(graph.add(name, file=table.name))
            else:
                nodes.append(graph.add(name, arguments))
        graph.link_nodes(*nodes, graph.add("buffersink")).configure()
        return graph

    def _filters(self, frame: VideoFrame, view: View) -> list[_Filter]:
        """Scale first, so that everything else works on the small picture."""
        width, height = self._content_size(frame, view)
        padded = (width, height) != view.size
        is_hdr = frame.color_trc in hdr.TRANSFERS
        if is_hdr:
            working_format = _TONE_MAPPING_FORMAT
        elif padded or self.geometry.tilt:
            working_format = "rgb24"  # Subsampled colour cannot be placed or turned to the pixel.
        else:
            working_format = view.format

        filters = []
        if frame.interlaced_frame:
            # One field is a whole picture of one instant, and needs no neighbouring frames.
            filters.append(_Filter("field", "top"))
        unturned_size = f"{height}:{width}" if self.geometry.transpose else f"{width}:{height}"
        filters += _scaling(unturned_size, working_format)
        if is_hdr:
            filters.append(_Filter("lut3d"))
            filters.append(_Filter("setparams", "color_trc=bt709:color_primaries=bt709"))
        filters += _turning_upright(self.geometry)
        if padded:
            view_width, view_height = view.size
            left = (view_width - width) // 2
            top = (view_height - height) // 2
            filters.append(_Filter("pad", f"{view_width}:{view_height}:{left}:{top}"))
        if working_format != view.format:
            filters += _scaling("iw:ih", view.format)
        return filters

    def _content_size(self, frame: VideoFrame, view: View) -> Size:
        """A frame of another shape than the first is fitted inside that, never stretched."""
        first_size = self.geometry.size
        fitted = np.array(fit(self.geometry.upright((frame.width, frame.height)), first_size))
        scaled = np.rint(fitted / first_size * view.content(first_size))
        width, height = np.maximum(1, scaled).astype(int).tolist()
        return width, height


def _view_of_picture(frame: VideoFrame, view: View) -> VideoFrame:
    """Do without a graph. Only the garbage collector frees one, so a folder's would pile up."""
    width, height = view.content((frame.width, frame.height))
    scaled = frame.reformat(width, height, interpolation="BILINEAR").to_ndarray()
    view_width, view_height = view.size
    left = (view_width - width) // 2
    top = (view_height - height) // 2
    picture = np.zeros((view_height, view_width, 3), np.uint8)
    picture[top : top + height, left : left + width] = scaled
    framed = VideoFrame.from_ndarray(picture, "rgb24")
    if view.format.startswith("yuv"):
        return framed.reformat(format=view.format, dst_colorspace="ITU709")
    return framed.reformat(format=view.format)


def _clear_reserved_tags(frame: VideoFrame) -> None:
    """Some cameras write reserved colour tags, which the scaler refuses."""
    frame.color_primaries = _UNSPECIFIED
    if frame.color_trc not in hdr.TRANSFERS:
        frame.color_trc = _UNSPECIFIED
    if frame.colorspace not in _SCALER_MATRICES and not frame.format.is_rgb:
        frame.colorspace = _UNSPECIFIED


def _scaling(size: str, format: str) -> list[_Filter]:
    colour = "out_color_matrix=bt709:out_range=tv" if format.startswith("yuv") else "out_range=pc"
    return [_Filter("scale", f"{size}:flags=bilinear:{colour}"), _Filter("format", format)]


def _turning_upright(geometry: Geometry) -> list[_Filter]:
    filters = []
    if geometry.transpose:
        filters.append(_Filter("transpose", "cclock_flip"))
    if geometry.hflip:
        filters.append(_Filter("hflip"))
    if geometry.vflip:
        filters.append(_Filter("vflip"))
    if geometry.tilt:
        filters.append(_Filter("rotate", str(geometry.tilt)))
    return filters
