"""The windows that can be labelled, and the footage of each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from engage_cli.formats.common import Json, original_of
from engage_cli.formats.features import Features, is_features
from engage_cli.formats.lines import read_lines
from engage_cli.labels.assign import track_headers
from engage_cli.runner.runner import Runner, Task, ready
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import EngageError, InputError, UsageError, some
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions
from engage_cli.steps.step import Item
from engage_cli.tracking.boxes import boxes_at
from engage_cli.video.clips import PAPER_RATE, Clip, cut, paper_moments
from engage_cli.video.container import blaming
from engage_cli.video.find import Source, find_sources, recorded_source
from engage_cli.video.preview import make_preview
from engage_cli.video.recording import Recording, open_recording

_SLOW_SECONDS = 120.0


class Windows:
    """Those of the features, if any are given, and otherwise those of the videos.

    Videos beside features are played in the place of the files that the features name.
    """

    def __init__(
        self, inputs: Sequence[StrPath], tracks: bool, window: int | None, options: RunOptions
    ) -> None:
        self.reporter = options.reporter
        stored = [Path(given) for given in inputs if is_features(Path(given))]
        videos = [given for given in inputs if Path(given) not in stored]
        self.features = Features(stored, self.reporter) if stored else None
        self._opened: dict[Path, Recording] = {}
        self._given: dict[str, Source] = {}
        if tracks and not (self.features and "tubes" in self.features.kinds):
            raise UsageError(
                f"--tracks needs the students' tracks, which {some(inputs)} does not hold. "
                "Give the folder that `engage extract` writes."
            )
        if self.features:
            if window not in (None, held := self.features.settings["window"]):
                raise UsageError(f"{stored[0]} has windows of {held} s. Leave --window out.")
            self._given = {source.id: source for source in find_sources(videos, self.reporter)}
            self.clips = self.features.headers
            self._require_footage(stored)
        else:
            self.clips = self._cut(Runner("label", videos, options), window)
        self._lines = self._read_tracks(self.features) if tracks and self.features else {}
        self.headers = track_headers(self.clips) if tracks else self.clips
        """By the key that the labels have: a clip's id, or that and a track's."""
        if not self.headers:
            raise EngageError(f"{some(inputs)} has no {'track' if tracks else 'window'} to label.")

    def _cut(self, runner: Runner, window: int | None) -> dict[str, Json]:
        length, headers = runner.settings({"window": window})["window"], {}

        def plan(recording: Recording) -> list[Task]:
            clips = map(Item, cut(recording, "default", length))
            return [ready(*clips, Item(None, recording.found.bytes))]

        with self.reporter.progress("label", sum(s.bytes for s in runner.sources)) as advance:
            for item in runner.work(plan, depth=10**6):
                if isinstance(clip := item.value, Clip):
                    headers[clip.id] = clip.header
                    self._given[clip.recording.id] = clip.recording.found
                    self._opened[clip.recording.path] = clip.recording
                elif item.value is not None:
                    self.reporter.problem(item.value)
                advance(item.share, "opening")
        return dict(sorted(headers.items()))

    def _require_footage(self, stored: list[Path]) -> None:
        """A missing file would change the sample from one rater to the next."""
        needed = {h["source"] for h in self.clips.values() if h["recording"] not in self._given}
        if gone := sorted(source for source in needed if not Path(source).is_file()):
            raise EngageError(
                f"The video of {some(stored)} is no longer at {some(gone, 3)}. "
                "Give its present folder after the features."
            )

    @staticmethod
    def _read_tracks(features: Features) -> dict[str, Json]:
        stores = [store.path for store in features.stores if store.kind == "tubes"]
        paths = sorted({store.parent / "tracks.jsonl" for store in stores})
        lines = {line["clip"]: line for line in read_lines(paths, "tracks")}
        for clip, header in features.headers.items():
            ids = {track["id"] for track in lines.get(clip, {}).get("tracks", [])}
            if not ids >= set(header["students"]):
                raise EngageError(
                    f"{some(paths)} lacks tracks of {clip} that {some(stores)} has. "
                    "Extract both again."
                )
        return lines

    def _open(self, source: Source, header: Json) -> Recording:
        if source.path not in self._opened:
            with blaming(source.path):
                self._opened[source.path] = open_recording(source)
        if original_of(self._opened[source.path].footage) != original_of(header["footage"]):
            raise InputError(source.path, f"is not the footage of {header['clip']}, left out")
        return self._opened[source.path]

    def preview(self, key: str) -> tuple[bytes, bool]:
        """Give a window as an MP4, and whether it has sound."""
        header = self.headers[key]
        original = recorded_source(header)
        given = self._given.get(original.id, original)
        seen = self._open(replace(given, fps=original.fps), header)
        if seen.found.origin and seen.footage != header["footage"] and _is_paper(seen.found.origin):
            seen = self._open(original, header)  # The copy's bars would move the boxes.
        if (
            seen.timeline.stamps is None
            and not seen.found.store
            and header["start"] > _SLOW_SECONDS
        ):
            self.reporter.note(
                f"label: {seen.path} can only be read from its start, so {key} takes a while. "
                "A copy from `engage normalize` is quicker."
            )
        heard: Recording | None = seen
        if seen.found.origin:  # normalize keeps no sound, but it knows its original.
            try:
                heard = self._open(original, header)
            except InputError:
                heard = None
        line = self._lines.get(header["clip"])
        boxes = partial(_boxes, line, header["track"]) if line else None
        return make_preview(seen, header, heard, boxes)


def _is_paper(record: Json) -> bool:
    return bool(record["settings"]["preset"] == "paper")


def _boxes(line: Json, id: int, moments: Floats) -> Floats:
    track = next(track for track in line["tracks"] if track["id"] == id)
    shown = np.ones(len(moments), bool)
    if _is_paper(line):  # Its tracks are timed from the start of the centre that it keeps.
        kept = paper_moments(line["seconds"])
        shown = (kept[0] <= moments) & (moments < kept.max() + 1 / PAPER_RATE)
        moments = moments - kept[0]
    boxes, present = boxes_at(track, line.get("times", []), moments)
    return np.where((present & shown)[:, None], boxes / np.tile(line["size"], 2), np.nan)
