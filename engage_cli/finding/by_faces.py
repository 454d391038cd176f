"""The default search. Faces are looked for in every frame, since that costs little.

The detector of bodies costs ten times as much. It sees each clip's middle frame, the key frame,
and its boxes stand for the other frames wherever the picture has stayed the same. It looks again
only at the part of a frame in which someone has come, gone or moved a good deal.
"""

from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from engage_cli.backbones.detectors import Detector
from engage_cli.finding.changes import Change, small_picture, with_changes
from engage_cli.finding.crowds import is_crowd
from engage_cli.finding.faces import SURE_FACE, weigh_faces, with_mirror_image
from engage_cli.finding.found import Found, People
from engage_cli.finding.from_behind import distant_tiles, with_tiles
from engage_cli.finding.likenesses import mark_lifeless, off_screen
from engage_cli.finding.looking import Look, Region, Seen, look_at
from engage_cli.finding.pairing import LIKELY, pair_up
from engage_cli.formats.schema.settings import DetectSettings
from engage_cli.runtime.arrays import Floats, Mask
from engage_cli.runtime.device import Batcher
from engage_cli.tracking.boxes import overlaps, shares_inside
from engage_cli.tracking.heads import sides_of, upper_bodies
from engage_cli.video.sample import Frames

FACE_SIDES = (320, 640, 960, 1280, 1920)
"""The sizes at which faces are looked for. They are few, so that clips can share a batch."""
_SIDE_WITHOUT_FACES = 960
_GOOD_FACE_PIXELS = 32
"""The face detector is at its best from this side on."""
_SMALL_FACE_QUANTILE = 0.1

_STALE_SHARE = 0.35
"""A body's box no longer holds once so much of it has changed."""
_LARGE_CHANGE = 0.01
"""Nor, however small a part of the box that is, once this share of the whole picture has."""
_LEAST_PATCH = 0.3
"""Of a small person's area. Less change than this, outside the known people, is nobody."""
_LEAST_PATCH_OF_PICTURE = 0.002
_SMALL_PERSON_QUANTILE = 0.25

_SECOND_LOOK_SCALE = 0.75
"""Of the detector's usual size. People on the move are mostly large, or fill a small region."""
_LEAST_REGION = 0.4
"""Of the picture's sides. The detector needs some of the room around a person."""
_REGION_MARGIN = 0.08
_CUT_OFF = 0.01
"""In sides of the picture. A box this near to a region's edge is only a part of somebody."""
_SAME_BODY_OVERLAP = 0.5

Stages = Generator[tuple[Detector, list[Look]], list[Seen], None]


class Detectors(NamedTuple):
    """The two networks, and what sizes their batches."""

    faces: Detector
    bodies: Detector
    batcher: Batcher


