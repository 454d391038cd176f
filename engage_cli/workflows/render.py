"""The video for checking the pipeline."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.video.frame import VideoFrame
from PIL import Image

from engage_cli.formats import results, timeline_table
from engage_cli.formats.common import Json
from engage_cli.formats.extensions import VIDEO, check_extension
from engage_cli.formats.features import Features
from engage_cli.formats.lines import read_lines, refuse_foreign
from engage_cli.formats.model_file import read_description
from engage_cli.formats.store import Entry
from engage_cli.measures.windows import make_window
from engage_cli.report import overlay
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import EngageError, InputError, UsageError, clock, some
from engage_cli.runtime.files import StrPath, replacing
from engage_cli.runtime.parallel import in_order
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

RATE, SIDE = 10, 960
_MARK = b"\0\0\0\x15freeengage.render"
"""A box that players skip. A video without it is never replaced: it may be a recording."""


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_MARK)))
        return file.read() == _MARK


def render(
    input: StrPath,
    output: StrPath,
    model: StrPath | None = None,
    style: str = "pixelate",
    recording: str | None = None,
    span: tuple[float, float] = (0.0, math.inf),
    options: RunOptions | None = None,
) -> None:
    """Write an MP4 of one recording. A folder from `run` brings its own ids and levels."""
    options, settings, kinds = options or RunOptions(), None, ["tubes"]
    if style not in overlay.STYLES:
        raise UsageError(f"--style must be one of {some(overlay.STYLES)}, not {style!r}.")
    refuse_foreign(Path(output), _is_ours, "a video from render")
    check_extension(Path(output), VIDEO)
    if model is not None:
        description = read_description(Path(model))
        if not suits_measures(description):
            raise UsageError(f"{model} reads the paper's tokens. Render the folder from run.")
        settings, needed = extraction_for(description, model)
        kinds += needed
    if not are_features([input]) and Path(input).is_dir():
        raise UsageError(f"{input} holds no features. Give one video, or the folder from run.")
    with features_of([input], settings, kinds, options, span) as paths:
        lines = _stored_timeline(Path(paths[0])) if model is None else None
        lines = lines or list(measure_inputs(paths, (), options))
        lines = _chosen(lines, recording, span, input)
        lines = lines if model is None else with_levels(lines, model, paths, options)
        features = Features(paths, options.reporter, ("tubes",))
        size = fit(lines[0]["size"], (SIDE, SIDE))
        size = max(2, size[0] // 2 * 2), max(2, size[1] // 2 * 2)
        frames = in_order([partial(_frames, lines, features, span, size, style, options)], 1, RATE)
        total = sum(len(_moments(line, span)) for line in lines)
        with replacing(Path(output)) as new, options.reporter.progress("render", total) as advance:
            for _ in write_mp4(new, frames, size, Fraction(RATE)):
                advance(1, "drawing")
            with new.open("ab") as file:
                file.write(_MARK)


def _stored_timeline(folder: Path) -> list[Json] | None:
    """Give the folder's timeline, if it has one that is of its present features."""
    if not (folder / timeline_table.FILE).is_file():
        return None
    lines = list(read_lines([folder / timeline_table.FILE], "timeline"))
    covers = {line["recording"] for line in lines} == set(results.stored_footage(folder))
    return lines if covers and not results.staleness(lines, folder) else None


def _chosen(
    lines: list[Json], recording: str | None, span: tuple[float, float], input: StrPath
) -> list[Json]:
    names = sorted({line["recording"] for line in lines})
    if names and (recording not in names if recording else len(names) > 1):
        raise UsageError(f"{input} holds {some(names)}. Name one of them with --recording.")
    own = [x for x in lines if recording in (None, x["recording"]) and len(_moments(x, span))]
    if not own:
        raise EngageError(f"{input} has nothing to show from {clock(span[0])} on.")
    return own


def _moments(line: Json, span: tuple[float, float]) -> Floats:
    times = np.arange(max(1, round(line["seconds"] * RATE))) / RATE
    return times[slice(*np.searchsorted(line["start"] + times, span))]


def _clips(lines: Sequence[Json], window: int) -> list[Clip]:
    source = Path(lines[0]["source"])
    if not source.is_file():
        raise EngageError(
            f"{source} is no longer there. Give run its new place, or render it itself."
        )
    found = open_recording(recorded_source(lines[0]))
    if not lines[0]["footage"].startswith(found.footage):
        raise EngageError(f"{source} has changed since its features were made. Make them again.")
    by_start = {c.start: c for c in cut(found, "default", window) if isinstance(c, Clip)}
    return [by_start[line["start"]] for line in lines]


def _frames(
    lines: list[Json],
    features: Features,
    span: tuple[float, float],
    size: Size,
    style: str,
    options: RunOptions,
) -> Iterator[VideoFrame]:
    def sample(clip: Clip) -> Sample:
        return Sample(clip.view(4 * overlay.BLOCKS), clip.nearest(_moments(clip.header, span)))

    clips = _clips(lines, features.settings["window"])
    for line, found in zip(lines, read_clips(clips, [sample]), strict=True):
        if isinstance(found, InputError):
            options.reporter.problem(found)
            continue
        tubes = features.read(line["clip"])["tubes"]
        for picture in _drawn(line, tubes, found[0], _moments(line, span), size, style):
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            yield frame.reformat(format="yuv420p", dst_colorspace="ITU709")


def _drawn(
    line: Json, tubes: Entry, frames: Frames, moments: Floats, size: Size, style: str
) -> Iterator[Image.Image]:
    window, channels = make_window({"tubes": tubes}), tubes.attrs["channels"]
    boxes = window.boxes * np.tile(np.divide(size, line["size"]), 2)
    widest = np.ptp(boxes[..., ::2], axis=2).max(initial=0)
    block = max(max(size) / overlay.BLOCKS, widest / overlay.BLOCKS_A_PERSON)
    blocks = max(1, round(size[0] / block)), max(1, round(size[1] / block))
    flow = tubes.data[..., [name.startswith(("u_", "v_")) for name in channels]]
    side = math.isqrt(flow.shape[2] // 2)
    students = {id: track for track in line["tracks"] for id in track["joined"]}
    for moment, which in zip(moments, frames.which, strict=True):
        picture = overlay.obscure(Image.fromarray(frames.pictures[which]), blocks, size, style)
        step = min(int(moment * window.rate + 1e-6), window.present.shape[1] - 1)
        for row in np.flatnonzero(window.present[:, step]):
            own = flow[row, step].reshape(2, side, side)
            overlay.draw_student(picture, boxes[row, step], own, students.get(window.ids[row]))
        overlay.draw_caption(picture, line["start"] + moment, line)
        yield picture
