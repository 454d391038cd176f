"""Where `normalize` writes: a folder of MP4s, or a store of frames."""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from engage_cli.formats.compare_settings import differences, other_settings
from engage_cli.formats.extensions import FOLDER, check_extension
from engage_cli.formats.footage import has_moved, refuse_other_recording
from engage_cli.formats.schema.origin import Origin
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.store import read_attributes
from engage_cli.formats.store_nodes import create_array
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.formats.versions import format_name
from engage_cli.runner.runner import Runner
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.video.encode import pixel_format, write_mp4
from engage_cli.video.find import UNFINISHED
from engage_cli.video.origin import append_origin, checked_origin, read_origin
from engage_cli.video.recording import Recording
from engage_cli.video.resample import Resampled

_JOB_DIGITS = 12
"""How much of the hash of a job's inputs goes into the name of its mark."""


class Output(Protocol):
    """Holds a normalised copy of each recording. Several workers use it at once."""

    def path(self, name: str) -> Path:
        """Say where a copy goes.

        Args:
            name: The recording's id.

        Returns:
            The file or the array.
        """

    def finished(self, recording: Recording) -> Origin | None:
        """Look for a copy that an earlier job made, and bring its original's path up to date.

        Args:
            recording: The original.

        Returns:
            The copy's record, or None if the recording is still to do.

        Raises:
            InputError: A copy of other footage has the recording's id.
        """

    def write(self, resampled: Resampled) -> Iterator[None]:
        """Write a copy, which appears only once it is whole.

        Args:
            resampled: The recording at its new rate and size.

        Yields:
            Once for each frame, for progress.

        Raises:
            InputError: The recording is too damaged.
            EngageError: The copy cannot be written.
        """


@contextmanager
def open_output(runner: Runner, path: Path, settings: Settings) -> Iterator[Output]:
    """Open a job's output, which counts as unfinished unless the `with` block ends well.

    Args:
        runner: The job.
        path: A store of frames if it ends in .zarr, and otherwise a folder of MP4s.
        settings: What each copy records.

    Yields:
        The output.

    Raises:
        UsageError: The job would replace one of its inputs.
        EngageError: The path holds something else, or copies with other settings.
    """
    if path.suffix.casefold() == ".zarr":
        with runner.writer(path, "frames", settings) as store:
            yield _FrameStore(store)
        return
    _check_folder(runner, path, settings)
    with _marked_unfinished(runner, path), ExitStack() as stack:
        with files.writing(path):
            scratch = stack.enter_context(files.scratch(path.resolve() / "clips"))
        files.backdate(path)
        yield _VideoFolder(path, scratch, settings, runner.options.overwrite)


def _video_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.mp4"


def _check_folder(runner: Runner, folder: Path, settings: Settings) -> None:
    """Refuse, before any work, a folder in which the job would replace what it must not."""
    files.refuse_input_as_output(folder, runner.inputs)
    if folder.exists() and not folder.is_dir():
        raise EngageError(f"{folder} exists and is not a folder. Choose another output.")
    check_extension(folder, FOLDER)
    input_files = {source.path.resolve() for source in runner.sources}
    for source in runner.sources:
        path = _video_path(folder, source.id)
        if path.resolve() in input_files:
            raise UsageError(f"{path} is also an input. Choose another output.")
        origin = read_origin(path)
        if origin is None and path.exists():
            raise EngageError(f"{path} exists and normalize did not write it. Move it away.")
        change = differences(origin["settings"], settings) if origin else ""
        if change and not runner.options.overwrite:
            raise other_settings(path, change)


@contextmanager
def _marked_unfinished(runner: Runner, folder: Path) -> Iterator[None]:
    """Keep a mark in the folder until the job has ended well. Any mark dates the folder 1970."""
    inputs = "\0".join(sorted(str(files.absolute(path)) for path in runner.inputs))
    job = hashlib.sha256(os.fsencode(inputs)).hexdigest()[:_JOB_DIGITS]
    shard = runner.options.shard
    mark = f"{UNFINISHED}{job}-"
    if shard:
        mark += f"{shard.index}of{shard.count}"
    with files.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / mark).touch()
    try:
        yield
        # A job without a shard has also done the work of every shard of its inputs.
        for finished in folder.glob(mark if shard else f"{mark}*"):
            finished.unlink(missing_ok=True)
    finally:
        if any(folder.glob(f"{UNFINISHED}*")):
            files.backdate(folder)
        else:
            files.touch(folder)