class ClipSearch:
    """The search of one clip.

    Args:
        frames: The clip's.
        settings: Those of `detect`.
    """

    def __init__(self, frames: Frames, settings: DetectSettings) -> None:
        self._pictures = frames.pictures
        self._small = [small_picture(picture) for picture in self._pictures]
        self._times = frames.picture_times
        self._settings = settings
        self._size = frames.view.size
        self._key = len(self._pictures) // 2
        self._faces: list[Found] = []
        """Of each picture, with the detector's own scores."""
        self._key_bodies = Found(np.empty((0, 4)), np.empty(0))
        self._screens = np.empty((0, 4))
        self._changes: list[Change] = []
        self._second_looks: dict[int, Found] = {}

    def stages(self, detectors: Detectors) -> Stages:
        """Ask for the looks that the clip needs. All clips have the same stages, even if empty.

        Args:
            detectors: The networks, which the caller runs.

        Yields:
            A detector and its looks. The caller sends back what each has found.
        """
        key_picture = self._pictures[self._key]

        # The key frame's faces say how large the pictures must be, for both detectors.
        ((first_faces, _),) = yield detectors.faces, [Look(key_picture, max(FACE_SIDES))]
        sure_faces = first_faces.boxes[first_faces.scores > SURE_FACE]
        yield from self._face_stage(detectors.faces, first_faces, self._face_side(sure_faces))

        side = self._body_side(upper_bodies(sure_faces))
        (seen,) = yield detectors.bodies, [Look(key_picture, side)]
        # A crowd that is seen from behind shows only in its bodies.
        crowd_side = self._body_side(seen.found.boxes)
        closer = yield (
            detectors.bodies,
            [Look(key_picture, crowd_side)] if crowd_side > side else [],
        )
        bodies, self._screens = closer[0] if closer else seen

        tiles = (
            distant_tiles(bodies, len(sure_faces), self._size)
            if self._settings["crowd_size"]
            else []
        )
        results = yield (
            detectors.bodies,
            [Look(key_picture, self._settings["size"], tile) for tile in tiles],
        )
        self._key_bodies = with_tiles(bodies, list(map(self._whole_bodies, results, tiles)))

        self._changes = [Change(self._small[self._key], small, self._size) for small in self._small]
        regions = self._changed_regions()
        side = round(_SECOND_LOOK_SCALE * self._settings["size"])
        looks = [Look(self._pictures[number], side, region) for number, region in regions.items()]
        results = yield detectors.bodies, looks
        for (number, region), seen in zip(regions.items(), results, strict=True):
            self._second_looks[number] = self._whole_bodies(seen, region)

    def _whole_bodies(self, seen: Seen, region: Region) -> Found:
        """Leave out the boxes that touch an edge of the region which is not the picture's own."""
        is_inner_edge = np.array(region) != (0, 0, *self._size)
        touches = np.abs(seen.found.boxes - region) < _CUT_OFF * max(self._size)
        return seen.found[~(touches & is_inner_edge).any(1)]

    def _face_stage(self, detector: Detector, first_faces: Found, side: int) -> Stages:
        if len(self._pictures) == 1:
            # A picture has no other frames to settle a doubtful face, so its mirror image serves.
            ((mirrored, _),) = yield detector, [Look(self._pictures[0][:, ::-1], side)]
            self._faces = [with_mirror_image(first_faces, mirrored, self._size[0])]
            return
        looks = [Look(picture, side) for picture in self._pictures]
        has_key_faces = side == max(FACE_SIDES)
        if has_key_faces:
            del looks[self._key]
        self._faces = [seen.found for seen in (yield detector, looks)]
        if has_key_faces:
            self._faces.insert(self._key, first_faces)

    def _face_side(self, sure_faces: Floats) -> int:
        if not len(sure_faces):
            return _SIDE_WITHOUT_FACES
        small_share = np.quantile(sides_of(sure_faces), _SMALL_FACE_QUANTILE) / max(self._size)
        enough = [side for side in FACE_SIDES if side * small_share >= _GOOD_FACE_PIXELS]
        return min(enough, default=max(FACE_SIDES))

    def _body_side(self, known_people: Floats) -> int:
        crowd_side = self._settings["crowd_size"]
        if crowd_side and is_crowd(known_people, max(self._size)):
            return crowd_side
        return self._settings["size"]

    def _changed_regions(self) -> dict[int, Region]:
        """Give the part that needs a second look, by the number of each picture that has one."""
        regions = {}
        key_people = self._people_in(self._key)
        likely = key_people.boxes[key_people.scores >= LIKELY]
        least_area = _LEAST_PATCH_OF_PICTURE * np.prod(self._size)
        if len(likely):
            small_side = np.quantile(sides_of(likely), _SMALL_PERSON_QUANTILE)
            least_area = np.clip(
                _LEAST_PATCH * small_side**2, least_area, _LARGE_CHANGE * np.prod(self._size)
            )

        for number, change in enumerate(self._changes):
            # What changes within someone who is still in their place needs no second look.
            in_place = likely[~self._is_stale(likely, change)]
            in_place = np.r_[in_place, self._staying_in_crowd(key_people, number)]
            patches = change.patches(in_place, float(least_area))
            if len(patches):
                touched = likely[(overlaps(likely, patches) > 0).any(1)]
                moved = touched[self._is_stale(touched, change)]
                regions[number] = _region_around(np.r_[patches, moved], self._size)
        return regions

    def _staying_in_crowd(self, key_people: People, number: int) -> Floats:
        """Give the boxes of a crowd's people whose face is where it was. Someone always stirs."""
        if key_people.faces is None or not is_crowd(key_people.boxes, max(self._size)):
            return np.empty((0, 4))
        stays = (overlaps(key_people.faces, self._faces[number].boxes) > 0).any(1)
        return np.asarray(key_people.boxes[stays])

    def _is_stale(self, boxes: Floats, change: Change) -> Mask:
        shares = change.shares(boxes)
        of_picture = shares * sides_of(boxes) ** 2 / np.prod(self._size)
        return np.asarray((shares > _STALE_SHARE) | (of_picture > _LARGE_CHANGE))

    def _bodies_in(self, number: int) -> Found:
        """Join the key frame's bodies that still hold to those of a second look."""
        key_bodies = self._key_bodies
        if number == self._key:
            return key_bodies
        change = self._changes[number]
        is_stale = self._is_stale(key_bodies.boxes, change)
        holding = key_bodies[~is_stale]
        if number in self._second_looks:
            fresh = self._second_looks[number]
            is_known = (overlaps(fresh.boxes, holding.boxes) > _SAME_BODY_OVERLAP).any(1)
            holding = Found.joined([holding, fresh[~is_known]])

        # A box that has changed within still beats a guess, if the same face is in it.
        stale = key_bodies[is_stale]
        faces = self._faces[number].boxes
        key_faces = self._faces[self._key]
        key_faces = key_faces[key_faces.scores > SURE_FACE]
        staying = key_faces.boxes[(overlaps(key_faces.boxes, faces) > 0).any(1)]
        unclaimed = staying[~(shares_inside(staying, holding.boxes) > _SAME_BODY_OVERLAP).any(1)]
        keeps_face = (shares_inside(unclaimed, stale.boxes) > _SAME_BODY_OVERLAP).any(0)
        return Found.joined([holding, stale[keeps_face]])

    def _people_in(self, number: int) -> People:
        faces = weigh_faces(self._faces[number], max(self._size))
        return pair_up(faces, self._bodies_in(number), max(self._size), self._settings["score"])

    def people(self) -> list[People]:
        """Put together what the looks have found. This needs no device.

        Returns:
            The people of each picture.
        """
        people = [self._people_in(number) for number in range(len(self._pictures))]
        people = [off_screen(of_picture, self._screens) for of_picture in people]
        if len(people) > 1:
            people = with_changes(people, self._small, self._size)
        return mark_lifeless(people, self._pictures, self._times)


