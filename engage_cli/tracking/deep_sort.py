"""Deep SORT (Wojke, Bewley and Paulus, 2017), with its limits in seconds.

This file has the life of a track. `kalman.py` says where it is expected, and `matching.py` which
detection continues it.

The paper preset's results are fixed. The default differs from it in four ways: a flicker is soon
forgotten, fresh tracks choose before long-lost ones, tracks follow the camera, and a hidden walker
keeps going while anyone else stays put.
"""

from dataclasses import dataclass

import numpy as np

from engage_cli.formats.schema.settings import Preset, TrackSettings
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.tracking.boxes import SLACK_SECONDS, overlaps
from engage_cli.tracking.gallery import least_distances, unit_vectors, with_appearance
from engage_cli.tracking.kalman import DEFAULT_MOTION, GATE, PAPER_MOTION, BoxFilter, centred
from engage_cli.tracking.matching import Candidates, Pairs, match

_GALLERY_SIZE = 30
"""How many of its latest appearance vectors a track keeps."""
_FLICKER_SECONDS = 0.2
"""At the rate of video, `n_init` frames pass in a blink, and false boxes often last that long. A
track that has lasted less than this has its id, but chooses after the others."""
_FLICKER_MAX_AGE = 0.1
"""In seconds: how long such a track outlives its last detection."""
_LEAST_COSINE_GATE = 1e-9
"""Only keeps a division from being by zero."""


@dataclass(eq=False)
class LiveTrack:
    """Someone whom the tracker is following. Times are in seconds."""

    first_seen: float
    last_seen: float
    hits: int = 0
    """How many detections it has had."""
    id: int | None = None
    """None while the track is tentative."""
    gallery: Floats | None = None
    """(vectors, length): its latest appearances as unit vectors, the newest first."""


