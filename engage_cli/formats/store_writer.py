"""Writing zarr stores, so that a clip is there whole or not at all.

A clip is built in a scratch folder beside the store and renamed in. The root's `unfinished`
attribute lists the inputs whose job has begun and not ended, and `shards` the shards that ended.
A job whose lines stopped short stays listed, with the recordings that it is `lacking`.
"""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from engage_cli.formats import shards
from engage_cli.formats.common import (
    Json,
    check_format,
    differences,
    format_name,
    id_fault,
    other_settings,
    shared_differences,
)
from engage_cli.formats.extensions import STORE, check_extension
from engage_cli.formats.footage import has_moved, refuse_other_recording, same_original
from engage_cli.formats.results import retire_results
from engage_cli.formats.schema.header import Header
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.store import (
    MAIN,
    METADATA,
    Entry,
    lacks_tracks,
    read_attributes,
    walk_clips,
)
from engage_cli.formats.store_nodes import root_attributes, save_array, set_source, write_group
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, InputError
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.shard import Shard

_MEASURED = ("tubes", "scene", "pose", "face")
"""The kinds of store on which the timeline in their folder rests."""


@dataclass(frozen=True)
class Coverage:
    """How far the lines that a job was given cover their recordings."""

    whole: Set[str] = frozenset()
    lacking: Set[str] = frozenset()
    partial: bool = False
    """The user means a part, so the store is finished all the same."""


