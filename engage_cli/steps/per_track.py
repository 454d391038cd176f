"""From lines of tracks and their video to the stores of pose, face, crops and added steps."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from engage_cli.formats.compare_settings import differences
from engage_cli.formats.extensions import STORE, check_extension
from engage_cli.formats.schema.header import Header
from engage_cli.formats.schema.lines import TracksLine
from engage_cli.formats.schema.settings import GivenSettings, Settings
from engage_cli.formats.store import lacks_tracks
from engage_cli.formats.store_jobs import Coverage
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runner import spread
from engage_cli.runner.runner import Runner
from engage_cli.runtime.errors import InputError
from engage_cli.runtime.files import Paths, StrPath, as_paths
from engage_cli.runtime.pool import Pool
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.wording import some
from engage_cli.steps.options import RunOptions
from engage_cli.steps.second_pass import TrackPass
from engage_cli.steps.settings import resolve, settings_for
from engage_cli.steps.step import with_steps
from engage_cli.steps.tubes import basis_of, other_tracks_error
from engage_cli.video.clips import Clip
from engage_cli.video.find import recorded_sources
from engage_cli.video.recording import Recording
from engage_cli.video.sample import is_sound
from engage_cli.video.source import Source

LinesByClip = dict[str, TracksLine]


def run_on_tracks(
    steps: Mapping[str, StrPath],
    lines: Iterable[TracksLine],
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
    videos: Sequence[Source] = (),
    inputs: Paths = ("-",),
    pool: Pool | None = None,
    partial: bool = False,
) -> None:
    """Run steps on each track, on one decode, skipping the clips that are done.

    Args:
        steps: The store to write for each step, such as {"pose": "pose.zarr"}.
        lines: The tracks. The preset and the window are theirs.
        settings: What differs from the preset.
        options: How the job runs. Damaged inputs are left out, and kept in its reporter.
        videos: Where recordings are now. The others are read at their lines' `source`.
        inputs: The files that the lines come from, which name the job in the stores.
        pool: A cluster's workers, if the work is to be spread.
        partial: The lines are meant to be only a part. Otherwise the stores are finished only
            once they have every sound window of the lines' recordings.

    Raises:
        UsageError: A setting is unknown or invalid.
        EngageError: The lines differ in their settings or lack clips, a store cannot be continued
            or written, or an extra or weights are missing.
    """
    outputs = {name: Path(output) for name, output in steps.items()}
    for output in outputs.values():
        check_extension(output, STORE)
    options = options or RunOptions()
    lines_by_clip = index_tracks(lines)
    if lines_by_clip:
        recorded = _settings_of(lines_by_clip)
        cutting = {"preset": recorded.get("preset"), "window": recorded.get("window")}
        settings = {**(settings or {}), **cutting}
    else:
        lacking = [video.id for video in videos if options.holds(video.id)]
        if lacking and not partial:
            raise lacks_tracks(next(iter(outputs.values())), lacking)
        if not options.shard:
            return
    track_pass = TrackPass(resolve(settings, *outputs), list(outputs), options.device)
    job = TrackJob(outputs, options, videos, as_paths(inputs), partial)
    job.run(track_pass, lines_by_clip, pool)


def index_tracks(lines: Iterable[TracksLine]) -> LinesByClip:
    """Read lines of tracks that are to go into one store.

    Args:
        lines: The tracks.

    Returns:
        The last line of each clip, by the clip's id.

    Raises:
        EngageError: The lines were not all made with the same settings.
    """
    lines_by_clip = {line["clip"]: line for line in lines}
    for clip, line in lines_by_clip.items():
        line_settings = settings_for(line["settings"], "detect", "track")
        if change := differences(line_settings, _settings_of(lines_by_clip)):
            raise other_tracks_error(clip, change)
    return lines_by_clip


def _settings_of(lines: LinesByClip) -> Settings:
    """Give the settings that the first line's tracks depend on."""
    first_line = next(iter(lines.values()))
    return settings_for(first_line["settings"], "detect", "track")


