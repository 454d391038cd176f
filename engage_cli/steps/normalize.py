"""Upright, square-pixel, constant-rate copies of recordings, without sound or metadata."""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from engage_cli.formats.common import Json, differences, format_name, other_settings
from engage_cli.formats.extensions import FOLDER, check_extension
from engage_cli.formats.footage import has_moved, refuse_other_recording
from engage_cli.formats.lines import make_line
from engage_cli.formats.store import read_attributes
from engage_cli.formats.store_nodes import create_array
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runner.runner import Runner, Task
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, InputError, UsageError, clock
from engage_cli.steps.options import RunOptions
from engage_cli.steps.step import Item
from engage_cli.video.encode import pixel_format, write_mp4
from engage_cli.video.find import UNFINISHED
from engage_cli.video.origin import append_origin, read_origin
from engage_cli.video.recording import Recording
from engage_cli.video.resample import Resampled


class _Videos:
    """A folder of MP4s, marked and dated 1970 until the job has ended."""

    def __init__(self, runner: Runner, folder: Path, settings: Json, stack: ExitStack) -> None:
        files.refuse_input_as_output(folder, runner.inputs)
        if folder.exists() and not folder.is_dir():
            raise EngageError(f"{folder} exists and is not a folder. Choose another output.")
        check_extension(folder, FOLDER)
        self.folder, self.settings, self.overwrite = folder, settings, runner.options.overwrite
        inputs = {source.path.resolve() for source in runner.sources}
        for path in (self.path(source.id) for source in runner.sources):
            if path.resolve() in inputs:
                raise UsageError(f"{path} is also an input. Choose another output.")
            held = read_origin(path)
            if held is None and path.exists():
                raise EngageError(f"{path} exists and normalize did not write it. Move it away.")
            if held and not self.overwrite and (change := differences(held["settings"], settings)):
                raise other_settings(path, change)
        given = os.fsencode("\0".join(sorted(str(files.absolute(p)) for p in runner.inputs)))
        shard = str(runner.options.shard or "").replace("/", "of")
        self._mark = f"{UNFINISHED}{hashlib.sha256(given).hexdigest()[:12]}-{shard}"
        with files.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / self._mark).touch()
            stack.push(self._finish)
            self.scratch = stack.enter_context(files.scratch(folder.resolve() / "clips"))
        files.backdate(folder)
        self._copies: dict[str, list[tuple[Path, Json]]] = defaultdict(list)
        for path in folder.rglob("*.mp4"):
            if held := read_origin(path):
                self._copies[held["footage"]].append((path, held))

    def _finish(self, error: type[BaseException] | None, *_: object) -> None:
        # A job without a shard has also done the work of every shard of its inputs.
        for mark in () if error else self.folder.glob(self._mark + "*" * self._mark.endswith("-")):
            mark.unlink(missing_ok=True)
        (files.backdate if any(self.folder.glob(f"{UNFINISHED}*")) else files.touch)(self.folder)

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.mp4"

    def held(self, recording: Recording) -> Json | None:
        held = read_origin(self.path(recording.id))
        if held and not self.overwrite:
            refuse_other_recording(held, recording.header, self.folder)
        same = held and (held["footage"], held["settings"]) == (recording.footage, self.settings)
        if not held or not same:
            return None
        return held if held["source"] == recording.source else self._relocate(recording, held)

    def _relocate(self, recording: Recording, held: Json) -> Json:
        """Record the original's new path, in a copy, since a kill must leave the file whole."""
        target, new = self.path(recording.id), self.scratch / f"{id(recording)}.moved.mp4"
        origin = {**held, "source": recording.source}
        with files.writing(target):
            shutil.copyfile(target, new)
            append_origin(new, origin)  # The last record is the one that counts.
            files.publish(new, target)
            files.backdate(self.folder)
        return origin

    def write(self, plan: Resampled) -> Iterator[None]:
        target, new = self.path(plan.recording.id), self.scratch / f"{id(plan)}.mp4"
        with files.writing(target):
            frames = plan.frames(pixel_format(plan.size))
            yield from write_mp4(new, frames, plan.size, plan.rate)
            attrs = {"format": format_name("frames"), **plan.origin(), "settings": self.settings}
            append_origin(new, attrs)
            target.parent.mkdir(parents=True, exist_ok=True)
            files.publish(new, target)
            for path, held in self._copies.get(plan.recording.footage, []):
                if has_moved(held, attrs) and path == self.path(held["recording"]):
                    path.unlink(missing_ok=True)
            files.backdate(self.folder)


class _Frames:
    """A store with an array (frame, y, x, rgb) for each recording."""

    def __init__(self, store: StoreWriter) -> None:
        self.store = store

    def path(self, name: str) -> Path:
        return self.store.path / name

    def held(self, recording: Recording) -> Json | None:
        self.store.claim(recording.header)
        return (
            read_attributes(self.path(recording.id)) if self.store.has(recording.header) else None
        )

    def write(self, plan: Resampled) -> Iterator[None]:
        with self.store.staging(plan.recording.header) as path:
            array = create_array(path, (len(plan.shown), *plan.size[::-1], 3), np.uint8, rows=1)
            for number, frame in enumerate(plan.frames("rgb24")):
                array[number] = frame.to_ndarray()
                yield
            described = {"axes": ["frame", "y", "x", "rgb"], "units": "sRGB, 0 to 255"}
            array.update_attributes(self.store.attributes({**plan.origin(), **described}))


def normalize(
    inputs: Sequence[files.StrPath],
    output: files.StrPath,
    settings: Json | None = None,
    options: RunOptions | None = None,
) -> Iterator[Json]:
    """Write each recording as an MP4, or as frames if `output` ends in .zarr. Yields a manifest."""
    path = Path(output)
    runner = Runner("normalize", inputs, options or RunOptions(), exclude=path)
    chosen = runner.settings(settings, "normalize")
    del chosen["window"]
    with ExitStack() as stack:
        if path.suffix.casefold() == ".zarr":
            out: _Videos | _Frames = _Frames(
                stack.enter_context(runner.writer(path, "frames", chosen))
            )
        else:
            out = _Videos(runner, path, chosen, stack)

        def convert(recording: Recording) -> Iterator[Item]:
            origin = out.held(recording)
            skipped = origin is not None
            if origin is None:
                plan = Resampled(recording, chosen)
                step = max(1, round(5 * plan.rate))
                for number, _ in enumerate(out.write(plan)):
                    if number % step == 0:
                        part = min(step, len(plan.shown) - number) / len(plan.shown)
                        yield Item(None, recording.found.bytes * part, recording.seconds * part)
                origin = plan.origin()
            for start, end in origin["changed"].get("damaged", []):
                place = f"from {clock(start)} to {clock(end)}"
                yield Item(InputError(recording.path, f"is damaged {place}, which is left black"))
            own = {key: origin[key] for key in ("rate", "frames", "original", "changed")}
            where = str(files.absolute(out.path(recording.id)))
            line = make_line("manifest", origin, chosen, output=where, **own)
            yield Item(line, recording.found.bytes * skipped, skipped=skipped)

        def plan_tasks(recording: Recording) -> list[Task]:
            return [partial(convert, recording)]

        # Progress is all that waits to be read, so no worker need stop for an earlier one.
        yield from runner.report(runner.work(plan_tasks, depth=10**6), "recording")
