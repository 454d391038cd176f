"""The tracks.jsonl of a features folder, which is only ever replaced whole.

Until a job ends, each clip's tracks wait in a hidden folder beside their detections. Replaying
those restores the tracker after an interruption, so ids carry on as in an undisturbed run. They
hold appearance vectors, and are deleted when the job ends.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engage_cli.formats.common import Json, differences, other_settings
from engage_cli.formats.line_index import line_at, placed_lines
from engage_cli.formats.lines import dumps, first_kind, refuse_foreign, write_text
from engage_cli.formats.schema.header import header_of
from engage_cli.runtime.files import locked, publish, writing


class TrackJournal:
    def __init__(self, path: Path, settings: Json, overwrite: bool) -> None:
        refuse_foreign(path, lambda file: first_kind(file) == "tracks", "engage's tracks")
        self.path = path
        self.settings = settings
        self._overwrite = overwrite
        self._folder = path.with_name(".unfinished-tracks")
        self._listed = {(line["clip"], line["footage"]) for line, _ in self._lines(path)}
        self._mine: set[Path] = set()

    def _entry(self, header: Json) -> Path:
        key = json.dumps([header["clip"], header["footage"], self.settings], sort_keys=True)
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.jsonl"

    def _lines(self, path: Path) -> Iterator[tuple[Json, int]]:
        """Yield the header and offset of each line of tracks that has today's settings."""
        with suppress(FileNotFoundError):
            for line, offset in placed_lines(path, "tracks"):
                if not (change := differences(line["settings"], self.settings)):
                    yield header_of(line), offset
                elif not self._overwrite:
                    raise other_settings(path, change)
                if path != self.path:
                    return

    def has(self, header: Json) -> bool:
        if self.can_replay(header):
            self._mine.add(self._entry(header))
            return True
        return (header["clip"], header["footage"]) in self._listed

    def can_replay(self, header: Json) -> bool:
        return self._entry(header).exists()

    def detections(self, header: Json) -> Json:
        """The video may have moved since, which must not make the tracker start afresh."""
        line = json.loads(self._entry(header).read_bytes().splitlines()[1])
        return {**line, "source": header["source"]}

    def add(self, tracks: Json, detections: Json) -> None:
        entry = self._entry(tracks)
        with writing(self.path), locked(self.path.parent):
            self._folder.mkdir(exist_ok=True)
            new = entry.with_suffix(f".{os.getpid()}")
            new.write_text(dumps(tracks) + dumps(detections))
            publish(new, entry)
        self._mine.add(entry)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep other jobs from replacing the file."""
        self._folder.mkdir(exist_ok=True)
        with locked(self._folder):
            yield

    def finish(self, is_current: Callable[[Json], bool]) -> None:
        """Merge this job's lines into the file, and drop those of clips that are gone."""
        with self.holding():
            places = {
                header["clip"]: ((header["recording"], header["start"]), path, offset)
                for path in (self.path, *sorted(self._mine))
                for header, offset in self._lines(path)
                if is_current(header)
            }
            write_text((line_at(*place[1:]) for place in sorted(places.values())), self.path)
            for entry in self._mine:
                entry.unlink(missing_ok=True)

    def clear(self) -> None:
        """Delete what killed jobs left. Only for when no job is unfinished."""
        for entry in self._folder.glob("*"):
            entry.unlink()
        with suppress(OSError):
            self._folder.rmdir()