def search_by_faces(
    batch: Sequence[Frames], settings: DetectSettings, detectors: Detectors
) -> list[ClipSearch]:
    """Run the detectors on some clips, stage by stage, so that the clips share their batches.

    Args:
        batch: Each clip's frames, at their own size up to the largest of `FACE_SIDES`.
        settings: Those of `detect`.
        detectors: The networks.

    Returns:
        For each clip a finished search, whose `people` gives the result.

    Raises:
        EngageError: The device is out of memory.
    """
    searches = [ClipSearch(frames, settings) for frames in batch]
    running = [search.stages(detectors) for search in searches]
    requests = [next(stages) for stages in running]
    while requests:
        detector, _ = requests[0]
        all_looks = [look for _, looks in requests for look in looks]
        seen = iter(look_at(all_looks, detector, detectors.batcher))
        answers = [[next(seen) for _ in looks] for _, looks in requests]
        requests = []
        for stages, answer in zip(running, answers, strict=True):
            with suppress(StopIteration):
                requests.append(stages.send(answer))
    return searches


def _region_around(boxes: Floats, picture_size: tuple[int, int]) -> Region:
    """Give a region of the picture's shape that holds the boxes, with a margin."""
    low = boxes[:, :2].min(0) / picture_size - _REGION_MARGIN
    high = boxes[:, 2:].max(0) / picture_size + _REGION_MARGIN
    extent = np.clip((high.clip(max=1) - low.clip(min=0)).max(), _LEAST_REGION, 1)
    start = ((low + high - extent) / 2).clip(0, 1 - extent)
    x1, y1 = np.floor(start * picture_size).astype(int).tolist()
    x2, y2 = np.minimum(np.ceil((start + extent) * picture_size), picture_size).astype(int).tolist()
    return x1, y1, x2, y2