class StoreWriter:
    """Adds clips to a store inside a `with` block, which marks it finished if nothing is raised.

    `inputs` and `shard` name the job, and `current` the recordings that its inputs hold.
    `provisional` is for a job with no clips, which knows only some of the settings.
    Creating a writer only checks; entering it writes.
    """

    def __init__(
        self,
        path: Path,
        kind: str,
        settings: Settings,
        inputs: Sequence[files.StrPath] = ("-",),
        shard: Shard | None = None,
        overwrite: bool = False,
        current: Collection[str] = (),
        provisional: bool = False,
        reporter: Reporter | None = None,
    ) -> None:
        files.refuse_input_as_output(path, inputs)
        check_extension(path, STORE)
        self.path = path
        self.kind = kind
        self.settings = settings
        self.overwrite = overwrite
        self._current = current
        self._provisional = provisional
        self._root = path.resolve()
        self._shard = str(shard) if shard else None
        self._inputs = [str(p) if str(p) == "-" else str(files.absolute(p)) for p in inputs]
        self._held: dict[str, dict[str, Json]] = defaultdict(dict)
        self._named: dict[str, set[str]] = defaultdict(set)
        self.claimed: dict[str, Header] = {}
        """The header of each recording that this job has read."""
        self.replaced: set[str] = set()
        """The ids that no longer name the footage that was stored under them."""
        self._reporter = reporter or Reporter()
        self._retired = kind not in _MEASURED or path.name != f"{kind}.zarr"
        self._coverage = Coverage()
        self._stack = ExitStack()
        self._existing()

    def _existing(self) -> Json | None:
        """Return the root's attributes if the store can be continued, or refuse it."""
        if not self._root.exists() or (self._root.is_dir() and not any(self._root.iterdir())):
            return None
        root = read_attributes(self._root) or {}
        if not str(root.get("format")).startswith(f"engage.{self.kind}/") or "clip" in root:
            raise EngageError(
                f"{self.path} exists and is not a {self.kind} store. Choose another output."
            )
        check_format(root, self.path)
        loose = self._provisional or root.get("provisional")
        change = (shared_differences if loose else differences)(root["settings"], self.settings)
        if change and not self.overwrite:
            raise other_settings(self.path, change)
        return None if change else root

    def __enter__(self) -> Self:
        with files.writing(self.path), ExitStack() as stack:
            self._scratch = stack.enter_context(files.scratch(self._root))
            if self._existing() is None:
                self._before_change()
            with files.locked(self._root.parent):
                self._begin()
                for clip, attrs in walk_clips(self._root):
                    self._remember(clip, attrs)
            self._stack = stack.pop_all()
        return self

    def _begin(self) -> None:
        jobs = self._jobs()
        if root := self._existing():
            files.backdate(self._root)
            known = root.get("unfinished", [])
            if not self._provisional:
                root.update(settings=self.settings, provisional=False)
            self._update(root, unfinished=known + [job for job in jobs if job not in known])
            return
        if (self._root / METADATA).exists():
            if files.live_writers(self._root) > 1:
                raise EngageError(f"{self.path} is being written with other settings. Wait for it.")
            self._discard(self._root)
        new = self._temporary()
        state = {"provisional": self._provisional, "unfinished": jobs}
        write_group(new, root_attributes(self.kind, self.settings, **state))
        files.backdate(new)
        files.publish(new, self._root)

    def _before_change(self) -> None:
        """Called without the folder's lock, which writing a file there takes."""
        if not self._retired:
            retire_results(self.path.parent, self._reporter)
            self._retired = True

    def account(self, coverage: Coverage) -> None:
        """Say what the job's lines covered. If they fell short, leaving the block raises."""
        self._coverage = coverage

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        lacking = [] if self._coverage.partial else sorted(self._coverage.lacking)
        with self._stack, files.writing(self.path), files.locked(self._root.parent):
            if kind is not None and not lacking:
                files.backdate(self._root)
                return
            root = read_attributes(self._root) or {}
            jobs = [left for job in root.get("unfinished", []) if (left := self._left_of(job))]
            done = root.get("shards", {})
            if lacking:
                short = [{**job, "lacking": lacking} for job in self._jobs()]
                jobs += [job for job in short if job not in jobs]
            self._update(root, unfinished=jobs, shards=done if lacking else self._with_own(done))
        if lacking and kind is None:
            raise lacks_tracks(self.path, lacking)

    def _jobs(self) -> list[Json]:
        return [{"input": given, "shard": self._shard} for given in self._inputs]

    def _left_of(self, job: Json) -> Json | None:
        """Give what remains of an unfinished job now that this one has ended."""
        if "lacking" not in job:
            return None if self._completes(job) else job
        if self._coverage.partial and self._shard in (None, job["shard"]):
            return None
        # Every pipe is the input "-", so one that ends must not vouch for half of another's lesson.
        lacking = [
            name
            for name in job["lacking"]
            if name not in self._coverage.whole | self._coverage.lacking
            and (self._held.get(name) or not self._completes(job))
        ]
        return {**job, "lacking": lacking} if lacking else None

    def _completes(self, job: Json) -> bool:
        given = Path(job["input"])
        gone = job["input"] != "-" and not given.exists()
        covered = any(given.is_relative_to(mine) for mine in self._inputs)
        return gone or (covered and self._shard in (None, job["shard"]))

    def _with_own(self, done: shards.Shards) -> shards.Shards:
        key = shards.job_key(self._inputs)
        if self._shard:
            return shards.joined([done, {key: [self._shard]}])
        # A job without a shard has done the work of every shard of its inputs.
        return {other: own for other, own in done.items() if other != key}

    def _update(self, root: Json, **changes: object) -> None:
        state = {key: root.get(key) for key in ("provisional", "shards")} | changes
        new = self._temporary()
        write_group(new, root_attributes(self.kind, root.get("settings", self.settings), **state))
        files.publish(new / METADATA, self._root / METADATA)
        (files.backdate if state["unfinished"] else files.touch)(self._root)

    def _temporary(self) -> Path:
        return self._scratch / uuid.uuid4().hex

    def _discard(self, node: Path) -> None:
        # Renamed first, so that a kill cannot leave half of it in view.
        shutil.rmtree(node.replace(self._temporary()))

    def _remember(self, clip: str, attrs: Json) -> None:
        kept = {
            key: attrs.get(key) for key in ("recording", "source", "footage", "seconds", "basis")
        }
        self._named[attrs["footage"]].add(attrs["recording"])
        self._held[attrs["recording"]][clip] = kept

    def seconds(self) -> dict[str, float]:
        """Say how much of each recording is stored."""
        return {name: sum(c["seconds"] for c in own.values()) for name, own in self._held.items()}

    def has(self, header: Header, basis: str | None = None) -> bool:
        """Say whether the clip is done, from this footage and, if given, this `basis`."""
        held = self._held.get(header["recording"], {}).get(header["clip"])
        same = held is not None and held["footage"] == header["footage"]
        return same and held is not None and basis in (None, held["basis"])

    def check(self, header: Header) -> None:
        """Refuse a recording whose id is that of other stored footage, unless overwriting."""
        for held in () if self.overwrite else self._held.get(header["recording"], {}).values():
            refuse_other_recording(held, header, self.path)

    def claim(self, header: Header) -> None:
        """Make the store's account of a recording the header's: its footage, name and path.

        A video that is moved to another class's folder would otherwise be in both.
        """
        self.check(header)
        name = header["recording"]
        for clip, held in list(self._held.get(name, {}).items()):
            if not same_original(held["footage"], header["footage"]):
                self.replaced.add(name)
            if held["footage"] != header["footage"]:
                self._drop(name, clip)
            elif held["source"] != header["source"]:
                with files.writing(self.path), files.locked(self._root.parent):
                    set_source(self._root / clip, header["source"], self._temporary())
                held["source"] = header["source"]
        for old_name in self._named[header["footage"]] - {name}:
            for clip, held in list(self._held[old_name].items()):
                if old_name not in self._current and has_moved(held, header):
                    self.replaced.add(old_name)
                    self._drop(old_name, clip)
        self.claimed[name] = header

    def _drop(self, recording: str, clip: str) -> None:
        with files.writing(self.path):
            self._before_change()
            with files.locked(self._root.parent):
                if (self._root / clip).exists():
                    self._discard(self._root / clip)
                files.backdate(self._root)
        del self._held[recording][clip]

    def orphans(self) -> list[str]:
        """Name the stored recordings that were among this job's inputs and have been deleted."""
        sources = {
            name: Path(own["source"]) for name, held in self._held.items() for own in held.values()
        }
        return [
            name
            for name, source in sources.items()
            if any(map(source.is_relative_to, self._inputs)) and not source.exists()
        ]

    def write(self, entry: Entry) -> None:
        with self.staging(entry.attrs) as path:
            if entry.extra:
                write_group(path, self.attributes(entry.attrs))
                for name, data in {MAIN: entry.data, **entry.extra}.items():
                    save_array(path / name, data)
            else:
                save_array(path, entry.data, self.attributes(entry.attrs))

    def attributes(self, attrs: Mapping[str, object]) -> Json:
        return {"format": format_name(self.kind), **attrs, "settings": self.settings}

    @contextmanager
    def staging(self, header: Header) -> Iterator[Path]:
        """Give a path at which to build the clip, and commit it if nothing is raised."""
        clip = header["clip"]
        if fault := id_fault(clip):
            raise InputError(header["source"], f"the clip id {clip!r} {fault}")
        new = self._temporary()
        with files.writing(self.path):
            try:
                yield new
                self._before_change()
                with files.locked(self._root.parent):
                    self._commit(new, header)
            finally:
                shutil.rmtree(new, ignore_errors=True)
        self._remember(clip, header)

    def _commit(self, new: Path, header: Header) -> None:
        target = self._root / header["clip"]
        for parent in reversed(Path(header["clip"]).parents[:-1]):
            attrs = read_attributes(self._root / parent)
            if attrs is None:
                group = self._temporary()
                write_group(group, {})
                files.publish(group, self._root / parent)
            elif "clip" in attrs:
                raise self._clash(header, f"lies inside the clip of {attrs['source']}")
        held = read_attributes(target)
        if held is not None and "clip" not in held and any(walk_clips(target)):
            raise self._clash(header, "is the folder of other clips")
        if held is not None:
            if "clip" in held and not self.overwrite:
                refuse_other_recording(held, header, self.path)
            self._discard(target)
        files.publish(new, target)
        files.backdate(self._root)

    def _clash(self, header: Header, cause: str) -> InputError:
        return InputError(
            header["source"], f"its id {header['clip']!r} {cause} in {self.path}. Rename one"
        )
