"""The places at which people stay, in the room's coordinates, which hold while the camera pans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from engage_cli.formats.schema.header import is_next_window
from engage_cli.measures.windows import Window, is_cut_between
from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.boxes import overlaps

SPAN_SECONDS = 2.0
_SAME_PLACE = 0.35
_STAYS = 0.5
_SAME_VIEW = 0.5


@dataclass(eq=False)
class Room:
    """What one position of the camera shows. A cut leads to another, or back to an earlier one."""

    number: int
    to_room: Floats = field(default_factory=lambda: np.eye(3))
    places: Floats = field(default_factory=lambda: np.empty((0, 4)))
    visits: Floats = field(default_factory=lambda: np.empty(0))

    def match(self, boxes: Floats, least: float) -> tuple[Floats, Floats]:
        overlap = overlaps(boxes, self.places)
        rows, places = linear_sum_assignment(-overlap * (overlap >= least))
        kept = overlap[rows, places] >= least
        return rows[kept], places[kept]

    def visit(self, boxes: Floats, anchor: bool) -> Floats:
        """Give each box's place, adding new ones. `anchor` undoes the drift of a moving camera."""
        rows, places = self.match(boxes, _SAME_PLACE)
        if anchor and len(rows) >= 3:
            drift = np.median((self.places[places] - boxes[rows]).reshape(-1, 2, 2).mean(1), 0)
            self.to_room[2, :2] += drift
            boxes = boxes + np.tile(drift, 2)
        self.visits[places] += 1
        self.places[places] += (boxes[rows] - self.places[places]) / self.visits[places, None]
        found = np.full(len(boxes), -1)
        found[rows] = places
        new = found < 0
        found[new] = len(self.places) + np.arange(new.sum())
        self.places = np.concatenate([self.places, boxes[new]])
        self.visits = np.concatenate([self.visits, np.ones(new.sum())])
        return found


@dataclass(frozen=True, eq=False)
class Span:
    """A few steps of a window, with a row for each track that is seen in them."""

    window: int
    steps: slice
    seconds: float
    run: int
    """Counts the times that the tracker started afresh."""
    room: Room
    cut: bool
    rows: Floats
    boxes: Floats
    """(rows, steps, 4), in the room."""
    places: Floats
    """-1 for whoever is on the move."""


def _carried(boxes: Floats, to_room: Floats) -> Floats:
    """Take boxes (rows, steps, 4) and a matrix for each step."""
    corners = boxes.reshape(*boxes.shape[:2], 2, 2) @ to_room[:, :2, :2] + to_room[:, None, 2, :2]
    return np.asarray(np.sort(corners, 2).reshape(boxes.shape))


def _ends(boxes: Floats, present: Floats) -> tuple[Floats, Floats]:
    first, last = present.argmax(1), present.shape[1] - 1 - present[:, ::-1].argmax(1)
    return boxes[np.arange(len(boxes)), first], boxes[np.arange(len(boxes)), last]


def _room_after_cut(rooms: list[Room], current: Room, boxes: Floats) -> Room:
    """A view is known again by its people being where they were."""

    def matches(room: Room) -> int:
        return len(room.match(_carried(boxes[:, None], room.to_room[None])[:, 0], _SAME_VIEW)[0])

    best = max([current, *reversed(rooms)], key=matches)
    if matches(best) <= len(boxes) / 2 and len(current.places):
        rooms.append(best := Room(len(rooms)))
    return best


def find_places(windows: Sequence[Window]) -> Iterator[Span]:
    rooms = [room := Room(0)]
    run, doubtful = 0, False
    for number, window in enumerate(windows):
        before = windows[number - 1] if number else None
        afresh = before is not None and not is_next_window(before.header, window.header)
        border = before is not None and is_cut_between(before, window)
        run, length, moving = run + afresh, len(window.lost), window.moving
        parts = max(1, round(length / window.rate / SPAN_SECONDS))
        edges = np.linspace(0, length, min(parts, length) + 1).round().astype(int).tolist()
        for steps in map(slice, edges, edges[1:]):
            rows = np.flatnonzero(window.present[:, steps].any(1))
            boxes, present = window.boxes[rows, steps], window.present[rows, steps]
            lost = bool(window.lost[steps].any())
            cut = lost or (border and not steps.start)
            doubtful |= cut
            if doubtful and not lost and len(rows):
                room, doubtful = _room_after_cut(rooms, room, _ends(boxes, present)[1]), False
            matrices = np.tile(room.to_room, (boxes.shape[1], 1, 1))
            for n in np.flatnonzero(moving[steps]) if not lost else ():
                room.to_room = np.linalg.pinv(window.camera[steps][n]) @ room.to_room
                matrices[n + 1 :] = room.to_room
            boxes = _carried(boxes, matrices)
            first, last = _ends(boxes, present)
            stays = (overlaps(first, last).diagonal() >= _STAYS) & (not lost)
            places = np.full(len(rows), -1)
            places[stays] = room.visit((first + last)[stays] / 2, bool(moving[steps].any()))
            seconds = boxes.shape[1] / window.rate
            yield Span(number, steps, seconds, run, room, cut, rows, boxes, places)
