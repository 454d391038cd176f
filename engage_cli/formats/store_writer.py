"""Writing zarr stores, so that a clip is there whole or not at all.

A clip is built in a scratch folder beside the store and renamed in. The root's `unfinished`
attribute lists the inputs whose job has begun and not ended, and `shards` the shards that ended.
"""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from engage_cli.formats.store import MAIN, METADATA, Entry, read_attributes, walk_clips
from engage_cli.formats.store_nodes import root_attributes, save_array, write_group
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, InputError
from engage_cli.runtime.shard import Shard


def refuse_other_recording(held: Json, header: Json, where: Path) -> None:
    """Tell a changed input, which is redone, from another one that has the same id."""
    if held["source"] != header["source"] and held["footage"] != header["footage"]:
        raise InputError(
            header["source"],
            f"has the id {header['recording']!r}, which in {where} belongs to {held['source']}. "
            "Give a folder above both, or replace it with --overwrite",
        )


def has_moved(held: Json, header: Json) -> bool:
    """Say whether `held` is the header's recording under a name that it no longer has."""
    renamed = held["footage"] == header["footage"] and held["recording"] != header["recording"]
    return renamed and not Path(held["source"]).exists()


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
        settings: Json,
        inputs: Sequence[files.StrPath] = ("-",),
        shard: Shard | None = None,
        overwrite: bool = False,
        current: Collection[str] = (),
        provisional: bool = False,
    ) -> None:
        files.refuse_input_as_output(path, inputs)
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
            with files.locked(self._root.parent):
                self._begin()
                for clip, attrs in walk_clips(self._root):
                    self._remember(clip, attrs)
            self._stack = stack.pop_all()
        return self

    def _begin(self) -> None:
        jobs = [{"input": given, "shard": self._shard} for given in self._inputs]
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
        new.replace(self._root)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack, files.writing(self.path), files.locked(self._root.parent):
            if kind is None:
                root = read_attributes(self._root) or {}
                jobs = [job for job in root.get("unfinished", []) if not self._completes(job)]
                self._update(root, unfinished=jobs, shards=self._with_own(root.get("shards", {})))
            else:
                files.backdate(self._root)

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
        (new / METADATA).replace(self._root / METADATA)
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

    def has(self, header: Json, basis: str | None = None) -> bool:
        """Say whether the clip is done, from this footage and, if given, this `basis`."""
        held = self._held.get(header["recording"], {}).get(header["clip"])
        same = held is not None and held["footage"] == header["footage"]
        return same and held is not None and basis in (None, held["basis"])

    def claim(self, header: Json) -> None:
        """Remove the clips of an earlier version of the header's recording, or of its old name.

        A video that is moved to another class's folder would otherwise be in both.
        """
        for recording in {header["recording"], *self._named[header["footage"]]}:
            held = self._held.get(recording, {})
            for clip, own in list(held.items()):
                changed = recording == header["recording"] and own["footage"] != header["footage"]
                if changed and not self.overwrite:
                    refuse_other_recording(own, header, self.path)
                if changed or (recording not in self._current and has_moved(own, header)):
                    with files.writing(self.path), files.locked(self._root.parent):
                        if (self._root / clip).exists():
                            self._discard(self._root / clip)
                        files.backdate(self._root)
                    del held[clip]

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

    def attributes(self, attrs: Json) -> Json:
        return {"format": format_name(self.kind), **attrs, "settings": self.settings}

    @contextmanager
    def staging(self, header: Json) -> Iterator[Path]:
        """Give a path at which to build the clip, and commit it if nothing is raised."""
        clip = header["clip"]
        if fault := id_fault(clip):
            raise InputError(header["source"], f"the clip id {clip!r} {fault}")
        new = self._temporary()
        with files.writing(self.path):
            try:
                yield new
                with files.locked(self._root.parent):
                    self._commit(new, header)
            finally:
                shutil.rmtree(new, ignore_errors=True)
        self._remember(clip, header)

    def _commit(self, new: Path, header: Json) -> None:
        target = self._root / header["clip"]
        for parent in reversed(Path(header["clip"]).parents[:-1]):
            attrs = read_attributes(self._root / parent)
            if attrs is None:
                group = self._temporary()
                write_group(group, {})
                group.replace(self._root / parent)
            elif "clip" in attrs:
                raise self._clash(header, f"lies inside the clip of {attrs['source']}")
        held = read_attributes(target)
        if held is not None and "clip" not in held and any(walk_clips(target)):
            raise self._clash(header, "is the folder of other clips")
        if held is not None:
            if "clip" in held and not self.overwrite:
                refuse_other_recording(held, header, self.path)
            self._discard(target)
        new.replace(target)
        files.backdate(self._root)

    def _clash(self, header: Json, cause: str) -> InputError:
        return InputError(
            header["source"], f"its id {header['clip']!r} {cause} in {self.path}. Rename one"
        )
