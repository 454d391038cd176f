"""From lines of tracks and a flow store to a store of motion tokens."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from engage_cli.formats.common import Json, differences
from engage_cli.formats.extensions import STORE, check_extension
from engage_cli.formats.schema.header import header_of
from engage_cli.formats.store import Entry, Store, lacks_tracks, read_attributes, walk_clips
from engage_cli.formats.store_writer import Coverage, StoreWriter
from engage_cli.motion.tokens import make_tubes
from engage_cli.runtime.errors import EngageError, InputError, count, some
from engage_cli.runtime.files import StrPath, refuse_input_as_output
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import part, resolve

STEPS = ("detect", "track", "flow", "tubes")


def basis_of(line: Json) -> str:
    """Identify a line's tracks, so that edited ones are redone."""
    tracks = json.dumps([line.get("times"), line["tracks"]], sort_keys=True)
    return hashlib.sha256(tracks.encode()).hexdigest()[:16]


def other_tracks(clip: str, change: str) -> EngageError:
    return EngageError(
        f"The tracks of {clip} have other settings than the lines before ({change}). "
        "Write them to another store."
    )


def tubes_entry(line: Json, flow: Entry, settings: Json) -> Entry:
    entry = make_tubes(line, flow, settings)
    entry.attrs.update(basis=basis_of(line), fingerprint=flow.attrs["fingerprint"])
    return entry


def tubes(
    lines: Iterable[Json],
    flow: StrPath,
    output: StrPath,
    settings: Json | None = None,
    options: RunOptions | None = None,
    inputs: Sequence[StrPath] = ("-",),
    partial: bool = False,
) -> None:
    """Write each line's tokens to a store. `inputs` names where the lines come from.

    The store is finished only once every clip of the flow has had a line, unless `partial`.
    """
    options, flows = options or RunOptions(), Store(Path(flow), "flow")
    refuse_input_as_output(Path(output), [flow])
    check_extension(Path(output), STORE)
    own = resolve(settings, "tubes", preset=flows.settings["preset"])["tubes"]
    store, done, skipped, seen = None, 0, 0, set()
    # Without their fingerprints, which would grow with the length of the footage.
    headers = [header_of(attrs) for _, attrs in walk_clips(flows.path)]
    current = {header["recording"] for header in headers}
    claimed: set[str] = set()

    def writer(combined: Json, provisional: bool = False) -> StoreWriter:
        job = inputs, options.shard, options.overwrite, current
        return StoreWriter(Path(output), "tubes", combined, *job, provisional, options.reporter)

    def without_tracks() -> list[Json]:
        wanted = (h for h in headers if options.holds(h["recording"]) and h["clip"] not in seen)
        return [header for header in wanted if not (store and store.has(header))]

    def account() -> None:
        left = without_tracks()
        lacking = {header["recording"] for header in left}
        if left and not partial:
            from engage_cli.steps.damage import all_damaged  # Only this needs a decoder.

            lacking = set() if all_damaged(left, flows.settings) else lacking
        if store:
            store.account(Coverage(set(filter(options.holds, current)) - lacking, lacking, partial))

    with ExitStack() as stack:
        for line in lines:
            if not options.holds(line["recording"]):
                continue
            seen.add(line["clip"])
            combined = _combine(line, flows, own)
            if store is None:
                store = stack.enter_context(writer(combined))
                stack.callback(account)  # Also when a cut line ends the job.
            elif change := differences(combined, store.settings):
                raise other_tracks(line["clip"], change)
            with options.reporter.catching():
                header = _flow_header(line, flows)
                if header["recording"] not in claimed:  # A claim looks at all its windows.
                    store.claim(header)
                    claimed.add(header["recording"])
                if store.has(header, basis_of(line)):
                    skipped += 1
                    continue
                store.write(tubes_entry({**line, **header}, flows.read(line["clip"]), own))
                done += 1
        if options.shard and store is None:
            # If the shard has flow, no lines mean that a command upstream failed.
            if not partial and (lacking := sorted(filter(options.holds, current))):
                raise lacks_tracks(Path(output), lacking)
            stack.enter_context(writer(part({**flows.settings, "tubes": own}, *STEPS), True))
        if left := [header["clip"] for header in without_tracks()]:
            options.reporter.warn(f"clips of {flow} without tracks ({len(left)}): {some(left)}")
    options.reporter.note(
        f"tubes: {count(done, 'clip')}" + (f"; {skipped} already done" if skipped else "")
    )


def _combine(line: Json, flows: Store, own: Json) -> Json:
    theirs = part(line["settings"])
    if change := differences(theirs, {key: flows.settings[key] for key in theirs}):
        raise EngageError(
            f"The tracks of {line['clip']} have other settings than {flows.path} ({change}). "
            "Run detect and flow with the same --preset and --window."
        )
    return part({**line["settings"], **flows.settings, "tubes": own}, *STEPS)


def _flow_header(line: Json, flows: Store) -> Json:
    """Check that the flow is of the line's footage, and give its account of that."""
    attrs = read_attributes(flows.path / line["clip"])
    if attrs is None or "clip" not in attrs:
        raise InputError(flows.path, f"has no clip {line['clip']}. Run flow on detect's inputs")
    if line["footage"] not in (None, attrs["footage"]) or line["size"] != attrs["size"]:
        raise InputError(
            flows.path,
            f"its clip {line['clip']} is of other footage than the tracks. "
            "Run detect and flow on the same files",
        )
    return {key: attrs[key] for key in ("clip", "recording", "source", "footage")}
