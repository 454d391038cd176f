"""The windows that can be labelled, and the footage of each."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from engage_cli.formats.features import TRACKS, Features, is_features
from engage_cli.formats.footage import original_of
from engage_cli.formats.lines import read_lines
from engage_cli.formats.schema.header import ClipHeader, Header, frame_size, start_attributes
from engage_cli.formats.schema.lines import TracksLine
from engage_cli.labels.assign import track_headers
from engage_cli.runner.decoding import Task, ready
from engage_cli.runner.items import Headway, Item, Portion, Problem, Result
from engage_cli.runner.runner import NEVER_WAIT, Runner
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import EngageError, InputError, UsageError
from engage_cli.runtime.files import Paths, as_paths
from engage_cli.runtime.wording import some
from engage_cli.steps.options import RunOptions
from engage_cli.tracking.boxes import boxes_at
from engage_cli.video.clips import PAPER_RATE, Clip, cut, paper_moments
from engage_cli.video.container import blaming
from engage_cli.video.find import find_sources, recorded_source
from engage_cli.video.preview import make_preview
from engage_cli.video.recording import Recording, open_recording
from engage_cli.video.source import Source

_SLOW_SECONDS = 120.0
"""In a file that cannot seek, a window that starts later than this is worth a note."""


class Windows:
    """The windows of the features, if any are given, and otherwise those of the videos.

    Args:
        inputs: One or more paths. Videos beside features are played in the place of the files that
            the features name.
        tracks: Label each student in a window, and not the whole class.
        window: The length of a window in seconds. None is the features', or the default.
        options: The frame rate of raw streams, and the reporter.

    Attributes:
        features: The features among the inputs, or None.
        clips: Each window's header, by its id.
        headers: By the key that the labels have: a clip's id, or that and a track's.

    Raises:
        UsageError: `tracks` is asked for without tracks, or `window` is not the features'.
        EngageError: The features' video or tracks are gone, or there is nothing to label.
    """

    def __init__(
        self, inputs: Paths, tracks: bool, window: int | None, options: RunOptions
    ) -> None:
        paths = as_paths(inputs)
        stored = [path for path in paths if is_features(path)]
        videos = [path for path in paths if path not in stored]
        self.reporter = options.reporter
        self.features = Features(stored, self.reporter) if stored else None
        self._opened: dict[Path, Recording] = {}
        self._videos_by_id: dict[str, Source] = {}
        self._tracks_by_clip: dict[str, TracksLine] = {}
        if tracks and not (self.features and "tubes" in self.features.kinds):
            raise UsageError(
                f"--tracks needs the students' tracks, which {some(paths)} does not hold. "
                "Give the folder that `engage extract` writes."
            )

        self.clips: Mapping[str, ClipHeader]
        if self.features:
            stored_window = self.features.settings["window"]
            if window not in (None, stored_window):
                raise UsageError(
                    f"{stored[0]} has windows of {stored_window} s. Leave --window out."
                )
            for source in find_sources(videos, self.reporter):
                self._videos_by_id[source.id] = source
            self.clips = self.features.headers
            self._require_footage(stored)
            if tracks:
                self._tracks_by_clip = _read_tracks(self.features)
        else:
            self.clips = self._cut(Runner("label", videos, options), window)

        self.headers: Mapping[str, ClipHeader] = track_headers(self.clips) if tracks else self.clips
        if not self.headers:
            raise EngageError(f"{some(paths)} has no {'track' if tracks else 'window'} to label.")

    def preview(self, key: str) -> tuple[bytes, bool]:
        """Make the video that a rater watches. A track's has its student highlighted.

        Args:
            key: One of `headers`.

        Returns:
            The window as an MP4, and whether that has sound.

        Raises:
            InputError: The video is damaged there, or is not the window's footage.
        """
        header = self.headers[key]
        original = recorded_source(header)
        seen = self._recording_to_show(original, header)
        can_seek = seen.timeline.stamps is not None or seen.source.store
        if not can_seek and header["start"] > _SLOW_SECONDS:
            self.reporter.note(
                f"label: {seen.path} can only be read from its start, so {key} takes a while. "
                "A copy from `engage normalize` is quicker."
            )
        heard = None if seen.is_picture else seen
        if seen.source.origin:  # normalize keeps no sound, but it knows its original.
            try:
                heard = self._open(original, header)
            except InputError:
                heard = None
        line = self._tracks_by_clip.get(header["clip"])
        boxes = partial(_student_boxes, line, header["track"]) if line else None
        return make_preview(seen, header, heard, boxes)

    def _cut(self, runner: Runner, window: int | None) -> dict[str, ClipHeader]:
        """Open the videos, and give the headers of their windows in order of id."""
        seconds = runner.settings({"window": window})["window"]

        def plan(recording: Recording) -> list[Task[Item[Clip]]]:
            items: list[Item[Clip]] = []
            for piece in cut(recording, "default", seconds):
                items.append(Result(piece) if isinstance(piece, Clip) else Problem(piece))
            items.append(Headway(Portion(recording.source.bytes)))
            return [ready(*items)]

        headers: dict[str, ClipHeader] = {}
        total_bytes = sum(source.bytes for source in runner.sources)
        with self.reporter.progress("label", total_bytes) as advance:
            for item in runner.work(plan, depth=NEVER_WAIT):
                if isinstance(item, Result):
                    clip = item.value
                    headers[clip.id] = start_attributes(clip.header)
                    self._videos_by_id[clip.recording.id] = clip.recording.source
                    self._opened[clip.recording.path] = clip.recording
                elif isinstance(item, Problem):
                    self.reporter.problem(item.error)
                advance(item.portion.bytes, "opening")
        return {clip_id: headers[clip_id] for clip_id in sorted(headers)}

    def _require_footage(self, stored: list[Path]) -> None:
        """Refuse a missing file, which would change the sample from one rater to the next."""
        needed = {
            header["source"]
            for header in self.clips.values()
            if header["recording"] not in self._videos_by_id
        }
        if gone := sorted(source for source in needed if not Path(source).is_file()):
            raise EngageError(
                f"The video of {some(stored)} is no longer at {some(gone, most=3)}. "
                "Give its present folder after the features."
            )

    def _recording_to_show(self, original: Source, header: Header) -> Recording:
        """Open the video that was given for a window, or else the one that its header names."""
        source = self._videos_by_id.get(original.id, original)
        recording = self._open(replace(source, fps=original.fps), header)
        origin = recording.source.origin
        is_paper_copy = origin and origin["settings"]["preset"] == "paper"
        if is_paper_copy and recording.footage != header["footage"]:
            return self._open(original, header)  # The copy's bars would move the boxes.
        return recording

    def _open(self, source: Source, header: Header) -> Recording:
        if source.path not in self._opened:
            with blaming(source.path):
                self._opened[source.path] = open_recording(source)
        recording = self._opened[source.path]
        if original_of(recording.footage) != original_of(header["footage"] or ""):
            raise InputError(source.path, f"is not the footage of {header['clip']}, left out")
        return recording


def _read_tracks(features: Features) -> dict[str, TracksLine]:
    """Read, by clip, the tracks that lie beside the tubes stores."""
    stores = [store.path for store in features.stores if store.kind == "tubes"]
    paths = sorted({store.parent / TRACKS for store in stores})
    lines = {line["clip"]: line for line in read_lines(paths, "tracks")}
    for clip, header in features.headers.items():
        tracks = lines[clip]["tracks"] if clip in lines else []
        if not set(header["students"]) <= {track["id"] for track in tracks}:
            raise EngageError(
                f"{some(paths)} lacks tracks of {clip} that {some(stores)} has. Extract both again."
            )
    return lines


def _student_boxes(line: TracksLine, student: int, moments: Floats) -> Floats:
    """Give (moments, 4) in frame sides, with NaN where the student is not in view."""
    track = next(track for track in line["tracks"] if track["id"] == student)
    is_tracked = np.ones(len(moments), bool)
    if line["settings"]["preset"] == "paper":
        # Its tracks are timed from the start of the centre that it keeps.
        kept = paper_moments(line["seconds"])
        is_tracked = (kept[0] <= moments) & (moments < kept.max() + 1 / PAPER_RATE)
        moments = moments - kept[0]
    boxes, is_present = boxes_at(track, line.get("times", []), moments)
    in_frame_sides = boxes / np.tile(frame_size(line), 2)
    return np.where((is_present & is_tracked)[:, None], in_frame_sides, np.nan)