class DeepSort:
    """Links detections into tracks, a frame at a time.

    Args:
        settings: The `track` step's.
        preset: The one that they were resolved from.
    """

    def __init__(self, settings: TrackSettings, preset: Preset = "default") -> None:
        self.settings = settings
        self._is_paper = preset == "paper"
        # Without `confirm_after` the caller counts detections, and time establishes nothing.
        wait = None if self._is_paper else settings["confirm_after"]
        self._flicker_seconds = min(_FLICKER_SECONDS, wait or 0.0)
        self._tracks: list[LiveTrack] = []
        """In the order of the filter's rows."""
        self._filter = BoxFilter(PAPER_MOTION if self._is_paper else DEFAULT_MOTION)
        self._now = 0.0
        self._last_id = 0

    def update(
        self, time: float, boxes: Floats, scores: Floats, appearances: Floats | None = None
    ) -> list[tuple[LiveTrack, int]]:
        """Take one frame's detections.

        Args:
            time: The frame's, in seconds. It must not go back.
            boxes: (detections, 4), in pixels.
            scores: (detections,), from 0 to 1.
            appearances: (detections, length), if the detections have any.

        Returns:
            Each track that was seen, tentative ones too, with the index of its detection.
        """
        previous_time = self._now
        self._now = time
        self._drop_lost_tracks(previous_time)
        if self._tracks:
            self._filter.predict(time - previous_time)
        if not len(boxes):
            self._halt_unseen([])
            return []

        measured = centred(boxes)
        strong = scores >= self.settings["start_score"]
        if appearances is not None:
            appearances = unit_vectors(appearances)

        matches = self._match(boxes, measured, strong, appearances, previous_time)
        self._halt_unseen(list(matches))
        if matches:
            if not self._is_paper:
                self._follow_camera(matches, measured, previous_time)
            rows, detections = np.array([list(matches), list(matches.values())])
            self._filter.update(rows, measured.take(detections, 0))
        self._start_tracks(matches, measured, strong)

        sightings = [(self._tracks[row], index) for row, index in sorted(matches.items())]
        for track, index in sightings:
            track.last_seen = time
            track.hits += 1
            if appearances is not None and strong[index]:
                track.gallery = with_appearance(track.gallery, appearances[index], _GALLERY_SIZE)
            if track.id is None:
                self._confirm_if_due(track)
        return sightings

    def _drop_lost_tracks(self, previous_time: float) -> None:
        # A track seen in the frame before is kept however slowly the detector runs.
        rows = [
            row
            for row, track in enumerate(self._tracks)
            if track.last_seen >= previous_time or self._is_awaited(track)
        ]
        if len(rows) < len(self._tracks):
            self._tracks = [self._tracks[row] for row in rows]
            self._filter.keep(rows)

    def _is_awaited(self, track: LiveTrack) -> bool:
        """A tentative track ends at its first miss, a flicker soon, and others after `max_age`."""
        if track.id is None:
            return False
        max_age = self.settings["max_age"]
        if not self._is_established(track):
            max_age = min(max_age, _FLICKER_MAX_AGE)
        return track.last_seen >= self._now - max_age - SLACK_SECONDS

    def _is_established(self, track: LiveTrack) -> bool:
        lasted = track.last_seen - track.first_seen
        return track.id is not None and lasted >= self._flicker_seconds - SLACK_SECONDS

    def _follow_camera(
        self, matches: dict[int, int], measured: Floats, previous_time: float
    ) -> None:
        """Read the camera's shift from the tracks whose place is best known."""
        rows = [
            row
            for row in matches
            if self._tracks[row].last_seen >= previous_time
            and self._is_established(self._tracks[row])
        ]
        detections = [matches[row] for row in rows]
        self._filter.follow_camera(np.array(rows, int), measured.take(detections, 0))

    def _halt_unseen(self, seen_rows: list[int]) -> None:
        if not self._is_paper and len(seen_rows) < len(self._tracks):
            unseen = np.ones(len(self._tracks), bool)
            unseen[seen_rows] = False
            self._filter.halt(unseen)

    def _match(
        self,
        boxes: Floats,
        measured: Floats,
        strong: Mask,
        appearances: Floats | None,
        previous_time: float,
    ) -> dict[int, int]:
        """Give the detection of each matched track, by row."""
        if not self._tracks:
            return {}
        galleries = [track.gallery for track in self._tracks]
        cosine, has_appearance = least_distances(galleries, appearances, len(boxes))
        pairs = Pairs(
            overlap=overlaps(self._filter.boxes(), boxes),
            motion=self._filter.mahalanobis(measured) / GATE,
            appearance=cosine / max(self.settings["max_cosine"], _LEAST_COSINE_GATE),
        )
        candidates = Candidates(
            last_seen=np.array([track.last_seen for track in self._tracks])[:, None],
            established=np.array([self._is_established(track) for track in self._tracks])[:, None],
            has_appearance=has_appearance,
        )
        return match(
            pairs, candidates, strong, self._now, previous_time, fresh_first=not self._is_paper
        )

    def _start_tracks(self, matches: dict[int, int], measured: Floats, strong: Mask) -> None:
        """Start a track for each strong detection that has none, and add it to `matches`."""
        taken = set(matches.values())
        unmatched = [
            index
            for index, is_strong in enumerate(strong.tolist())
            if is_strong and index not in taken
        ]
        if not unmatched:
            return
        self._filter.add(measured[unmatched])
        for index in unmatched:
            matches[len(self._tracks)] = index
            self._tracks.append(LiveTrack(first_seen=self._now, last_seen=self._now))

    def _confirm_if_due(self, track: LiveTrack) -> None:
        """Give a tentative track an id once it has had enough detections, or lasted long enough."""
        wait = self.settings["confirm_after"]
        lasted = wait is not None and track.last_seen - track.first_seen >= wait - SLACK_SECONDS
        if lasted or track.hits >= self.settings["n_init"]:
            self._last_id += 1
            track.id = self._last_id
