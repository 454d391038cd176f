"""The default tracker: one number for each person of a recording, anchored on heads and seats.

Bodies in rows overlap, and heads seldom do. So whoever is found at a known spot is its person,
however long ago that person was last seen there, and Deep SORT only says where people on the move
have gone. Numbers are given at the end of each window, on the evidence of the recording so far.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from engage_cli.formats.schema.lines import DetectedFrame
from engage_cli.formats.schema.settings import Preset, TrackSettings
from engage_cli.runtime import limits
from engage_cli.tracking.backdrops import correlation, is_same_view
from engage_cli.tracking.claims import settle_claims
from engage_cli.tracking.deep_sort import DeepSort, LiveTrack
from engage_cli.tracking.follow import ClipTracks
from engage_cli.tracking.person import Person
from engage_cli.tracking.presence import Moment, Presence, Visit
from engage_cli.tracking.rejoining import same_student
from engage_cli.tracking.sightings import Sightings, sightings_of
from engage_cli.tracking.views import View

_IN_PLACE_SHARE = 0.6
"""With so many people where they were, the view is the same, whatever the light has done."""
_MOST_VIEWS = 16
_MOST_PEOPLE = 2 * limits.STUDENTS
_UNPROVEN_SECONDS = 60.0
"""Something that stays put but has not earned a number is forgotten once unseen for so long."""

_Visits = dict[Person, list[Visit]]


class SeatTracker:
    """Follows the people of one recording, window after window.

    Args:
        settings: The `track` step's.
        preset: The one that they were resolved from.
        frame_size: The width and height of the recording's frames.
    """

    def __init__(self, settings: TrackSettings, preset: Preset, frame_size: Sequence[int]) -> None:
        self.settings = settings
        self._preset = preset
        self._presence = Presence(settings, np.array(frame_size))
        self._deep_sort = DeepSort(settings, preset)
        self._view = View(first_window=0)
        self._other_views: list[View] = []
        """The latest first."""
        self._latest_visits: dict[Person, Visit] = {}
        self._frames = 0
        self._window = 0
        self._last_number = 0

    def follow(self, frames: Sequence[DetectedFrame], offset: float = 0.0) -> ClipTracks:
        """Track the next window.

        Args:
            frames: Its detections, in order of time.
            offset: Its start on the tracker's clock, in seconds.

        Returns:
            The time of each frame, and a track for each person, in order of number.
        """
        visits: _Visits = defaultdict(list)
        for person, visit in self._latest_visits.items():
            visits[person].append(visit)
        frames_before = self._frames
        moments = []
        for frame in frames:
            sightings = sightings_of(frame)
            time = offset + frame["t"]
            seen = self._update(sightings, time, frames_before)
            moments.append(Moment(time, frame["t"], self._view, sightings.backdrop))
            for person in seen:
                visits[person].append(Visit(moments[-1], person.box.tolist(), person.spot))
            self._frames += 1

        self._rejoin(visits)
        self._give_numbers(visits)
        tracks = [
            self._presence.track_of(person.number, its_visits, moments)
            for person, its_visits in visits.items()
            if person.number is not None and person.evidence.is_present(self._window, self._frames)
        ]
        self._forget(moments[-1].time if moments else offset)
        self._latest_visits = {
            person: visits[person][-1] for person in self._view.people if person in visits
        }
        self._window += 1
        return {
            "times": [frame["t"] for frame in frames],
            "tracks": sorted(filter(None, tracks), key=lambda track: track["id"]),
        }

    def _update(self, sightings: Sightings, time: float, frames_before: int) -> list[Person]:
        """Take one frame's detections, and give those who were seen in it."""
        self._follow_camera(sightings)
        trails: list[LiveTrack | None] = [None] * len(sightings)
        seen = self._deep_sort.update(time, sightings.boxes, sightings.scores, sightings.colours)
        for trail, row in seen:
            trails[row] = trail

        people = self._view.people
        strong = sightings.scores >= self.settings["start_score"]
        owners = settle_claims(people, sightings, trails, time, strong, self.settings)
        for row in np.flatnonzero(strong).tolist():
            if row not in owners and len(people) < _MOST_PEOPLE:
                owners[row] = Person.newcomer(sightings, row, time, frames_before)
                people.append(owners[row])
        in_the_open = ~self._view.on_students(sightings, time)
        for row, person in owners.items():
            person.see(sightings, row, time)
            person.trail = trails[row]
            if strong[row]:
                person.evidence.add(sightings, row, time, self._window, in_the_open[row])
        strongly_seen = {person for row, person in owners.items() if strong[row]}
        for person in people:
            person.count_frame(person in strongly_seen)
        return list(owners.values())

    def _follow_camera(self, sightings: Sightings) -> None:
        """Move everyone along with the picture, or at a cut, change to the people of that view."""
        self._view.move(1.0, sightings.camera_shift)
        if not len(sightings):
            return
        backdrop = sightings.backdrop
        if (
            not is_same_view(self._view.backdrop, backdrop)
            and self._view.share_in_place(sightings) < _IN_PLACE_SHARE
        ):
            known = [view for view in self._other_views if is_same_view(view.backdrop, backdrop)]
            new = View(self._window)
            view = max(known, key=lambda view: correlation(view.backdrop, backdrop), default=new)
            others = [other for other in self._other_views if other is not view]
            self._other_views = [self._view, *others][:_MOST_VIEWS]
            self._view = view
            self._deep_sort = DeepSort(self.settings, self._preset)
        self._view.correct_drift(sightings)
        self._view.backdrop = backdrop

    def _rejoin(self, visits: _Visits) -> None:
        """Give each student the detections of the newcomers who are really they."""
        people = self._view.people
        for student in [person for person in people if person.number is not None]:
            if student not in people:  # They have just turned out to be another.
                continue
            while other := same_student(student, people, visits, self.settings["max_cosine"]):
                student.absorb(other)
                people.remove(other)
                joined = visits[student] + visits.pop(other, [])
                visits[student] = sorted(joined, key=lambda visit: visit.moment.time)

    def _give_numbers(self, visits: _Visits) -> None:
        """Number those who have earned it, by when they came and then from left to right."""
        newcomers = []
        for person, its_visits in visits.items():
            is_new_view = its_visits[0].moment.view.first_window == self._window
            if person.number is None and person.evidence.proves_a_person(
                self._frames, is_new_view, self.settings
            ):
                newcomers.append(person)
        newcomers.sort(key=lambda person: (person.evidence.first_seen, *person.evidence.first_head))
        for person in newcomers:
            self._last_number += 1
            person.number = self._last_number

    def _forget(self, time: float) -> None:
        """Only a student's place is worth keeping, so that a long lesson costs no more a frame."""

        def memory_seconds(person: Person) -> float:
            if person.number is None:
                return _UNPROVEN_SECONDS if person.is_settled else self.settings["max_age"]
            return np.inf if person.seat or person.is_settled else self.settings["max_age"]

        self._view.people = [
            person
            for person in self._view.people
            if time - person.last_seen <= memory_seconds(person)
        ]
