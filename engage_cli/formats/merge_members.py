"""Joining one member of the inputs of `merge`: stores of one kind, or files of lines."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from engage_cli.formats import shards
from engage_cli.formats.compare_settings import differences, shared_differences, unlike_settings
from engage_cli.formats.line_index import line_at, placed_lines
from engage_cli.formats.output import write_text
from engage_cli.formats.schema.lines import Line
from engage_cli.formats.store import Store, walk_clips
from engage_cli.formats.store_nodes import folders_above, root_attributes, write_group
from engage_cli.runtime.errors import EngageError


class _ClipPlace(NamedTuple):
    """Where a clip is, and what it was made from."""

    store: Path
    footage: str | None
    basis: str | None


class _LinePlace(NamedTuple):
    """Where a line is. These sort in the order in which one job would have written the lines."""

    recording: str
    start: float
    file: Path
    offset: int


def _clash(first: Path, second: Path, what: str, shared_id: str) -> EngageError:
    return EngageError(
        f"{first} and {second} hold other {what} under the id {shared_id}. Give one of them, or "
        "make them from a folder above all their videos."
    )


class JoinedStores:
    """Stores of one kind. Creating this checks that they belong together.

    Args:
        paths: The stores. Of a clip that several have, the first one's is taken.
        partial: Whether shards may be missing.

    Raises:
        EngageError: They differ in kind or settings, lack a shard, or hold different things under
            one id.
    """

    def __init__(self, paths: list[Path], partial: bool) -> None:
        kind = Store(paths[0]).kind
        # A provisional store knows only some of the settings, so it is not the one to go by.
        stores = sorted((Store(path, kind) for path in paths), key=lambda store: store.provisional)
        self._reference = stores[0]
        for store in stores:
            compare = shared_differences if store.provisional else differences
            if change := compare(store.settings, self._reference.settings):
                raise unlike_settings(store.path, self._reference.path, change)

        self._shards = shards.joined(store.shards for store in stores)
        gaps = shards.missing([self._shards])
        if gaps and not partial:
            raise EngageError(
                f"{shards.describe_missing(gaps, paths)}. "
                "Run and add what is missing, or merge without it by --partial."
            )

        self._places = _place_clips(paths)
        self._folders = _folders_of(self._places)

    @property
    def clips(self) -> list[str]:
        """The id of each clip that any of the stores has."""
        return list(self._places)

    def write(self, path: Path) -> Iterator[str]:
        """Write the joined store.

        Args:
            path: A folder that is empty or does not exist.

        Yields:
            Each clip's id, once it is there.
        """
        root = root_attributes(
            self._reference.kind,
            self._reference.settings,
            provisional=self._reference.provisional,
            shards=self._shards,
            unfinished=[],
        )
        write_group(path, root)
        for folder in self._folders:
            write_group(path / folder, {})
        for clip, place in self._places.items():
            _link_tree(place.store / clip, path / clip)
            yield clip


def _place_clips(stores: list[Path]) -> dict[str, _ClipPlace]:
    by_clip: dict[str, _ClipPlace] = {}
    by_recording: dict[str, _ClipPlace] = {}
    for store in stores:
        for clip, attrs in walk_clips(store):
            place = _ClipPlace(store, attrs["footage"], attrs.get("basis"))
            first = by_recording.setdefault(attrs["recording"], place)
            if first.footage != place.footage:
                raise _clash(first.store, store, "footage", attrs["recording"])
            first = by_clip.setdefault(clip, place)
            if first.footage != place.footage or first.basis != place.basis:
                raise _clash(first.store, store, "tracks" if "basis" in attrs else "footage", clip)
    return by_clip


def _folders_of(places: dict[str, _ClipPlace]) -> list[str]:
    """List the groups that the clips lie in, outermost first, and refuse one that is a clip."""
    clip_within = {folder: clip for clip in places for folder in folders_above(clip)}
    folders = sorted(clip_within)
    for folder in folders:
        if folder in places:
            inner = clip_within[folder]
            raise EngageError(
                f"The clip {folder} of {places[folder].store} is the folder of {inner} in "
                f"{places[inner].store}. Rename one."
            )
    return folders


def _link_tree(folder: Path, target: Path) -> None:
    """Sharing files is safe, since a writer replaces a clip and never changes one in place."""
    target.mkdir()
    for entry in list(os.scandir(folder)):
        if entry.is_dir():
            _link_tree(folder / entry.name, target / entry.name)
            continue
        try:
            os.link(os.path.realpath(entry) if entry.is_symlink() else entry, target / entry.name)
        except OSError:  # Another file system, or one without links.
            shutil.copyfile(entry, target / entry.name)


class JoinedLines:
    """Files of lines of one kind. Creating this checks that they belong together.

    Args:
        paths: The files. Of a clip that several have, the first one's line is taken.
        kind: The kind of line that they must hold.

    Raises:
        EngageError: They are malformed, differ in settings, or differ on one clip.
    """

    def __init__(self, paths: Iterable[Path], kind: str) -> None:
        self._places: dict[str, _LinePlace] = {}
        reference_file = None
        for path in paths:
            for line, offset in placed_lines(path, kind):
                if reference_file is None:
                    reference_file = path
                    reference_settings = line["settings"]
                if change := differences(line["settings"], reference_settings):
                    raise unlike_settings(path, reference_file, change)
                earlier = self._places.get(line["clip"])
                if earlier is None:
                    place = _LinePlace(line["recording"], line["start"], path, offset)
                    self._places[line["clip"]] = place
                elif not _repeats(line, earlier):
                    raise _clash(earlier.file, path, kind, line["clip"])

    def write(self, path: Path) -> None:
        """Write a line for each clip, sorted by recording and time.

        Args:
            path: The file to write.
        """
        places = sorted(self._places.values())
        write_text((line_at(place.file, place.offset) for place in places), path)


def _repeats(line: Line, earlier: _LinePlace) -> bool:
    """Each shard may have read its own copy of the video, so the source may differ."""
    fields = json.loads(line_at(earlier.file, earlier.offset))
    return all(line.get(key) == value for key, value in fields.items() if key != "source")
