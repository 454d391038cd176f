"""Linking detections into tracks: from lines, MOTChallenge text or arrays."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack, overload

from engage_cli.formats.schema.lines import TracksLine
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.library import step_flags
from engage_cli.library.arguments import (
    STANDARD_STREAM,
    Array,
    are_arrays,
    one_or_many,
    optional_path,
)
from engage_cli.library.calling import command
from engage_cli.library.keywords import Sharded, WithPreset
from engage_cli.library.lines import Lines, collect, line_source
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import Paths, StrPath, refuse_input_as_output
from engage_cli.steps.options import RunOptions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from engage_cli.steps.in_memory import TrackedBoxes

MOT_FPS = 25.0
"""The rate of MOTChallenge frames, and of boxes in arrays, unless another is given."""

Boxes = Iterable[Array | Sequence[Sequence[float]]]
"""For each frame, (N, 4) of x1, y1, x2, y2."""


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