@dataclass(frozen=True)
class TrackJob:
    """Where a `TrackPass` reads and writes. The fields are as in `run_on_tracks`."""

    outputs: Mapping[str, Path]
    """The store of each step."""
    options: RunOptions
    videos: Sequence[Source]
    inputs: Sequence[Path]
    partial: bool

    def run(self, track_pass: TrackPass, lines: LinesByClip, pool: Pool | None) -> None:
        """Run a pass into the stores.

        Args:
            track_pass: Has a step for each of `outputs`.
            lines: As `index_tracks` gives them.
            pool: A cluster's workers, or None.

        Raises:
            EngageError: The lines lack clips, or a store cannot be continued or written.
        """
        if not lines:
            if self.options.shard:
                self._write_empty(track_pass)
            return
        names = list(self.outputs)
        runner = Runner(" and ".join(names), self.inputs, self.options, sources=self._find(lines))
        shared: Settings = {**settings_for(track_pass.settings), **_settings_of(lines)}
        stores = {
            step.name: runner.writer(self.outputs[step.name], step.name, with_steps(shared, [step]))
            for step in track_pass.steps
        }
        planner = _Planner(lines, list(stores.values()), self.options.reporter, self.partial)
        make_pass = functools.partial(TrackPass, track_pass.settings, names)
        with ExitStack() as stack:
            for store in stores.values():
                stack.enter_context(store)
            for entries in spread.results(runner, track_pass, make_pass, planner.plan, pool):
                for name, store in stores.items():
                    with self.options.reporter.catching():
                        store.write(entries[name])
            for store in stores.values():
                store.account(Coverage(planner.whole, planner.lacking, self.partial))

    def _write_empty(self, track_pass: TrackPass) -> None:
        """Record that a shard without lines is done."""
        for step in track_pass.steps:
            with StoreWriter(
                self.outputs[step.name],
                step.name,
                with_steps({}, [step]),
                self.inputs,
                self.options.shard,
                self.options.overwrite,
                provisional=True,
            ):
                self.options.reporter.note(f"{step.name}: no clip is in this shard")

    def _find(self, lines: LinesByClip) -> list[Source]:
        """Find the lines' videos, each at the frame rate that it was tracked at."""
        videos_by_id = {video.id: video for video in self.videos}
        sources = []
        for recorded in recorded_sources(lines.values()):
            if recorded.id in videos_by_id:
                sources.append(replace(videos_by_id[recorded.id], fps=recorded.fps))
            elif recorded.path.is_file():
                sources.append(recorded)
            elif self.options.holds(recorded.id):
                cause = "is not there. Say where it is by --video"
                self.options.reporter.problem(InputError(recorded.path, cause))
        return sources


class _Planner:
    """Picks the clips that are still to do, and notes which recordings the lines cover."""

    def __init__(
        self, lines: LinesByClip, stores: list[StoreWriter], reporter: Reporter, partial: bool
    ) -> None:
        self.whole: set[str] = set()
        self.lacking: set[str] = set()
        self._stores = stores
        self._reporter = reporter
        self._partial = partial
        self._lines_by_recording: dict[str, LinesByClip] = {}
        for clip, line in lines.items():
            self._lines_by_recording.setdefault(line["recording"], {})[clip] = line

    def plan(self, recording: Recording, clips: list[Clip]) -> LinesByClip:
        lines = self._lines_by_recording[recording.id]
        first_line = next(iter(lines.values()))
        footage = _checked_footage(first_line, recording)
        if unknown := sorted(set(lines) - {clip.id for clip in clips}):
            self._reporter.problem(InputError(recording.path, f"has no clip {some(unknown)}"))
        for line in lines.values():
            line["footage"] = footage
            line["source"] = recording.original_path
        for store in self._stores:
            store.claim(first_line)

        untracked = [clip for clip in clips if clip.id not in lines]
        if self._partial or not any(self._needs_tracks(clip, footage) for clip in untracked):
            self.whole.add(recording.id)
        else:
            self.lacking.add(recording.id)

        tracked = [lines[clip.id] for clip in clips if clip.id in lines]
        return {line["clip"]: line for line in tracked if not self._is_stored(line, basis_of(line))}

    def _needs_tracks(self, clip: Clip, footage: str) -> bool:
        """A window that the stores have needs none, and a damaged one has none."""
        return not self._is_stored({**clip.header, "footage": footage}) and is_sound(clip)

    def _is_stored(self, header: Header, basis: str | None = None) -> bool:
        return all(store.has(header, basis) for store in self._stores)


def _checked_footage(line: TracksLine, recording: Recording) -> str:
    """Give the footage of a line, which must be the recording or a normalised copy of it."""
    footage = line["footage"] or recording.footage
    if not footage.startswith(recording.footage) or line["size"] != list(recording.size):
        cause = "is not the footage of its tracks. Give the files that detect read by --video"
        raise InputError(recording.path, cause)
    return footage
