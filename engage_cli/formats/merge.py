"""Joining stores, or folders of features. No array is decoded, and no input is changed."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from engage_cli.formats import histograms, run_record, shards
from engage_cli.formats.common import (
    Json,
    differences,
    kind_of,
    shared_differences,
    unlike_settings,
)
from engage_cli.formats.extensions import FOLDER, STORE, check_extension
from engage_cli.formats.features import TRACKS
from engage_cli.formats.line_index import line_at, placed_lines
from engage_cli.formats.lines import first_kind, write_text
from engage_cli.formats.store import Store, is_store, read_attributes, walk_clips
from engage_cli.formats.store_nodes import root_attributes, write_group
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, UsageError, count, some
from engage_cli.runtime.reporter import Reporter

_STREAMS = {TRACKS: "tracks", histograms.FILE: "histogram"}


def merge(
    inputs: Sequence[files.StrPath],
    output: files.StrPath,
    overwrite: bool = False,
    partial: bool = False,
    reporter: Reporter | None = None,
) -> None:
    """Write `output`, which appears only once it is whole. `partial` allows missing shards."""
    target, reporter = Path(output), reporter or Reporter()
    paths = list({Path(given).resolve(): Path(given) for given in inputs}.values())
    parts = _parts(paths, reporter)
    _check_output(target, paths, overwrite)
    check_extension(target, STORE if is_store(paths[0]) else FOLDER)
    stores = {name: _Stores(own, partial) for name, own in parts.items() if name not in _STREAMS}
    streams = {
        name: _places(own, _STREAMS[name]) for name, own in parts.items() if name in _STREAMS
    }
    record = run_record.joined([path for path in paths if not is_store(path)])
    real, total = target.resolve(), sum(len(own.clips) for own in stores.values())
    with files.writing(target), files.scratch(real) as scratch:
        new = scratch / "new"
        new.mkdir()
        with reporter.progress("merge", total) as advance:
            for name, own in stores.items():
                for clip in own.write(new / name):
                    advance(1, clip)
        for name, places in streams.items():
            write_text((line_at(*place) for place in places), new / name)
        if record:
            run_record.write_record(new, record)
        os.sync()  # Once for all: syncing each link takes ten times as long as making it.
        with files.locked(real.parent):
            _check_output(target, paths, overwrite)
            if real.exists():
                real.replace(scratch / "old")
            new.replace(real)
            files.sync(real.parent)
    clips = {clip for own in stores.values() for clip in own.clips}
    reporter.note(f"merge: {count(len(clips), 'clip')} from {count(len(paths), 'input')}")


def _is_ours(path: Path) -> bool:
    if path.name in _STREAMS and path.is_file():
        return not path.stat().st_size or first_kind(path) == _STREAMS[path.name]
    root = read_attributes(path) or {}
    return kind_of(root) is not None and "clip" not in root


def _shown(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _parts(paths: list[Path], reporter: Reporter) -> dict[str, list[Path]]:
    """Give what goes into each member of the output. A store's only member is itself, ""."""
    members: dict[Path, set[str]] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: no such store or folder.")
        if not path.is_dir():
            raise UsageError(f"{path} is no store or folder of features. Join lines with cat.")
        if is_store(path) != is_store(paths[0]):
            raise UsageError(f"Only one of {paths[0]} and {path} is a store. Give one kind.")
        members[path] = {""} if is_store(path) else {p.name for p in _shown(path) if _is_ours(p)}
        stores = members[path] - set(_STREAMS)
        if not stores:
            raise UsageError(f"{path} holds no store. Give the outputs of the shards themselves.")
        for name in sorted(stores):
            Store(path / name)  # An unfinished one is the cause of whatever else is lacking.
        if not is_store(path) and (
            rest := {p.name for p in _shown(path)} - members[path] - {run_record.FILE}
        ):
            reporter.warn(f"{path} also holds {some(sorted(rest))}, which merge leaves out.")
    names = sorted(set().union(*members.values()))
    for path, own in members.items():
        if lacking := [name for name in names if name not in own]:
            raise EngageError(
                f"{path} lacks {some(lacking)}, which other inputs have. "
                "Finish it with the command that made those."
            )
    return {name: [path / name for path in paths] for name in names}


