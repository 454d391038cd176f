"""Upright, square-pixel, constant-rate copies of recordings, without sound or metadata."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from engage_cli.formats.lines import start_line
from engage_cli.formats.schema.lines import ManifestLine
from engage_cli.formats.schema.origin import Resampling
from engage_cli.formats.schema.settings import GivenSettings, Settings
from engage_cli.runner.decoding import Task
from engage_cli.runner.items import Headway, Item, Portion, Problem, Result
from engage_cli.runner.runner import NEVER_WAIT, Runner
from engage_cli.runtime import files
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.wording import clock
from engage_cli.steps.normalized_outputs import Output, open_output
from engage_cli.steps.options import RunOptions
from engage_cli.video.find import find_videos
from engage_cli.video.recording import Recording
from engage_cli.video.resample import Resampled

_PROGRESS_SECONDS = 5
"""Progress is reported each time so much footage has been written."""


def normalize(
    inputs: files.Paths,
    output: files.StrPath,
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
) -> Iterator[ManifestLine]:
    """Write a normalised copy of each recording, skipping those that are done.

    Args:
        inputs: One or more videos, folders of them or frames stores.
        output: A folder for MP4s, or a store for frames if it ends in .zarr.
        settings: What differs from the preset.
        options: How the job runs. Damaged inputs are kept in its reporter.

    Yields:
        A line of the manifest for each recording. The work is done as they are read.

    Raises:
        UsageError: An input does not exist or would be replaced, or a setting is invalid.
        EngageError: The output cannot be continued or written.
    """
    path = Path(output)
    options = options or RunOptions()
    videos = find_videos(inputs, options.reporter, exclude=path)
    runner = Runner("normalize", inputs, options, sources=videos)
    resolved = runner.settings(settings, "normalize")
    del resolved["window"]  # Recordings are copied whole.
    with open_output(runner, path, resolved) as copies:

        def plan(recording: Recording) -> list[Task[Item[ManifestLine]]]:
            if recording.is_picture:
                raise InputError(recording.path, "is a picture, which other commands take as it is")
            return [partial(_convert, recording, copies, resolved)]

        yield from runner.report(runner.work(plan, depth=NEVER_WAIT), "recording")


def _convert(
    recording: Recording, copies: Output, settings: Settings
) -> Iterator[Item[ManifestLine]]:
    """Copy a recording unless that is done. Its progress and damage come before its line."""
    origin: Resampling | None = copies.finished(recording)
    if origin is None:
        resampled = Resampled(recording, settings)
        yield from _write(resampled, copies)
        origin = resampled.origin()
        portion = Portion()
    else:
        portion = Portion(recording.source.bytes, skipped=1)
    for start, end in origin["changed"].get("damaged", []):
        cause = f"is damaged from {clock(start)} to {clock(end)}, which is left black"
        yield Problem(InputError(recording.path, cause))
    line: ManifestLine = {
        **start_line("manifest", origin, settings),
        "output": str(files.absolute(copies.path(recording.id))),
        "rate": origin["rate"],
        "frames": origin["frames"],
        "original": origin["original"],
        "changed": origin["changed"],
    }
    yield Result(line, portion)


def _write(resampled: Resampled, copies: Output) -> Iterator[Headway]:
    recording = resampled.recording
    frames = len(resampled.shown)
    frames_a_report = max(1, round(_PROGRESS_SECONDS * resampled.rate))
    for number, _ in enumerate(copies.write(resampled)):
        if number % frames_a_report == 0:
            share = min(frames_a_report, frames - number) / frames
            yield Headway(Portion(recording.source.bytes * share, recording.seconds * share))
