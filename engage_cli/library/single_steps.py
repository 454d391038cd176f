"""The steps of `extract`, one at a time."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, Unpack, overload, runtime_checkable

from engage_cli.formats.schema.lines import DetectionsLine, ManifestLine, TracksLine
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import step_flags
from engage_cli.library.arguments import (
    STANDARD_STREAM,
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
from engage_cli.runtime.files import Paths, StrPath, refuse_input_as_output
from engage_cli.steps.options import RunOptions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from engage_cli.formats.store import Entry
    from engage_cli.steps.in_memory import TrackedBoxes
    from engage_cli.video.in_memory import GivenFrames

MOT_FPS = 25.0
"""The rate of MOTChallenge frames, and of boxes in arrays, unless another is given."""

_PICTURE_AXES = 3


@runtime_checkable
class Array(Protocol):
    """An array of numpy's, or a tensor."""

    def __array__(self) -> "NDArray[Any]": ...


Boxes = Iterable[Array | Sequence[Sequence[float]]]
"""For each frame, (N, 4) of x1, y1, x2, y2."""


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
        videos: Video files or folders of them. Or uint8 RGB frames (frames, height, width, 3),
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


class TrackKeywords(Sharded, WithPreset, total=False):
    """Of `track`."""

    start_score: float | None
    n_init: int | None
    max_age: float | None
    max_gap: float | None
    max_cosine: float | None


@overload
def track(
    detections: Lines,
    output: StrPath | None = None,
    *,
    format: Literal["jsonl"] = "jsonl",
    **keywords: Unpack[TrackKeywords],
) -> list[TracksLine]: ...
@overload
def track(
    detections: Paths,
    output: StrPath | None = None,
    *,
    format: Literal["mot"],
    fps: float = MOT_FPS,
    **keywords: Unpack[TrackKeywords],
) -> list[str]: ...
@overload
def track(
    detections: Boxes,
    *,
    scores: "Iterable[ArrayLike] | None" = None,
    fps: float = MOT_FPS,
    **keywords: Unpack[TrackKeywords],
) -> "TrackedBoxes": ...
@command(step_flags.TRACK_FLAGS)
def track(
    detections: Lines | Boxes,
    output: StrPath | None = None,
    *,
    format: str = "jsonl",
    scores: "Iterable[ArrayLike] | None" = None,
    fps: float = MOT_FPS,
    **keywords: Unpack[TrackKeywords],
) -> "list[TracksLine] | list[str] | TrackedBoxes":
    """Link detections into anonymous tracks with Deep SORT.

    Args:
        detections: The lines of `detect`, or files of them. Or any detector's boxes: for each
            frame an array (N, 4) of x1, y1, x2, y2 in pixels.
        output: A file to write the lines to as well.
        format: jsonl, or mot to read one file of MOTChallenge text and give its like.
        scores: With boxes, for each frame an array (N,) of confidences. By default all are 1.
        fps: The rate of the frames of boxes, or of MOTChallenge text.
        **keywords: `start_score`, `n_init`, `max_age`, `max_gap`, `max_cosine` and `preset`, as
            the flags of `engage track`.

    Returns:
        A line of tracks for each line of detections. For mot, the rows of text. For boxes, a
        `TrackedBoxes`, whose `ids` has each box's track, or -1 where it has none.

    Raises:
        EngageError: The command failed, or as `RejectedInputsError` some inputs did.
    """
    settings, options = keywords["settings"], keywords["options"]
    target = optional_path(output, "output")
    items = one_or_many(detections)
    if are_arrays(items):
        from engage_cli.steps.in_memory import track_boxes

        if target or format != "jsonl":
            raise UsageError("The tracks of boxes are only returned. Give no output or format.")
        return track_boxes(items, scores, fps, settings)
    if scores is not None:
        raise UsageError("scores belong to boxes in arrays. Lines and files have their own.")

    source = line_source(items, "detections", allow_empty=bool(options.shard))
    if format.lower() == "jsonl":
        with source.as_files("detections") as files:
            return collect(track_lines(files, target, settings, options), target, "tracks")
    return track_other_format(format, source.files, target, fps, settings, options)


def track_lines(
    files: Sequence[Path], output: Path | None, settings: GivenSettings, options: RunOptions
) -> Iterator[TracksLine]:
    """Track files of detections, a line at a time.

    Args:
        files: Files of lines, or - for stdin.
        output: Where the caller will write, which must be none of them.
        settings: What differs from the preset.
        options: How the job runs.

    Returns:
        The lines of tracks, which are made as they are asked for.

    Raises:
        UsageError: The output is also an input.
    """
    from engage_cli.formats.lines import read_lines
    from engage_cli.steps.track import track

    if output and output != STANDARD_STREAM:
        refuse_input_as_output(output, files)
    detections = read_lines(files, "detections", allow_empty=bool(options.shard))
    return track(detections, settings, options)


def track_other_format(
    format: str,
    files: Sequence[Path],
    output: Path | None,
    fps: float,
    settings: GivenSettings,
    options: RunOptions,
) -> list[str]:
    """Track detections that are not engage's lines.

    Args:
        format: mot, which is the only other.
        files: One file of MOTChallenge detections, or - for stdin.
        output: A file to write the rows to as well, or - for stdout.
        fps: The rate of its frames.
        settings: What differs from the preset.
        options: How the job runs.

    Returns:
        The rows of MOTChallenge tracks.

    Raises:
        EngageError: There is no such format, the file is malformed, or the output is taken.
    """
    from engage_cli.formats import extensions, mot
    from engage_cli.formats.output import refuse_foreign, write_text
    from engage_cli.steps.track import track_mot

    if format.lower() != "mot" or len(files) != 1:
        raise UsageError("--format is jsonl, or mot with one file.")
    if output and output != STANDARD_STREAM:
        refuse_input_as_output(output, files)
        extensions.check_extension(output, extensions.MOT)
        refuse_foreign(output, mot.is_track_file, "engage's MOT tracks")
    rows = list(track_mot(files[0], fps, settings))
    if output:
        write_text(rows, output)
    if not rows:
        options.reporter.warn("No track was confirmed. Are the scores below --start-score?")
    return rows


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
        videos: Video files, folders of them, or the output of `normalize`.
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
