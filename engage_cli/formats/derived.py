"""Keeping the rest of a folder of features true to the recordings that `extract` has just read."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from engage_cli.formats import histograms, timeline_table
from engage_cli.formats.common import IMPORTED, Json, kind_of
from engage_cli.formats.features import TRACKS
from engage_cli.formats.footage import same_original
from engage_cli.formats.lines import dumps, first_kind, read_lines, write_text
from engage_cli.formats.results import relink_page
from engage_cli.formats.schema.header import Header
from engage_cli.formats.store import is_store, read_attributes, walk_clips
from engage_cli.formats.store_nodes import set_source
from engage_cli.runtime import files

MODEL_FEATURES = "model-features"
"""The folder in which `run` keeps the features of a model that cannot share those of measures."""
_STREAMS = {TRACKS: "tracks", histograms.FILE: "histogram", timeline_table.FILE: "timeline"}


class Derived:
    """`current` has the header of each recording that was read, and `replaced` names those whose
    old footage was dropped. With `overwrite`, any other footage under a current id goes too.
    """

    def __init__(
        self, current: Mapping[str, Header], replaced: Collection[str], overwrite: bool
    ) -> None:
        self._current = current
        self._replaced = replaced
        self._overwrite = overwrite

    def follow(self, folder: Path, written: Collection[Path] = ()) -> None:
        """Drop what is of old footage and update paths, but for the stores just `written`."""
        for store in sorted(folder.glob("*.zarr")):
            if store not in written and is_store(store) and kind_of(read_attributes(store)):
                self._follow_store(store)
        for name, kind in _STREAMS.items():
            if (folder / name).is_file() and first_kind(folder / name) == kind:
                self._follow_lines(folder / name)
        if (folder / MODEL_FEATURES).is_dir():
            self.follow(folder / MODEL_FEATURES)

    def _is_outdated(self, record: Json) -> bool:
        header = self._current.get(record["recording"])
        if not record["footage"] or record["footage"].startswith(IMPORTED) or header is None:
            return record["recording"] in self._replaced
        return self._overwrite and not same_original(record["footage"], header["footage"])

    def _source(self, record: Json) -> str:
        header = self._current.get(record["recording"])
        same = header and same_original(record["footage"] or "", header["footage"])
        return str((header if header and same else record)["source"])

    def _follow_store(self, store: Path) -> None:
        changes = {
            clip: None if self._is_outdated(attrs) else self._source(attrs)
            for clip, attrs in walk_clips(store)
            if self._is_outdated(attrs) or self._source(attrs) != attrs["source"]
        }
        if not changes:
            return
        real = store.resolve()
        with files.writing(store), files.scratch(real) as scratch, files.locked(real.parent):
            for clip, source in changes.items():
                if source is None:
                    shutil.rmtree((real / clip).replace(scratch / "old"))
                else:
                    set_source(real / clip, source, scratch / "new")
        if (read_attributes(real) or {}).get("unfinished"):
            files.backdate(real)

    def _follow_lines(self, path: Path) -> None:
        moves, outdated = {}, False
        for line in read_lines([path]):
            outdated = outdated or self._is_outdated(line)
            if self._source(line) != line["source"]:
                moves[line["source"]] = self._source(line)
        if not moves and not outdated:
            return

        def followed() -> Iterator[str]:
            for line in read_lines([path]):
                if not self._is_outdated(line):
                    yield dumps({**line, "source": self._source(line)})

        if path.name == timeline_table.FILE:
            relink_page(path.parent, moves)
        write_text(followed(), path)
