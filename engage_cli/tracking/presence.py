"""From the frames in which someone was detected to those in which they were there."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from engage_cli.formats.schema.lines import Track
from engage_cli.formats.schema.settings import TrackSettings
from engage_cli.formats.schema.values import Box
from engage_cli.runtime.arrays import Floats
from engage_cli.tracking.backdrops import is_unchanged
from engage_cli.tracking.follow import box_between
from engage_cli.tracking.person import SETTLED_SECONDS, Spot
from engage_cli.tracking.views import View


class Moment(NamedTuple):
    """One frame."""

    time: float
    """In seconds on the tracker's clock."""
    time_in_window: float
    view: View
    backdrop: Floats | None


class Visit(NamedTuple):
    """One detection of a person."""

    moment: Moment
    box: Box
    spot: Spot


class Presence:
    """Fills the frames in which people were missed.

    Anyone is filled in over a short gap between two detections. Someone who has stayed at a spot is
    also there for up to `max_age` around a detection, in the frames in which that place looks the
    same: a lowered or half hidden head is often missed.

    Args:
        settings: The `track` step's. With a `max_gap` of 0 nothing is filled in.
        frame_size: The width and height of the recording's frames.
    """

    def __init__(self, settings: TrackSettings, frame_size: Floats) -> None:
        self._max_gap = settings["max_gap"]
        self._max_hold = settings["max_age"] if self._max_gap else 0.0
        self._frame_size = frame_size

    def track_of(
        self, number: int, visits: Sequence[Visit], moments: Sequence[Moment]
    ) -> Track | None:
        """Make one person's track.

        Args:
            number: The person's.
            visits: Their detections in order, from the last one before the window.
            moments: The window's frames.

        Returns:
            Their track, or None if they are in none of the frames.
        """
        observed: list[bool] = []
        track: Track = {"id": number, "t": [], "boxes": [], "observed": observed}
        visit_times = [visit.moment.time for visit in visits]
        for moment in moments:
            place = bisect_right(visit_times, moment.time)
            around = visits[max(place - 1, 0) : place + 1]
            is_observed = around[0].moment is moment
            box = around[0].box if is_observed else self._missed_box(around, moment)
            if box is not None:
                track["t"].append(moment.time_in_window)
                track["boxes"].append(box)
                observed.append(is_observed)
        return track if observed else None

    def _missed_box(self, around: Sequence[Visit], moment: Moment) -> Box | None:
        """`around` has the visit before the frame and the one after it, or one of them."""
        if around[0].moment.view is not moment.view:
            return None
        start, end = around[0].moment.time, around[-1].moment.time
        if 0 < end - start <= self._max_gap:
            return box_between(around[0].box, around[-1].box, (moment.time - start) / (end - start))
        for visit in around:
            if (
                visit.spot.seconds >= SETTLED_SECONDS
                and abs(moment.time - visit.moment.time) <= min(visit.spot.seconds, self._max_hold)
                and is_unchanged(
                    visit.box, self._frame_size, visit.moment.backdrop, moment.backdrop
                )
            ):
                return visit.box
        return None
