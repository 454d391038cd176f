"""The second decode, for the steps that run once the tracks are known."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from engage_cli.formats.common import Json, differences
from engage_cli.formats.extensions import STORE, check_extension
from engage_cli.formats.schema.header import header_of
from engage_cli.formats.store import Entry, lacks_tracks
from engage_cli.formats.store_writer import Coverage, StoreWriter
from engage_cli.runner import spread
from engage_cli.runner.runner import Runner
from engage_cli.runtime.errors import InputError, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.pool import Pool
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import part, resolve
from engage_cli.steps.step import Step
from engage_cli.steps.track_step import TrackStep
from engage_cli.steps.tubes import basis_of, other_tracks
from engage_cli.video.clips import Clip
from engage_cli.video.find import Source, recorded_sources
from engage_cli.video.recording import Recording
from engage_cli.video.sample import is_sound


def further_step(name: str, settings: Json | None, device: str | None) -> Step:
    """Build a step of `FURTHER`. Its class is in the file of its name."""
    kind = resolve_name(f"{__package__}.{name}:{name.title()}Step")
    step: Step = kind(resolve(settings, name)[name], device)
    return step


class _TrackPass:
    def __init__(self, names: Sequence[str], settings: Json, runner: Runner) -> None:
        self.steps = [further_step(name, settings, runner.options.device) for name in names]
        self.settings = {**settings, **{step.name: step.settings for step in self.steps}}
        self.given: dict[str, Json] = {}
        for step in self.steps:
            _ = step.network
            if isinstance(step, TrackStep):
                step.lines = self.given

    def finish(self, clip: Clip, results: Json) -> dict[str, Entry]:
        line = self.given.pop(clip.id)
        for step in self.steps:
            results[step.name].attrs.update(header_of(line), basis=basis_of(line))
        return {step.name: results[step.name] for step in self.steps}


def _write_empty(
    step: Step, output: StrPath, options: RunOptions, inputs: Sequence[StrPath]
) -> None:
    """Record that a shard without lines is done."""
    job = inputs, options.shard, options.overwrite
    with StoreWriter(Path(output), step.name, {step.name: step.settings}, *job, provisional=True):
        options.reporter.note(f"{step.name}: no clip is in this shard")


def _sources(lines: Iterable[Json], videos: Sequence[Source], options: RunOptions) -> list[Source]:
    given, sources = {source.id: source for source in videos}, []
    for source in recorded_sources(lines):
        if source.id in given or source.path.is_file():
            sources.append(replace(given.get(source.id, source), fps=source.fps))
        elif options.holds(source.id):
            cause = "is not there. Say where it is by --video"
            options.reporter.problem(InputError(source.path, cause))
    return sources


def run_on_tracks(
    steps: Mapping[str, StrPath],
    lines: Iterable[Json],
    settings: Json | None = None,
    options: RunOptions | None = None,
    videos: Sequence[Source] = (),
    inputs: Sequence[StrPath] = ("-",),
    pool: Pool | None = None,
    partial: bool = False,
) -> None:
    """Run the named steps into their stores, on one decode. `inputs` names the lines' origin.

    The video is at each line's `source`, unless it is among `videos`. Unless `partial`, the stores
    are finished only once they have every sound window of the lines' recordings.
    """
    for output in steps.values():
        check_extension(Path(output), STORE)
    options, by_clip = options or RunOptions(), {line["clip"]: line for line in lines}
    if not by_clip:
        if not partial and (lacking := [one.id for one in videos if options.holds(one.id)]):
            raise lacks_tracks(Path(next(iter(steps.values()))), lacking)
        for name, output in steps.items() if options.shard else ():
            _write_empty(further_step(name, settings, options.device), output, options, inputs)
        return
    common = part(next(iter(by_clip.values()))["settings"], "detect", "track")
    for clip, line in by_clip.items():
        if change := differences(part(line["settings"], "detect", "track"), common):
            raise other_tracks(clip, change)
    names = list(steps)
    cutting = {key: common.get(key) for key in ("preset", "window")}
    own = resolve({**(settings or {}), **cutting}, *names)
    sources = _sources(by_clip.values(), videos, options)
    runner = Runner(" and ".join(names), inputs, options, sources=sources)
    made, stores = _TrackPass(names, own, runner), {}
    for step, output in zip(made.steps, steps.values(), strict=True):
        combined = {**part(own), **common, step.name: step.settings}
        stores[step.name] = runner.writer(output, step.name, combined)
    waiting: dict[str, dict[str, Json]] = {source.id: {} for source in runner.sources}
    for clip, line in by_clip.items():
        waiting.get(line["recording"], {})[clip] = line

    whole: set[str] = set()
    short: set[str] = set()

    def is_whole(clips: list[Clip], wanted: Mapping[str, Json], footage: str) -> bool:
        """A damaged window has no tracks. One that the stores have needs none."""
        absent = (clip for clip in clips if clip.id not in wanted)
        return partial or not any(
            is_sound(clip)
            for clip in absent
            if not all(store.has({**clip.header, "footage": footage}) for store in stores.values())
        )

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
            line.update(footage=footage, source=recording.source)
        for store in stores.values():
            store.claim(first)
        (whole if is_whole(clips, wanted, footage) else short).add(recording.id)
        bases = {c.id: (wanted[c.id], basis_of(wanted[c.id])) for c in clips if c.id in wanted}
        done = {c for c in bases if all(store.has(*bases[c]) for store in stores.values())}
        return {clip: wanted[clip] for clip in bases if clip not in done}

    with ExitStack() as stack:
        for store in stores.values():
            stack.enter_context(store)
        make = functools.partial(_TrackPass, names, made.settings)
        for entries in spread.results(runner, made, make, plan, pool):
            for name, store in stores.items():
                with options.reporter.catching():
                    store.write(entries[name])
        for store in stores.values():
            store.account(Coverage(whole, short, partial))
