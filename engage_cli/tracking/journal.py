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
from typing import NamedTuple

from engage_cli.formats.compare_settings import differences, other_settings
from engage_cli.formats.line_index import line_at, placed_lines
from engage_cli.formats.lines import dumps, first_kind
from engage_cli.formats.output import refuse_foreign, write_text
from engage_cli.formats.schema.header import Header, header_of
from engage_cli.formats.schema.lines import DetectionsLine, TracksLine
from engage_cli.formats.schema.settings import Settings
from engage_cli.runtime.files import locked, publish, writing


class _LinePlace(NamedTuple):
    """Where a line of tracks is. These sort as the finished file does."""

    recording: str
    start: float
    path: Path
    offset: int


class TrackJournal:
    """Collects a job's lines of tracks, and merges them into the folder's file at its end.

    A waiting file holds two lines: a clip's tracks, and then its detections.

    Args:
        path: The folder's tracks.jsonl, which need not exist yet.
        settings: Those that the job's lines of tracks record.
        overwrite: Whether lines with other settings are dropped, and not refused.

    Raises:
        EngageError: `path` holds something else, or tracks with other settings.
    """

    def __init__(self, path: Path, settings: Settings, overwrite: bool) -> None:
        refuse_foreign(path, lambda file: first_kind(file) == "tracks", "engage's tracks")
        self.path = path
        self.settings = settings
        self._overwrite = overwrite
        self._waiting_folder = path.with_name(".unfinished-tracks")
        self._finished = {(header["clip"], header["footage"]) for header, _ in self._lines(path)}
        self._waiting_files: set[Path] = set()
        """Those that this job wrote, or took over from one that was interrupted."""

    def has(self, header: Header) -> bool:
        """Say whether a clip is tracked already. If its tracks are waiting, this job adopts them.

        Args:
            header: The clip's.

        Returns:
            Whether its tracks are in the file, or will be when this job ends.
        """
        if self.can_replay(header):
            self._waiting_files.add(self._waiting_file(header))
            return True
        return (header["clip"], header["footage"]) in self._finished

    def can_replay(self, header: Header) -> bool:
        """Say whether a clip's detections are still waiting.

        Args:
            header: The clip's.

        Returns:
            Whether `detections` can give them.
        """
        return self._waiting_file(header).exists()

    def detections(self, header: Header) -> DetectionsLine:
        """Read a clip's waiting detections.

        Args:
            header: That of a clip of which `can_replay` is true.

        Returns:
            Its line, with the source that `header` names.
        """
        raw_detections = self._waiting_file(header).read_bytes().splitlines()[1]
        line: DetectionsLine = json.loads(raw_detections)
        # The video may have moved since, which must not make the tracker start afresh.
        line["source"] = header["source"]
        return line

    def add(self, tracks: TracksLine, detections: DetectionsLine) -> None:
        """Put a clip's tracks on disk, to wait for the end of the job.

        Args:
            tracks: The clip's line of tracks.
            detections: The line that they were made from.

        Raises:
            EngageError: The folder cannot be written.
        """
        waiting_file = self._waiting_file(tracks)
        with writing(self.path), locked(self.path.parent):
            self._waiting_folder.mkdir(exist_ok=True)
            draft = waiting_file.with_suffix(f".{os.getpid()}")
            draft.write_text(dumps(tracks) + dumps(detections))
            publish(draft, waiting_file)
        self._waiting_files.add(waiting_file)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep other jobs from replacing the file during the block."""
        self._waiting_folder.mkdir(exist_ok=True)
        with locked(self._waiting_folder):
            yield

    def finish(self, is_current: Callable[[Header], bool]) -> None:
        """Merge this job's lines into the file, and drop those of clips that are gone.

        Args:
            is_current: Says of a line's header whether the folder still has that clip.

        Raises:
            EngageError: The file cannot be written.
        """
        with self.holding():
            places: dict[str, _LinePlace] = {}
            for path in (self.path, *sorted(self._waiting_files)):
                for header, offset in self._lines(path):
                    if is_current(header):
                        place = _LinePlace(header["recording"], header["start"], path, offset)
                        places[header["clip"]] = place
            texts = (line_at(place.path, place.offset) for place in sorted(places.values()))
            write_text(texts, self.path)
            for waiting_file in self._waiting_files:
                waiting_file.unlink(missing_ok=True)

    def clear(self) -> None:
        """Delete what killed jobs left. Call it only when no job is unfinished."""
        for waiting_file in self._waiting_folder.glob("*"):
            waiting_file.unlink()
        with suppress(OSError):
            self._waiting_folder.rmdir()

    def _waiting_file(self, header: Header) -> Path:
        key = json.dumps([header["clip"], header["footage"], self.settings], sort_keys=True)
        return self._waiting_folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.jsonl"

    def _lines(self, path: Path) -> Iterator[tuple[Header, int]]:
        """Yield the header and offset of each line of tracks that has this job's settings."""
        with suppress(FileNotFoundError):
            for line, offset in placed_lines(path, "tracks"):
                change = differences(line["settings"], self.settings)
                if not change:
                    yield header_of(line), offset
                elif not self._overwrite:
                    raise other_settings(path, change)
                if path != self.path:  # A waiting file's second line is of detections.
                    return
