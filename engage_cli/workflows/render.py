"""The video for checking the pipeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
from av.video.frame import VideoFrame
from PIL import Image

from engage_cli.formats import results, timeline_table
from engage_cli.formats.channels import Tubes
from engage_cli.formats.extensions import VIDEO, check_extension
from engage_cli.formats.features import Features
from engage_cli.formats.lines import read_lines
from engage_cli.formats.model_file import read_description
from engage_cli.formats.output import refuse_foreign
from engage_cli.formats.schema.header import Header, frame_size
from engage_cli.formats.schema.lines import TimelineLine
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.measures.windows import make_window
from engage_cli.report import overlay
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import EngageError, InputError, UsageError
from engage_cli.runtime.files import StrPath, replacing
from engage_cli.runtime.parallel import in_order
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.wording import clock, some
from engage_cli.steps.options import RunOptions
from engage_cli.video.clips import Clip, cut
from engage_cli.video.encode import write_mp4
from engage_cli.video.find import recorded_source
from engage_cli.video.picture import Size, fit
from engage_cli.video.recording import open_recording
from engage_cli.video.sample import Frames, Sample, read_clips
from engage_cli.workflows.features_of import are_features, extraction_for, features_of
from engage_cli.workflows.lesson import measure_inputs
from engage_cli.workflows.levels import suits_measures, with_levels

RATE = 10
"""Frames a second."""
SIDE = 960
"""The longer side, in pixels."""
_DECODED_SIDE = 4 * overlay.BLOCKS
"""A few pixels for each block are all that is needed of the recording."""
_ROUNDING_SLACK = 1e-6
"""In steps. A frame at the very start of a step must not fall in the one before."""
_MARK = b"\0\0\0\x15freeengage.render"
"""A box that players skip. A video without it is never replaced: it may be a recording."""

_TimeSpan = tuple[float, float]


@dataclass(frozen=True)
class _Look:
    """What part of the recording is drawn, and how."""

    span: _TimeSpan
    size: Size
    style: str


def render(
    input: StrPath,
    output: StrPath,
    model: StrPath | None = None,
    style: str = "pixelate",
    recording: str | None = None,
    span: tuple[float, float] = (0.0, math.inf),
    options: RunOptions | None = None,
) -> None:
    """Write an obscured MP4 of one recording, with each student's box, id and motion drawn on it.

    Args:
        input: A video, or a folder of features. One from `run` brings its own ids and levels.
        output: The MP4 to write.
        model: A trained model's file, whose levels are then shown.
        style: How the picture is obscured: pixelate or edges.
        recording: Which one, if the folder holds several.
        span: From when to when, in seconds.
        options: The device and the reporter.

    Raises:
        UsageError: The style, the model or the choice of recording does not fit.
        EngageError: The recording is gone or has changed, the span is empty, or `output` is some
            other file.
    """
    options = options or RunOptions()
    if style not in overlay.STYLES:
        raise UsageError(f"--style must be one of {some(overlay.STYLES)}, not {style!r}.")
    refuse_foreign(Path(output), _is_rendered, "a video from render")
    check_extension(Path(output), VIDEO)
    settings, kinds = _features_needed(model)
    if not are_features([input]) and Path(input).is_dir():
        raise UsageError(f"{input} holds no features. Give one video, or the folder from run.")

    with features_of([input], settings, kinds, options, span) as paths:
        stored_lines = _stored_timeline(Path(paths[0])) if model is None else None
        lines = stored_lines or list(measure_inputs(paths, (), options))
        lines = _chosen_lines(lines, recording, span, input)
        if model is not None:
            lines = with_levels(lines, model, paths, options)
        features = Features(paths, options.reporter, ("tubes",))
        look = _Look(span, _output_size(lines[0]), style)
        _write(Path(output), lines, features, look, options.reporter)


def _is_rendered(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_MARK)))
        return file.read() == _MARK


def _features_needed(model: StrPath | None) -> tuple[GivenSettings | None, list[str]]:
    """Give the settings and the kinds of store to extract, if the input is a video."""
    if model is None:
        return None, ["tubes"]
    description = read_description(Path(model))
    if not suits_measures(description):
        raise UsageError(f"{model} reads the paper's tokens. Render the folder from run.")
    settings, kinds = extraction_for(description, model)
    return settings, ["tubes", *kinds]


def _stored_timeline(folder: Path) -> list[TimelineLine] | None:
    """Give the folder's timeline, if it has one that is of its present features."""
    if not (folder / timeline_table.FILE).is_file():
        return None
    lines = list(read_lines([folder / timeline_table.FILE], "timeline"))
    is_whole = {line["recording"] for line in lines} == set(results.stored_footage(folder))
    return lines if is_whole and not results.staleness(lines, folder) else None


