"""The folder of features: what it lacks, and the two passes that fill it."""

import math
from collections.abc import Collection, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.derived import Derived
from engage_cli.formats.extensions import FOLDER, check_extension
from engage_cli.formats.features import TRACKS
from engage_cli.formats.lines import read_lines
from engage_cli.formats.schema.header import is_next_window
from engage_cli.formats.store import Store, is_store, read_attributes
from engage_cli.runner import spread
from engage_cli.runner.runner import Runner
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.pool import Pool, pool_at
from engage_cli.steps import tubes
from engage_cli.steps.first_pass import ClipFeatures, FirstPass
from engage_cli.steps.options import RunOptions
from engage_cli.steps.per_track import further_step, run_on_tracks
from engage_cli.steps.settings import FURTHER, part
from engage_cli.tracking.journal import TrackJournal
from engage_cli.video.clips import Clip
from engage_cli.video.recording import Recording
from engage_cli.video.sample import is_sound

Span = tuple[float, float]


class _Folder:
    """The outputs of `extract`, and what is still to do for them."""

    def __init__(self, path: Path, extraction: FirstPass, span: Span | None) -> None:
        runner, settings = extraction.runner, extraction.settings
        self.span = span or (0, math.inf)
        self.stores = {
            kind: runner.writer(path / f"{kind}.zarr", kind, part(settings, *steps))
            for kind, steps in (("scene", ["scene"]), ("tubes", tubes.STEPS))
            if kind in extraction.kinds
        }
        self.last = list(self.stores.values())[-1]
        """A clip is done once it is in this store."""
        self.journal = None
        if "tubes" in self.stores:
            own, overwrite = part(settings, "detect", "track"), runner.options.overwrite
            self.journal = TrackJournal(path / TRACKS, own, overwrite)

    def plan(self, recording: Recording, clips: list[Clip]) -> dict[str, list[Json]]:
        for store in self.stores.values():
            store.check(recording.header)
        for store in self.stores.values():
            store.claim(recording.header)
        journal, (start, end) = self.journal, self.span
        todo: dict[str, list[Json]] = {}
        done: list[Clip] = []  # The done windows that lead up to this one without a break.
        for clip in (c for c in clips if start < c.start + c.seconds and c.start < end):
            header = clip.header
            if done and not is_next_window(done[-1].header, header):
                done = []
            stored = all(store.has(header) for store in self.stores.values())
            if stored and (journal is None or journal.has(header)):
                done += [clip] if journal else []
                continue
            todo[clip.id] = []
            if journal and all(journal.can_replay(before.header) for before in done):
                todo[clip.id] = [journal.detections(before.header) for before in done]
            elif done and is_sound(clip):
                # The tracker's state is gone, and only the windows before can bring it back.
                todo.update({before.id: [] for before in done})
            done = []
        return todo

    def commit(self, features: ClipFeatures) -> None:
        if self.journal and features.tracks and features.detections:
            self.journal.add(features.tracks, features.detections)
        for kind, store in self.stores.items():
            store.write(features.entries[kind])

    def is_current(self, header: Json) -> bool:
        held = read_attributes(self.last.path / header["clip"])
        return held is not None and held.get("footage") == header["footage"]


def extract(
    inputs: Sequence[files.StrPath],
    output: files.StrPath,
    settings: Json | None = None,
    options: RunOptions | None = None,
    kinds: Collection[str] = ("tubes", "scene"),
    span: Span | None = None,
    announce: bool = False,
) -> None:
    """Write tracks.jsonl and a store of each of `kinds` into the folder `output`.

    `span` keeps to the windows between two times. `announce` says first how long it will take.
    """
    path, options = Path(output), options or RunOptions()
    if is_store(path) or (path.exists() and not path.is_dir()):
        raise EngageError(f"{path} exists and is not a folder of features. Choose another output.")
    check_extension(path, FOLDER)
    # With a cluster this process only plans and writes, so it leaves the GPUs to the workers.
    here = replace(options, device="cpu") if options.ray else options
    later = {kind: path / f"{kind}.zarr" for kind in FURTHER if kind in kinds}
    for kind in later:  # What is missing for the second pass should not wait for the first.
        _ = further_step(kind, settings, here.device).network
    runner = Runner("extract", inputs, here)
    if announce and {"pose", "face"} & set(kinds):
        options.reporter.note(
            "extract: pose and face come on top of the time below. On two cores, together they "
            "take about as long as the video for every ten students."
        )
    extraction = FirstPass(runner, settings, {*kinds, "tubes"} if later else kinds)
    folder = _Folder(path, extraction, span)
    with pool_at(options.ray, options.device, options.reporter) as pool:
        _first_pass(path, folder, extraction, pool, announce)
        if later:
            files.backdate(path)
            lines = read_lines([path / TRACKS], "tracks", allow_empty=True)
            mine = (line for line in lines if line["recording"] in folder.last.claimed)
            run_on_tracks(later, mine, settings, here, runner.sources, inputs, pool, partial=True)
            files.touch(path)


def _first_pass(
    path: Path, folder: _Folder, extraction: FirstPass, pool: Pool | None, announce: bool
) -> None:
    runner = extraction.runner
    make = partial(FirstPass, settings=extraction.settings, kinds=extraction.kinds)
    runner.prepare(extraction.steps)
    try:
        with ExitStack() as stack:
            for store in reversed(folder.stores.values()):
                stack.enter_context(store)
            files.backdate(path)
            if announce:
                runner.announce(folder.last.seconds())
            for features in spread.results(runner, extraction, make, folder.plan, pool):
                with runner.options.reporter.catching():
                    folder.commit(features)
                files.backdate(path)
            if folder.journal:
                folder.journal.finish(folder.is_current)
            derived = Derived(folder.last.claimed, folder.last.replaced, runner.options.overwrite)
            with folder.journal.holding() if folder.journal else nullcontext():
                derived.follow(path, [store.path for store in folder.stores.values()])
    except BaseException:
        files.backdate(path)
        raise
    runner.name_orphans(folder.last)
    with files.locked(path):
        if Store(folder.last.path, allow_unfinished=True).unfinished:
            files.backdate(path)
        elif folder.journal and not files.live_writers(folder.last.path):
            folder.journal.clear()
