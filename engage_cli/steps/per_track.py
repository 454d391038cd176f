"""Steps that look at each track in the full-resolution frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from engage_cli.backbones.litert import Floats, Person, Picture, Region
from engage_cli.formats.common import Json, differences, header_of
from engage_cli.formats.store import Entry
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runtime.errors import EngageError, InputError, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.parallel import cores
from engage_cli.runtime.pool import Pool
from engage_cli.steps import spread
from engage_cli.steps.options import RunOptions
from engage_cli.steps.runner import Runner
from engage_cli.steps.settings import part, resolve
from engage_cli.steps.tokens import boxes_at, times_of
from engage_cli.steps.tubes import basis_of
from engage_cli.video.clips import Clip
from engage_cli.video.find import Source, source_of
from engage_cli.video.picture import View
from engage_cli.video.recording import Recording
from engage_cli.video.sample import Frames, Sample

Look = tuple[Floats, Region | None]
"""What was found of one person, and where to look in the next frame."""


@cache
def _pool() -> ThreadPoolExecutor:
    """Shared by the decoders, so that one crowded clip uses every core too."""
    return ThreadPoolExecutor(cores())


class TrackStep(ABC):
    """The frames are reduced as they are decoded. A 4K window would otherwise take a gigabyte."""

    name: str
    blank: Floats
    """The result for someone who is not there, or not found."""
    least_frames = 8

    def __init__(self, settings: Json, device: str | None = None) -> None:
        self.settings, self.device = settings, device
        self.lines: dict[str, Json] = {}

    @property
    @abstractmethod
    def network(self) -> Any: ...

    @abstractmethod
    def look(self, person: Person, region: Region | None) -> Look | None: ...

    @abstractmethod
    def finish(self, clip: Clip, found: Floats, boxes: Floats, present: Floats) -> Entry:
        """Take (students, steps, ...) of each."""

    def _tracks(self, clip: Clip, positions: Floats) -> tuple[Floats, Floats]:
        line = self.lines[clip.id]
        placed = [boxes_at(t, times_of(line), clip.times[positions]) for t in line["tracks"]]
        boxes = np.array([boxes for boxes, _ in placed]).reshape(-1, len(positions), 4)
        return boxes, np.array([present for _, present in placed], bool).reshape(boxes.shape[:2])

    def sample(self, clip: Clip) -> Sample:
        number = max(self.least_frames, round(clip.length * self.settings["rate"]))
        positions = np.unique(clip.nearest((np.arange(number) + 0.5) * clip.length / number))
        boxes, present = self._tracks(clip, positions)
        regions: list[Region | None] = [None] * len(boxes)

        left, running = len(np.unique(clip.frames[positions])), list[Future[None]]()

        def one(picture: Picture, step: int, row: int, out: Floats) -> None:
            found = (
                self.look(Person(picture, boxes[row, step]), regions[row])
                if present[row, step]
                else None
            )
            out[row], regions[row] = found or (self.blank, None)

        def wait() -> None:
            while running:
                running.pop().result()

        def take(step: int, picture: Picture) -> Floats:
            """The result fills while the next frame is decoded. A clip's last one is waited for."""
            nonlocal left
            wait()
            out, left = np.empty((len(boxes), *self.blank.shape), self.blank.dtype), left - 1
            running.extend(_pool().submit(one, picture, step, row, out) for row in range(len(out)))
            if not left:
                wait()
            return out

        return Sample(View(clip.size), positions, take)

    def compute(self, batch: Sequence[Frames]) -> list[Entry]:
        entries = []
        for frames in batch:
            clip, line = frames.clip, self.lines[frames.clip.id]
            boxes, present = self._tracks(clip, frames.positions)
            found = np.stack([frames.pictures[i] for i in frames.which], 1)
            entry = self.finish(clip, found, boxes, present)
            areas = (boxes[..., 2:] - boxes[..., :2]).prod(2) * present / np.prod(clip.size)
            entry.attrs.update(
                header_of(line),
                basis=basis_of(line),
                students=[track["id"] for track in line["tracks"]],
                prominence=areas.mean(1).round(6).tolist(),
                times=clip.times[frames.positions].round(4).tolist(),
            )
            entries.append(entry)
        return entries


def track_step(name: str) -> type[TrackStep]:
    """Give the class of a step in `settings.PER_TRACK`, which is in the file of that name."""
    kind: type[TrackStep] = getattr(import_module(f"{__package__}.{name}"), f"{name.title()}Step")
    return kind