def _chosen_lines(
    lines: list[TimelineLine], recording: str | None, span: _TimeSpan, input: StrPath
) -> list[TimelineLine]:
    names = sorted({line["recording"] for line in lines})
    is_unclear = recording not in names if recording else len(names) > 1
    if names and is_unclear:
        raise UsageError(f"{input} holds {some(names)}. Name one of them with --recording.")
    if recording is not None:
        lines = [line for line in lines if line["recording"] == recording]
    in_span = [line for line in lines if len(_frame_times(line, span))]
    if not in_span:
        raise EngageError(f"{input} has nothing to show from {clock(span[0])} on.")
    return in_span


def _frame_times(window: Header, span: _TimeSpan) -> Floats:
    """Give the times of a window's output frames within the span, from the window's start."""
    times = np.arange(max(1, round(window["seconds"] * RATE))) / RATE
    first, stop = np.searchsorted(window["start"] + times, span)
    return times[first:stop]


def _output_size(header: Header) -> Size:
    """The codec needs even sides."""
    width, height = frame_size(header)
    width, height = fit((width, height), (SIDE, SIDE))
    return max(2, width // 2 * 2), max(2, height // 2 * 2)


def _write(
    output: Path, lines: list[TimelineLine], features: Features, look: _Look, reporter: Reporter
) -> None:
    # One thread draws, up to a second ahead, while this one encodes.
    frames = in_order([partial(_video_frames, lines, features, look, reporter)], 1, RATE)
    frame_count = sum(len(_frame_times(line, look.span)) for line in lines)
    with replacing(output) as draft, reporter.progress("render", frame_count) as advance:
        for _ in write_mp4(draft, frames, look.size, Fraction(RATE)):
            advance(1, "drawing")
        with draft.open("ab") as file:
            file.write(_MARK)


def _video_frames(
    lines: list[TimelineLine], features: Features, look: _Look, reporter: Reporter
) -> Iterator[VideoFrame]:
    def sample(clip: Clip) -> Sample:
        return Sample(clip.view(_DECODED_SIDE), clip.nearest(_frame_times(clip.header, look.span)))

    clips = _clips_of(lines, features.settings["window"])
    for line, decoded in zip(lines, read_clips(clips, [sample]), strict=True):
        if isinstance(decoded, InputError):
            reporter.problem(decoded)
            continue
        tubes = Tubes(features.read(line["clip"])["tubes"])
        for picture in _draw_window(line, tubes, decoded[0], look):
            frame = VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            yield frame.reformat(format="yuv420p", dst_colorspace="ITU709")


def _clips_of(lines: Sequence[TimelineLine], window_seconds: int) -> list[Clip]:
    """Open the recording that the lines were made from, and give each line's clip."""
    source = Path(lines[0]["source"])
    if not source.is_file():
        raise EngageError(
            f"{source} is no longer there. Give run its new place, or render it itself."
        )
    recording = open_recording(recorded_source(lines[0]))
    if not (lines[0]["footage"] or "").startswith(recording.footage):
        raise EngageError(f"{source} has changed since its features were made. Make them again.")
    clips = cut(recording, "default", window_seconds)
    by_start = {clip.start: clip for clip in clips if isinstance(clip, Clip)}
    return [by_start[line["start"]] for line in lines]


def _draw_window(
    line: TimelineLine, tubes: Tubes, frames: Frames, look: _Look
) -> Iterator[Image.Image]:
    window = make_window({"tubes": tubes.entry})
    boxes = window.boxes * np.tile(np.divide(look.size, frame_size(line)), 2)
    blocks = _block_counts(boxes, look.size)
    flow = np.stack([tubes.cells("u"), tubes.cells("v")], 2)
    student_of_track = {}
    for student in line["tracks"]:
        student_of_track.update(dict.fromkeys(student["joined"], student))

    last_step = window.present.shape[1] - 1
    for time, picture_number in zip(_frame_times(line, look.span), frames.which, strict=True):
        original = Image.fromarray(frames.pictures[picture_number])
        picture = overlay.obscure(original, blocks, look.size, look.style)
        step = min(int(time * window.rate + _ROUNDING_SLACK), last_step)
        for row in np.flatnonzero(window.present[:, step]):
            record = student_of_track.get(window.track_ids[row])
            overlay.draw_student(picture, boxes[row, step], flow[row, step], record)
        overlay.draw_caption(picture, line["start"] + time, line)
        yield picture


def _block_counts(boxes: Floats, size: Size) -> Size:
    """Give the blocks across and down. The nearer anyone comes, the larger they are."""
    widest_box = np.abs(boxes[..., 2] - boxes[..., 0]).max(initial=0)
    block_side = max(max(size) / overlay.BLOCKS, widest_box / overlay.BLOCKS_A_PERSON)
    width, height = size
    return max(1, round(width / block_side)), max(1, round(height / block_side))