def _check_output(output: Path, inputs: list[Path], overwrite: bool) -> None:
    files.refuse_input_as_output(output, inputs)
    real = output.resolve()
    for path in inputs:
        if real.is_relative_to(path.resolve()) or path.resolve().is_relative_to(real):
            raise UsageError(f"{output} and the input {path} overlap. Choose another output.")
    if not real.exists() or (real.is_dir() and not any(real.iterdir())):
        return
    if is_store(inputs[0]):
        kind = Store(inputs[0]).kind
        what, ours = f"a {kind} store", _is_ours(real) and kind_of(read_attributes(real)) == kind
    else:
        what = "a folder of features and nothing else"
        ours = real.is_dir() and all(
            _is_ours(path) or run_record.is_record(path) for path in real.iterdir()
        )
    if not ours:
        raise EngageError(f"{output} exists and is not {what}. Choose another output.")
    if not overwrite:
        raise EngageError(
            f"{output} exists. Choose another output, or replace it with --overwrite."
        )


def _clash(first: Path, second: Path, what: str, id: str) -> EngageError:
    return EngageError(
        f"{first} and {second} hold other {what} under the id {id}. Give one of them, or make "
        "them from a folder above all their videos."
    )


class _Stores:
    """Stores of one kind. Creating this checks that they belong together."""

    def __init__(self, paths: list[Path], partial: bool) -> None:
        kind = Store(paths[0]).kind
        self.stores = sorted((Store(path, kind) for path in paths), key=lambda s: s.provisional)
        first = self.stores[0]
        for store in self.stores:
            compare = shared_differences if store.provisional else differences
            if change := compare(store.settings, first.settings):
                raise unlike_settings(store.path, first.path, change)
        self.shards = shards.joined(store.shards for store in self.stores)
        if not partial and (gaps := shards.missing([self.shards])):
            raise EngageError(
                f"{count(len(gaps), 'shard')} of {some(paths, 3)} not found: {some(gaps, 12)}. "
                "Run and add what is missing, or merge without it by --partial."
            )
        self.clips: dict[str, tuple[Path, str]] = {}
        """Where each is, and what it was made from."""
        recordings: dict[str, tuple[Path, str]] = {}
        for path in paths:
            for clip, attrs in walk_clips(path):
                holder, footage = recordings.setdefault(
                    attrs["recording"], (path, attrs["footage"])
                )
                if footage != attrs["footage"]:
                    raise _clash(holder, path, "footage", attrs["recording"])
                own = json.dumps([attrs["footage"], attrs.get("basis")])
                holder, held = self.clips.setdefault(clip, (path, own))
                if held != own:
                    raise _clash(holder, path, "tracks" if "basis" in attrs else "footage", clip)
        self.groups = {str(up): clip for clip in self.clips for up in Path(clip).parents[:-1]}
        if both := min(self.groups.keys() & self.clips.keys(), default=None):
            inner = self.groups[both]
            raise EngageError(
                f"The clip {both} of {self.clips[both][0]} is the folder of {inner} in "
                f"{self.clips[inner][0]}. Rename one."
            )

    def write(self, path: Path) -> Iterator[str]:
        """Yield each clip once it is there."""
        first = self.stores[0]
        root = root_attributes(
            first.kind, first.settings, provisional=first.provisional, shards=self.shards
        )
        write_group(path, root)
        for group in sorted(self.groups):
            write_group(path / group, {})
        for clip, (holder, _) in self.clips.items():
            _link(holder / clip, path / clip)
            yield clip


def _link(folder: Path, target: Path) -> None:
    """Sharing files is safe, since a writer replaces a clip and never changes one in place."""
    target.mkdir()
    for entry in list(os.scandir(folder)):
        if entry.is_dir():
            _link(folder / entry.name, target / entry.name)
            continue
        try:
            os.link(os.path.realpath(entry) if entry.is_symlink() else entry, target / entry.name)
        except OSError:  # Another file system, or one without links.
            shutil.copyfile(entry, target / entry.name)


def _places(paths: Iterable[Path], kind: str) -> list[tuple[Path, int]]:
    """Say where each clip's line is, in the order that one job would have written them."""
    places: dict[str, tuple[tuple[str, float], Path, int]] = {}
    first: tuple[Path, Json] | None = None
    for path in paths:
        for line, offset in placed_lines(path, kind):
            first = first or (path, line["settings"])
            if change := differences(line["settings"], first[1]):
                raise unlike_settings(path, first[0], change)
            place = (line["recording"], line["start"]), path, offset
            if (held := places.setdefault(line["clip"], place)) is not place:
                other = json.loads(line_at(*held[1:]))
                if any(line.get(key) != value for key, value in other.items() if key != "source"):
                    raise _clash(held[1], path, kind, line["clip"])
    return [place[1:] for place in sorted(places.values())]