class _TrackPass:
    def __init__(self, kinds: Sequence[type[TrackStep]], settings: Json, runner: Runner) -> None:
        self.steps = [kind(settings[kind.name], runner.options.device) for kind in kinds]
        self.settings = {**settings, **{step.name: step.settings for step in self.steps}}
        self.given: dict[str, Json] = {}
        for step in self.steps:
            step.lines, _ = self.given, step.network

    def finish(self, clip: Clip, results: Json) -> dict[str, Entry]:
        del self.given[clip.id]
        for step in self.steps:
            results[step.name].attrs["fingerprint"] = results["fingerprint"]
        return {step.name: results[step.name] for step in self.steps}


def _write_empty(
    kind: type[TrackStep],
    output: StrPath,
    settings: Json | None,
    options: RunOptions,
    inputs: Sequence[StrPath],
) -> None:
    """Record that a shard without lines is done."""
    own = {kind.name: kind(resolve(settings, kind.name)[kind.name], options.device).settings}
    job = inputs, options.shard, options.overwrite
    with StoreWriter(Path(output), kind.name, own, *job, provisional=True):
        options.reporter.note(f"{kind.name}: no clip is in this shard")


def _sources(lines: Iterable[Json], videos: Sequence[Source], options: RunOptions) -> list[Source]:
    paths = {line["recording"]: Path(line["source"]) for line in lines}
    given = {source.id: source for source in videos}
    sources = []
    for id, path in paths.items():
        if id in given or path.is_file():
            sources.append(given.get(id) or replace(source_of(path), id=id))
        elif options.holds(id):
            options.reporter.problem(InputError(path, "is not there. Say where it is by --video"))
    return sources


def run_on_tracks(
    steps: Mapping[type[TrackStep], StrPath],
    lines: Iterable[Json],
    settings: Json | None = None,
    options: RunOptions | None = None,
    videos: Sequence[Source] = (),
    inputs: Sequence[StrPath] = ("-",),
    pool: Pool | None = None,
) -> None:
    """Run steps into their stores, on one decode. `inputs` names where the lines come from.

    The video is at each line's `source`, unless it is among `videos`.
    """
    options, by_clip = options or RunOptions(), {line["clip"]: line for line in lines}
    if not by_clip:
        for kind, output in steps.items() if options.shard else ():
            _write_empty(kind, output, settings, options, inputs)
        return
    common = part(next(iter(by_clip.values()))["settings"], "detect", "track")
    for clip, line in by_clip.items():
        if change := differences(part(line["settings"], "detect", "track"), common):
            raise EngageError(
                f"The tracks of {clip} have other settings than the lines before ({change}). "
                "Write them to another store."
            )
    names = [kind.name for kind in steps]
    cutting = {key: common.get(key) for key in ("preset", "window")}
    own = resolve({**(settings or {}), **cutting}, *names)
    sources = _sources(by_clip.values(), videos, options)
    runner = Runner(" and ".join(names), inputs, options, sources=sources)
    made, stores = _TrackPass(list(steps), own, runner), {}
    for step, output in zip(made.steps, steps.values(), strict=True):
        combined = {**part(own), **common, step.name: step.settings}
        stores[step.name] = runner.writer(output, step.name, combined)
    waiting: dict[str, dict[str, Json]] = {source.id: {} for source in runner.sources}
    for clip, line in by_clip.items():
        waiting.get(line["recording"], {})[clip] = line

    def plan(recording: Recording, clips: list[Clip]) -> dict[str, Json]:
        wanted = waiting[recording.id]
        first = next(iter(wanted.values()))
        first["footage"] = footage = first["footage"] or recording.footage
        if not footage.startswith(recording.footage) or first["size"] != list(recording.size):
            cause = "is not the footage of its tracks. Give the files that detect read by --video"
            raise InputError(recording.path, cause)
        if unknown := sorted(set(wanted) - {clip.id for clip in clips}):
            options.reporter.problem(InputError(recording.path, f"has no clip {some(unknown)}"))
        for line in wanted.values():
            line["footage"] = footage
        for store in stores.values():
            store.claim(first)
        bases = {c.id: (wanted[c.id], basis_of(wanted[c.id])) for c in clips if c.id in wanted}
        done = {c for c in bases if all(store.has(*bases[c]) for store in stores.values())}
        return {clip: wanted[clip] for clip in bases if clip not in done}

    with ExitStack() as stack:
        for store in stores.values():
            stack.enter_context(store)
        make = partial(_TrackPass, list(steps), made.settings)
        for entries in spread.results(runner, made, make, plan, pool):
            for name, store in stores.items():
                with options.reporter.catching():
                    store.write(entries[name])
