"""From lines of tracks and a flow store to a store of motion tokens."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from engage_cli.formats.compare_settings import differences
from engage_cli.formats.extensions import STORE, check_extension
from engage_cli.formats.schema.header import Header, header_of
from engage_cli.formats.schema.lines import TracksLine
from engage_cli.formats.schema.settings import GivenSettings, Settings, TubesSettings
from engage_cli.formats.store import Entry, Store, lacks_tracks, read_attributes, walk_clips
from engage_cli.formats.store_jobs import Coverage
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.motion.tokens import make_tubes
from engage_cli.runtime.errors import EngageError, InputError
from engage_cli.runtime.files import Paths, StrPath, as_paths, refuse_input_as_output
from engage_cli.runtime.wording import count, some
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve, settings_for

STEPS = ("detect", "track", "flow", "tubes")
"""The steps that a tubes store depends on."""
_BASIS_DIGITS = 16


def basis_of(line: TracksLine) -> str:
    """Identify a line's tracks, so that what was made from them is redone once they are edited.

    Args:
        line: A clip's tracks.

    Returns:
        A hash of the tracks and of the times of their frames.
    """
    tracks = json.dumps([line.get("times"), line["tracks"]], sort_keys=True)
    return hashlib.sha256(tracks.encode()).hexdigest()[:_BASIS_DIGITS]


def other_tracks_error(clip: str, change: str) -> EngageError:
    """Word the refusal of a line whose settings are not those of the lines before it.

    Args:
        clip: The line's clip.
        change: How the settings differ.

    Returns:
        The error to raise.
    """
    return EngageError(
        f"The tracks of {clip} have other settings than the lines before ({change}). "
        "Write them to another store."
    )


def tubes_entry(line: TracksLine, flow: Entry, settings: TubesSettings) -> Entry:
    """Pool a clip's flow into tokens for each track.

    Args:
        line: The clip's tracks.
        flow: The clip's flow, with its fingerprint.
        settings: The resolved settings of `tubes`.

    Returns:
        The clip's entry for a tubes store, of (students, steps, channels).
    """
    entry = make_tubes(line, flow, settings)
    entry.attrs["basis"] = basis_of(line)
    entry.attrs["fingerprint"] = flow.attrs["fingerprint"]
    return entry


def tubes(
    lines: Iterable[TracksLine],
    flow: StrPath,
    output: StrPath,
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
    inputs: Paths = ("-",),
    partial: bool = False,
) -> None:
    """Write each line's motion tokens to a store, skipping the clips that are done.

    Args:
        lines: The tracks.
        flow: The flow store of the same footage.
        output: The store to write or to continue.
        settings: What differs from the preset, which is by default the flow's.
        options: How the job runs. Lines without flow are left out, and kept in its reporter.
        inputs: The files that the lines come from, which name the job in the store.
        partial: The lines are meant to be only a part. Otherwise the store is finished only once
            every sound clip of the flow has had a line.

    Raises:
        UsageError: A setting is unknown or invalid, or the output is the flow.
        EngageError: The lines lack clips or have other settings than the flow or each other, or
            the store cannot be continued or written.
    """
    options = options or RunOptions()
    flows = Store(Path(flow), "flow")
    refuse_input_as_output(Path(output), [flow])
    check_extension(Path(output), STORE)
    resolved = resolve(settings, "tubes", preset=flows.settings["preset"])
    job = _Job(flows, Path(output), resolved["tubes"], options, as_paths(inputs), partial)
    job.run(lines)


class _Job:
    """Writes a tubes store. It is opened at the first line, whose settings it records."""

    def __init__(
        self,
        flows: Store,
        output: Path,
        settings: TubesSettings,
        options: RunOptions,
        inputs: Sequence[Path],
        partial: bool,
    ) -> None:
        self._flows = flows
        self._output = output
        self._settings = settings
        self._options = options
        self._inputs = inputs
        self._partial = partial
        # Without their fingerprints, which would grow with the length of the footage.
        self._flow_headers = [header_of(attrs) for _, attrs in walk_clips(flows.path)]
        self._recordings = {header["recording"] for header in self._flow_headers}
        self._shard_recordings = set(filter(options.holds, self._recordings))
        self._clips_with_lines: set[str] = set()
        self._claimed: set[str] = set()
        self._done = 0
        self._skipped = 0

    def run(self, lines: Iterable[TracksLine]) -> None:
        reporter = self._options.reporter
        store: StoreWriter | None = None
        with ExitStack() as stack:
            for line in lines:
                if not self._options.holds(line["recording"]):
                    continue
                self._clips_with_lines.add(line["clip"])
                settings = self._settings_with(line)
                if store is None:
                    store = stack.enter_context(self._writer(settings))
                    stack.callback(self._account, store)  # Also when a cut line ends the job.
                elif change := differences(settings, store.settings):
                    raise other_tracks_error(line["clip"], change)
                with reporter.catching():
                    self._write(line, store)
            if store is None and self._options.shard:
                stack.enter_context(self._empty_writer())
            if untracked := [header["clip"] for header in self._without_tracks(store)]:
                reporter.warn(
                    f"clips of {self._flows.path} without tracks ({len(untracked)}): "
                    f"{some(untracked)}"
                )
        already_done = f"; {self._skipped} already done" if self._skipped else ""
        reporter.note(f"tubes: {count(self._done, 'clip')}{already_done}")

    def _settings_with(self, line: TracksLine) -> Settings:
        """Join the settings of a line, of the flow and of this step, as the store records them."""
        flow_settings = self._flows.settings
        line_cutting = settings_for(line["settings"])
        flow_cutting = {key: value for key, value in flow_settings.items() if key in line_cutting}
        if change := differences(line_cutting, flow_cutting):
            raise EngageError(
                f"The tracks of {line['clip']} have other settings than {self._flows.path} "
                f"({change}). Run detect and flow with the same --preset and --window."
            )
        return settings_for({**line["settings"], **flow_settings, "tubes": self._settings}, *STEPS)

    def _writer(self, settings: Settings, provisional: bool = False) -> StoreWriter:
        return StoreWriter(
            self._output,
            "tubes",
            settings,
            self._inputs,
            self._options.shard,
            self._options.overwrite,
            current=self._recordings,
            provisional=provisional,
            reporter=self._options.reporter,
        )

    def _empty_writer(self) -> StoreWriter:
        """Give the writer that records a shard without lines as done."""
        # If the shard has flow, no lines mean that a command upstream failed.
        if self._shard_recordings and not self._partial:
            raise lacks_tracks(self._output, sorted(self._shard_recordings))
        settings = settings_for({**self._flows.settings, "tubes": self._settings}, *STEPS)
        return self._writer(settings, provisional=True)

    def _write(self, line: TracksLine, store: StoreWriter) -> None:
        line = _with_flow_header(line, self._flows)
        if line["recording"] not in self._claimed:  # A claim looks at all its windows.
            store.claim(header_of(line))
            self._claimed.add(line["recording"])
        if store.has(line, basis_of(line)):
            self._skipped += 1
        else:
            store.write(tubes_entry(line, self._flows.read(line["clip"]), self._settings))
            self._done += 1

    def _without_tracks(self, store: StoreWriter | None) -> list[Header]:
        """List the shard's clips of flow that have had no line, in this job or an earlier one."""
        untracked = []
        for header in self._flow_headers:
            is_in_shard = header["recording"] in self._shard_recordings
            has_line = header["clip"] in self._clips_with_lines
            if is_in_shard and not has_line and not (store and store.has(header)):
                untracked.append(header)
        return untracked

    def _account(self, store: StoreWriter) -> None:
        """Tell the store which recordings the lines have covered."""
        untracked = self._without_tracks(store)
        lacking = {header["recording"] for header in untracked}
        if untracked and not self._partial:
            from engage_cli.steps.damage import all_damaged  # Only this needs a decoder.

            if all_damaged(untracked, self._flows.settings):
                lacking = set()
        store.account(Coverage(self._shard_recordings - lacking, lacking, self._partial))


def _with_flow_header(line: TracksLine, flows: Store) -> TracksLine:
    """Check that the flow is of a line's footage, and name that footage as the flow does."""
    attrs = read_attributes(flows.path / line["clip"])
    if attrs is None or "clip" not in attrs:
        raise InputError(flows.path, f"has no clip {line['clip']}. Run flow on detect's inputs")
    if line["footage"] not in (None, attrs["footage"]) or line["size"] != attrs["size"]:
        raise InputError(
            flows.path,
            f"its clip {line['clip']} is of other footage than the tracks. "
            "Run detect and flow on the same files",
        )
    return {
        **line,
        "clip": attrs["clip"],
        "recording": attrs["recording"],
        "source": attrs["source"],
        "footage": attrs["footage"],
    }