class _VideoFolder:
    """The `Output` with an MP4 for each recording."""

    def __init__(self, folder: Path, scratch: Path, settings: Settings, overwrite: bool) -> None:
        self._folder = folder
        self._scratch = scratch
        self._settings = settings
        self._overwrite = overwrite
        self._copies_by_footage: dict[str | None, dict[Path, Origin]] = defaultdict(dict)
        for path in folder.rglob("*.mp4"):
            if origin := read_origin(path):
                self._copies_by_footage[origin["footage"]][path] = origin

    def path(self, name: str) -> Path:
        return _video_path(self._folder, name)

    def finished(self, recording: Recording) -> Origin | None:
        origin = read_origin(self.path(recording.id))
        if not origin:
            return None
        if not self._overwrite:
            refuse_other_recording(origin, recording.header, self._folder)
        if origin["footage"] != recording.footage or origin["settings"] != self._settings:
            return None
        if origin["source"] != recording.original_path:
            return self._relocate(recording, origin)
        return origin

    def _relocate(self, recording: Recording, origin: Origin) -> Origin:
        """Record the original's new path, in a copy, since a kill must leave the file whole."""
        target = self.path(recording.id)
        draft = self._scratch / f"{id(recording)}.moved.mp4"
        relocated: Origin = {**origin, "source": recording.original_path}
        with files.writing(target):
            shutil.copyfile(target, draft)
            append_origin(draft, relocated)  # The last record is the one that counts.
            files.publish(draft, target)
            files.backdate(self._folder)
        return relocated

    def write(self, resampled: Resampled) -> Iterator[None]:
        target = self.path(resampled.recording.id)
        draft = self._scratch / f"{id(resampled)}.mp4"
        with files.writing(target):
            frames = resampled.frames(pixel_format(resampled.size))
            yield from write_mp4(draft, frames, resampled.size, resampled.rate)
            origin: Origin = {
                "format": format_name("frames"),
                **resampled.origin(),
                "settings": self._settings,
            }
            append_origin(draft, origin)
            target.parent.mkdir(parents=True, exist_ok=True)
            files.publish(draft, target)
            self._remove_old_names(origin)
            files.backdate(self._folder)

    def _remove_old_names(self, origin: Origin) -> None:
        """Delete the copies of a recording under ids that it has lost by being moved."""
        for path, earlier in self._copies_by_footage.get(origin["footage"], {}).items():
            if has_moved(earlier, origin) and path == self.path(earlier["recording"]):
                path.unlink(missing_ok=True)


class _FrameStore:
    """The `Output` with an array of (frame, y, x, rgb) for each recording."""

    def __init__(self, store: StoreWriter) -> None:
        self._store = store

    def path(self, name: str) -> Path:
        return self._store.path / name

    def finished(self, recording: Recording) -> Origin | None:
        self._store.claim(recording.header)
        if not self._store.has(recording.header):
            return None
        path = self.path(recording.id)
        attributes = read_attributes(path)
        return checked_origin(attributes, path) if attributes else None

    def write(self, resampled: Resampled) -> Iterator[None]:
        width, height = resampled.size
        with self._store.staging(resampled.recording.header) as path:
            array = create_array(path, (len(resampled.shown), height, width, 3), np.uint8, rows=1)
            for number, frame in enumerate(resampled.frames("rgb24")):
                array[number] = frame.to_ndarray()
                yield
            attributes = self._store.attributes(
                {
                    **resampled.origin(),
                    "axes": ["frame", "y", "x", "rgb"],
                    "units": "sRGB, 0 to 255",
                }
            )
            array.update_attributes(attributes)
