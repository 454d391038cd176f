"""The steps of `extract`, one at a time. `tracks.py` has `track`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, overload

from engage_cli.formats.schema.lines import DetectionsLine, ManifestLine
from engage_cli.library import step_flags
from engage_cli.library.arguments import (
    Array,
    are_arrays,
    one_or_many,
    optional_path,
    path_of,
    paths_of,
)
from engage_cli.library.calling import command
from engage_cli.library.keywords import OnVideo, Overwriting, Sharded, WithPreset, WithWindow
from engage_cli.library.lines import Lines, collect, line_source
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import Paths, StrPath
from engage_cli.steps.options import RunOptions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from engage_cli.formats.store import Entry
    from engage_cli.video.in_memory import GivenFrames

_PICTURE_AXES = 3


class NormalizeKeywords(Sharded, Overwriting, OnVideo, WithPreset, total=False):
    """Of `normalize`."""

    rate: float | None
    size: int | None


@command(step_flags.NORMALIZE_FLAGS)
def normalize(
    videos: Paths, output: StrPath, **keywords: Unpack[NormalizeKeywords]
) -> list[ManifestLine]:
    """Write upright, constant-rate copies without sound or metadata.

    Args:
        videos: Video files, or folders of them.
        output: A folder for MP4s, or a name ending in .zarr for frames.
        **keywords: `preset`, `rate` and `size`, as the flags of `engage normalize`.

    Returns:
        The manifest: a line for each recording, which says what was changed.

    Raises:
        EngageError: The command failed, or as `RejectedInputsError` some inputs did.
    """
    from engage_cli.steps.normalize import normalize

    inputs, target = paths_of(videos, "videos"), path_of(output, "output")
    return list(normalize(inputs, target, keywords["settings"], keywords["options"]))


def _frames_of(videos: object, items: "list[ArrayLike]") -> "GivenFrames":
    """Keep an array whole, since the rows of one picture are no frames."""
    return videos if isinstance(videos, Array) else items


def _rate_of(frames: "GivenFrames", options: RunOptions) -> float:
    if options.fps is not None:
        return options.fps
    if getattr(frames, "ndim", None) == _PICTURE_AXES:
        return 1.0  # One picture has no rate.
    raise UsageError("Frames in memory need their rate, as fps=25.")


class DetectKeywords(Sharded, OnVideo, WithPreset, WithWindow, total=False):
    """Of `detect`."""

    model: StrPath | None
    rate: float | None
    size: int | None
    score: float | None


@command(step_flags.DETECT_FLAGS)
def detect(
    videos: "Paths | GivenFrames", output: StrPath | None = None, **keywords: Unpack[DetectKeywords]
) -> list[DetectionsLine]:
    """Find the people in each clip.

    Args:
        videos: Videos, pictures or their folders. Or uint8 RGB frames (frames, height, width, 3),
            which need `fps`, or one picture (height, width, 3).
        output: A file to write the lines to as well.
        **keywords: `model`, `rate`, `size`, `score`, `preset` and `window`, as the flags of
            `engage detect`.

    Returns:
        A line for each clip, with the boxes and scores of the frames that were looked at.

    Raises:
        EngageError: The command failed, or as `RejectedInputsError` some inputs did.
    """
    from engage_cli.steps.detect import detect

    settings, options = keywords["settings"], keywords["options"]
    target = optional_path(output, "output")
    items = one_or_many(videos)

    def lines() -> Iterator[DetectionsLine]:
        if are_arrays(items):
            from engage_cli.steps.in_memory import detect_frames

            frames = _frames_of(videos, items)
            yield from detect_frames(frames, _rate_of(frames, options), settings, options)
        else:
            yield from detect(paths_of(items, "videos"), settings, options)

    return collect(lines(), target, "detections")


class FlowKeywords(Sharded, Overwriting, OnVideo, WithPreset, WithWindow, total=False):
    """Of `flow`."""

    method: str | None
    rate: float | None
    size: int | None


@overload
def flow(videos: Paths, output: StrPath, **keywords: Unpack[FlowKeywords]) -> Path: ...
@overload
def flow(videos: "GivenFrames", **keywords: Unpack[FlowKeywords]) -> "list[Entry]": ...
@command(step_flags.FLOW_FLAGS)
def flow(
    videos: "Paths | GivenFrames", output: StrPath | None = None, **keywords: Unpack[FlowKeywords]
) -> "Path | list[Entry]":
    """Compute dense optical flow.

    Args:
        videos: Video files or folders of them. Or uint8 RGB frames (frames, height, width, 3),
            which need `fps`.
        output: For files, the zarr store to write or to continue. Frames take none.
        **keywords: `method`, `rate`, `size`, `preset` and `window`, as the flags of `engage flow`.

    Returns:
        The store. For frames, an entry for each clip, whose `data` is (step, uv, y, x) and whose
        `attrs` give the units.

    Raises:
        EngageError: The command failed, or as `RejectedInputsError` some inputs did.
    """
    settings, options = keywords["settings"], keywords["options"]
    items = one_or_many(videos)
    if are_arrays(items):
        from engage_cli.steps.in_memory import flow_frames

        if output is not None:
            raise UsageError("The flow of frames is only returned. Give no output.")
        frames = _frames_of(videos, items)
        return flow_frames(frames, _rate_of(frames, options), settings, options)
    if output is None:
        raise UsageError('The flow of video files goes into a store. Give one, as "flow.zarr".')

    from engage_cli.steps.flow import flow

    store = path_of(output, "output")
    flow(paths_of(items, "videos"), store, settings, options)
    return store


class TubesKeywords(Sharded, Overwriting, WithPreset, total=False):
    """Of `tubes`."""

    tokens: str | None
    grid: int | None
    full: bool | None


@command(step_flags.TUBES_FLAGS)
def tubes(
    tracks: Lines,
    output: StrPath,
    *,
    flow: StrPath,
    partial: bool = False,
    **keywords: Unpack[TubesKeywords],
) -> Path:
    """Turn the flow under each track into motion tokens.

    Args:
        tracks: The lines of `track`, or files of them.
        output: The zarr store to write or to continue.
        flow: The store that `flow` made of the same clips.
        partial: The lines are meant to be only a part.
        **keywords: `tokens`, `grid`, `full` and `preset`, as the flags of `engage tubes`.

    Returns:
        The store, which has an array (student, step, channel) for each clip.

    Raises:
        EngageError: The command failed, or as `RejectedInputsError` some inputs did.
    """
    from engage_cli.formats.lines import read_lines
    from engage_cli.steps.tubes import tubes

    settings, options = keywords["settings"], keywords["options"]
    flow_store, store = path_of(flow, "flow"), path_of(output, "output")
    source = line_source(tracks, "tracks", allow_empty=bool(options.shard))
    with source.as_files("tracks") as files:
        lines = read_lines(files, "tracks", allow_empty=bool(options.shard))
        tubes(lines, flow_store, store, settings, options, source.origins, partial)
    return store


class SceneKeywords(Sharded, Overwriting, OnVideo, WithPreset, WithWindow, total=False):
    """Of `embed_scene`."""

    model: StrPath | None
    frames: int | None
    size: int | None


@command(step_flags.SCENE_FLAGS)
def embed_scene(videos: Paths, output: StrPath, **keywords: Unpack[SceneKeywords]) -> Path:
    """Embed the whole picture with a frozen backbone.

    Args:
        videos: Videos, pictures, folders of them, or the output of `normalize`.
        output: The zarr store to write or to continue.
        **keywords: `model`, `frames`, `size`, `preset` and `window`, as the flags of
            `engage embed-scene`.

    Returns:
        The store, which has an array (frame, token, feature) for each clip.

    Raises:
        EngageError: The command failed, or as `RejectedInputsError` some inputs did.
    """
    from engage_cli.steps.scene import embed_scene

    store = path_of(output, "output")
    embed_scene(paths_of(videos, "videos"), store, keywords["settings"], keywords["options"])
    return store
