"""Deep SORT (Wojke, Bewley and Paulus, 2017), with its limits in seconds."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from engage_cli.formats.common import Json
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.tracking.boxes import overlaps
from engage_cli.tracking.kalman import GATE, BoxFilter, centred

_GALLERY = 30
_STAYED_PUT = 0.7
_OVERLAP = 0.3
_WEAK_OVERLAP = 0.5
_FRESH_SECONDS = 1.5
"""After this long unseen, position says little. A track then needs twice as close an appearance,
or if it has none, a box that it overlaps."""
_SLACK = 1e-3


@dataclass(eq=False)
class Track:
    born: float
    seen: float
    hits: int = 0
    id: int | None = None
    """None while the track is tentative."""
    gallery: Floats = field(default_factory=lambda: np.empty((0, 0)))


class DeepSort:
    def __init__(self, settings: Json) -> None:
        self.settings = settings
        self._tracks: list[Track] = []
        self._filter = BoxFilter()
        self._now = 0.0
        self._last_id = 0

    def update(
        self, t: float, boxes: Floats, scores: Floats, looks: Floats | None = None
    ) -> list[tuple[Track, int]]:
        """Take one frame's detections. Give each track that was seen, with its box's index."""
        previous, self._now = self._now, t
        # A track seen in the frame before is kept however slowly the detector runs.
        oldest = min(previous, t - self.settings["max_age"] - _SLACK)
        self._keep(k.seen >= (oldest if k.id else previous) for k in self._tracks)
        if self._tracks:
            self._filter.predict(t - previous)
        if not len(boxes):
            return []
        measured = centred(boxes)
        strong = scores >= self.settings["start_score"]
        if looks is not None:
            looks = looks / np.maximum(np.linalg.norm(looks, axis=1, keepdims=True), 1e-12)
        matches = self._match(boxes, measured, strong, looks, previous) if self._tracks else {}
        if matches:
            rows, columns = np.array([list(matches), list(matches.values())])
            self._filter.update(rows, measured.take(columns, 0))
        taken = set(matches.values())
        if new := [i for i, own in enumerate(strong.tolist()) if own and i not in taken]:
            self._filter.add(measured[new])
            matches.update({len(self._tracks) + n: i for n, i in enumerate(new)})
            self._tracks += [Track(t, t) for _ in new]
        seen = [(self._tracks[row], index) for row, index in sorted(matches.items())]
        for track, index in seen:
            self._hit(track, looks[index] if looks is not None and strong[index] else None)
        return seen

    def _keep(self, alive: Iterable[bool]) -> None:
        rows = [row for row, is_alive in enumerate(alive) if is_alive]
        if len(rows) < len(self._tracks):
            self._tracks = [self._tracks[row] for row in rows]
            self._filter.keep(rows)

    def _hit(self, track: Track, look: Floats | None) -> None:
        track.seen, track.hits = self._now, track.hits + 1
        if look is not None:
            older = track.gallery if track.gallery.shape[1] == len(look) else look[None][:0]
            track.gallery = np.concatenate([look[None], older[: _GALLERY - 1]])
        wait = self.settings["confirm_after"]
        lasted = wait is not None and track.seen - track.born >= wait - _SLACK
        if track.id is None and (track.hits >= self.settings["n_init"] or lasted):
            self._last_id += 1
            track.id = self._last_id

    def _cosine(self, looks: Floats | None, number: int) -> tuple[Floats, Mask]:
        """Give the least cosine distance to each track's gallery, and the tracks without one."""
        distance, blind = np.zeros((len(self._tracks), number)), [[True]] * len(self._tracks)
        for row, track in enumerate(self._tracks if looks is not None else []):
            if looks is not None and track.gallery.shape[1] == looks.shape[1]:
                distance[row], blind[row] = 1 - (track.gallery @ looks.T).max(0), [False]
        return distance, np.array(blind)

    def _match(
        self,
        boxes: Floats,
        measured: Floats,
        strong: Mask,
        looks: Floats | None,
        previous: float,
    ) -> dict[int, int]:
        """Give the detection of each matched track, by row."""
        overlap = overlaps(self._filter.boxes(), boxes)
        motion = self._filter.mahalanobis(measured) / GATE
        cosine, blind = self._cosine(looks, len(boxes))
        look = cosine / max(self.settings["max_cosine"], 1e-9)
        # A fixed price for leaving a track out, so that two poor matches never beat a good one.
        cost = np.minimum((1 - overlap) + 0.25 * motion + 0.5 * look, 1.7) - 1.75
        seen = np.array([track.seen for track in self._tracks])[:, None]
        confirmed = np.array([track.id is not None for track in self._tracks])[:, None]
        recent, fresh = seen >= previous, seen >= self._now - _FRESH_SECONDS
        gated = (motion < 1) & (look <= np.where(recent | fresh, 1.0, 0.5))
        matches: dict[int, int] = {}
        free = np.ones(cost.shape, bool)

        def assign(allowed: Mask) -> None:
            allowed = allowed & free
            if not np.count_nonzero(allowed):
                return
            rows, columns = linear_sum_assignment(np.where(allowed, cost, 0))
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
                if allowed[row, column]:
                    matches[row] = column
                    free[row] = free[:, column] = False

        def cascade(allowed: Mask) -> None:
            """Tracks seen more recently choose first: a long-lost one's gate is wide."""
            moments = seen.take((allowed & free).nonzero()[0]).tolist()
            for moment in sorted(set(moments), reverse=True):
                assign(allowed & (seen == moment))

        # Deep SORT has one cascade. Here those who stayed put go first, or a pupil who is missed
        # for a frame would take a neighbour's box: at one frame a second the gate spans seats.
        sure = gated & confirmed & strong
        cascade(sure & (overlap >= _STAYED_PUT))
        assign(sure & (overlap >= _OVERLAP))
        if len(matches) == min(cost.shape):
            return matches
        assign(recent & strong & (overlap >= _OVERLAP))
        assign((recent | gated) & (overlap >= _WEAK_OVERLAP))
        cascade(gated & strong & (~blind | recent | fresh))
        return matches
