"""The default search, on synthetic pictures. Faces are green patches, and bodies red ones."""

import numpy as np
import pytest
import torch
from fakes import RedDetector, texture
from footage import write_video
from scipy import ndimage

from engage_cli.backbones.detections import Detections
from engage_cli.finding import by_faces
from engage_cli.finding.changes import small_picture, with_changes
from engage_cli.finding.faces import weigh_faces, with_mirror_image
from engage_cli.finding.found import Found, People
from engage_cli.finding.from_behind import distant_tiles, with_tiles
from engage_cli.finding.likenesses import mark_lifeless, off_screen
from engage_cli.finding.pairing import pair_up
from engage_cli.steps import detect

SIZE = (320, 180)
ROOM = texture(SIZE)
BODY = (36, 60)
FACE = 14


def found(*rows):
    """Each row is a box and its score."""
    table = np.reshape(np.array(rows, float), (-1, 5))
    return Found(table[:, :4], table[:, 4])


def face_at(x, y=100, score=0.9, side=40):
    return [x - side / 2, y - side / 2, x + side / 2, y + side / 2, score]


def body_at(x, y=100, score=0.95):
    return [x - 70, y - 30, x + 70, y + 150, score]


def paired(faces, bodies):
    people = pair_up(weigh_faces(found(*faces), 1280), found(*bodies), 1280, 0.5)
    order = np.argsort(people.boxes[:, 0])
    return People(people.boxes[order], people.scores[order], people.faces[order])


def test_each_body_gets_its_own_face_though_its_box_holds_the_neighbours_too():
    xs = (100, 150, 200)
    people = paired([face_at(x) for x in xs[::-1]], [body_at(x) for x in xs])
    assert people.boxes.tolist() == [body_at(x)[:4] for x in xs]
    assert people.faces.tolist() == [face_at(x)[:4] for x in xs]


def test_a_face_low_in_a_body_is_somebody_in_front():
    people = paired([face_at(110, 220)], [body_at(100)])
    assert people.boxes[0].tolist() == body_at(100)[:4] and np.isnan(people.faces[0]).all()
    assert people.faces[1].tolist() == face_at(110, 220)[:4]


@pytest.mark.parametrize("hair", [[], [face_at(100, 82, score=0.25, side=24)]])
def test_a_second_box_or_a_patch_of_hair_is_no_second_person(hair):
    people = paired([*hair, face_at(100)], [body_at(100), body_at(104, 96, 0.8)])
    assert people.faces[people.scores >= 0.7].tolist() == [face_at(100)[:4]]


def test_a_doubtful_face_gains_from_a_body():
    with_body, without = paired(
        [face_at(x, score=0.4) for x in (100, 400)], [body_at(100, score=0.6)]
    ).scores
    assert with_body > without + 0.05


def test_an_empty_picture():
    people = paired([], [])
    assert people.boxes.shape == people.faces.shape == (0, 4)


def test_a_face_on_a_chest_or_of_an_odd_size_is_doubted():
    row = [face_at(x) for x in range(100, 700, 100)]
    doubtful = [face_at(750, score=0.4), face_at(100, 160, 0.4), face_at(850, 100, 0.4, side=140)]
    *_, plain, on_chest, huge = weigh_faces(found(*row, *doubtful), 1280).scores
    assert plain > on_chest + 0.02 and plain > huge + 0.02


def test_a_picture_and_its_mirror_image_give_each_face_once():
    plain = found(face_at(100, score=0.8), face_at(300, score=0.8))
    both = with_mirror_image(plain, found(face_at(900, score=0.6), face_at(400, score=0.8)), 1000)
    assert both.boxes.tolist() == [face_at(x)[:4] for x in (100, 300, 600)]
    assert both.scores[0] == pytest.approx(0.7) and both.scores[1:].max() < 0.65


def people_at(places):
    return paired([face_at(*place) for place in places], [body_at(*place) for place in places])


def test_someone_on_a_screen_in_the_room_is_left_out():
    students = [(x, 450) for x in range(100, 800, 110)]
    kept = off_screen(people_at([*students, (640, 100)]), np.array([[440.0, 20, 840, 260]]))
    assert kept.boxes.tolist() == people_at(students).boxes.tolist()


def test_the_tiles_of_a_call_are_no_screens():
    tiles = [(200 + 400 * column, 100 + 300 * row) for column in range(3) for row in range(2)]
    assert len(off_screen(people_at(tiles), np.array([[0.0, 0, 400, 300]])).boxes) == 6


def lifeless_of(stirs, pan=0.0, seconds=10):
    """Film a face for each of `stirs`, and give for each whether it is marked in every frame."""
    wall = texture((SIZE[0] + 60, SIZE[1]), 1)
    random = np.random.default_rng(0)
    pictures = []
    people = []
    for t in range(seconds):
        picture = wall.astype(np.float32)
        faces = []
        for number, stir in enumerate(stirs):
            x = 50 + 260 // len(stirs) * number + stir * (t % 4)
            picture[70:100, x : x + 30] = texture((30, 30), 2 + number)
            faces.append([x - pan * t, 70, x + 30 - pan * t, 100])
        moved = (
            ndimage.shift(picture, (0, -pan * t, 0), order=1)[:, : SIZE[0]]
            if pan
            else picture[:, : SIZE[0]]
        )
        pictures.append((moved + random.normal(0, 0.3, moved.shape)).round().astype(np.uint8))
        people.append(People(np.array(faces, float), np.ones(len(faces)), np.array(faces, float)))
    people = with_changes(people, [small_picture(picture) for picture in pictures], SIZE)
    if pan:
        np.testing.assert_allclose(
            [one.shift for one in people[1:]], [[-pan, 0]] * (seconds - 1), atol=1
        )
    marked = mark_lifeless(people, pictures, np.arange(float(seconds)))
    masks = [np.zeros(len(stirs), bool) if one.lifeless is None else one.lifeless for one in marked]
    assert (np.array(masks) == masks[0]).all()
    return masks[0].tolist()


@pytest.mark.parametrize("pan", [0.0, 3.5])
def test_a_poster_is_lifeless_and_a_face_that_stirs_is_not(pan):
    assert lifeless_of([4, 0, 4], pan) == [False, True, False]


def test_holding_still_for_a_moment_is_not_lifeless():
    assert lifeless_of([4, 0], seconds=2) == [False, False]


def test_a_picture_that_is_still_all_over_tells_no_poster():
    assert lifeless_of([0] * 5) == [False] * 5


class GreenFaces:
    def __init__(self, *_):
        pass

    def working_bytes(self, *_):
        return 1e6

    def __call__(self, pictures):
        return [self._faces_in(picture) for picture in pictures.numpy()]

    def _faces_in(self, picture):
        is_green = (picture[..., 1] > 220) & (picture[..., 0] < 30)
        patches = ndimage.find_objects(ndimage.label(is_green)[0])
        boxes = [[x.start, y.start, x.stop, y.stop] for y, x in patches]
        return Detections(torch.tensor(boxes).float().reshape(-1, 4), torch.full([len(boxes)], 0.9))


@pytest.fixture
def search(engage, quick, monkeypatch):
    """Detect in 7 frames. `people(t)` gives each one's x, and whether a face and a body show.

    The result is the frames, and the pictures that the detector of bodies was given.
    """
    looks = []

    class Counted(RedDetector):
        def __call__(self, pictures):
            looks.extend(pictures)
            return [seen._replace(screens=self.screens) for seen in super().__call__(pictures)]

    monkeypatch.setattr(detect, "load_detector", Counted)
    monkeypatch.setattr(detect, "FaceDetector", GreenFaces)
    monkeypatch.setattr(by_faces, "FACE_SIDES", (320,))

    def call(people, light=lambda t: 1, screens=()):
        Counted.screens = torch.tensor(screens).reshape(-1, 4)
        pictures = []
        for t in range(7):
            picture = ROOM.copy()
            for x, has_face, has_body in people(t):
                if has_body:
                    picture[70 : 70 + BODY[1], x : x + BODY[0]] = (240, 20, 20)
                if has_face:
                    picture[74 : 74 + FACE, x + 11 : x + 11 + FACE] = (0, 255, 0)
            pictures.append((picture * light(t)).astype(np.uint8))
        write_video("v.mp4", pictures, 1, options={"crf": "0"})
        (line,) = detect.detect("v.mp4", {"detect": {"size": 320}})
        return line["frames"], looks

    return call


def lefts(frame):
    return sorted(box[0] for box in frame["boxes"])


def test_one_look_for_bodies_serves_a_room_that_stays_the_same(search):
    frames, looks = search(lambda t: [(20, True, True), (120, False, True)])
    assert len(frames) == 7 and len(looks) == 1
    assert all(lefts(frame) == pytest.approx([20, 120], abs=2) for frame in frames)


def test_nor_does_a_change_of_light_need_another(search):
    frames, looks = search(lambda t: [(20, False, True)], light=lambda t: 1 if t < 5 else 0.7)
    assert len(looks) == 1 and [len(frame["boxes"]) for frame in frames] == [1] * 7


def test_a_face_alone_is_a_student_and_so_is_a_body_alone(search):
    frames, _ = search(lambda t: [(20, True, True), (120, False, True), (220, True, False)])
    for frame in frames:
        both, faceless, face_only = np.argsort([box[0] for box in frame["boxes"]])
        assert frame["faces"][both] == pytest.approx([31, 74, 45, 88], abs=2)
        assert frame["faces"][faceless] is None
        assert frame["faces"][face_only] == pytest.approx([231, 74, 245, 88], abs=2)
        x1, _, x2, y2 = frame["boxes"][face_only]
        assert x1 < 228 and x2 > 248 and y2 > 100 and min(frame["scores"]) > 0.7


def test_a_second_look_goes_only_to_where_and_when_someone_has_come(search):
    frames, looks = search(lambda t: [(20, False, True)] + [(250, False, True)] * (t >= 5))
    wanted = [[20]] * 5 + [[20, 250]] * 2
    assert [lefts(frame) for frame in frames] == [pytest.approx(xs, abs=2) for xs in wanted]
    whole, *parts = RedDetector(None, 0.5, None)(torch.stack(looks[:1])) + RedDetector(
        None, 0.5, None
    )(torch.stack(looks[1:]))
    assert [len(one.boxes) for one in (whole, *parts)] == [1, 1, 1]


def test_someone_who_walks_or_has_gone_leaves_no_box_behind(search):
    def people(t):
        return [(10, False, True)] * (t < 5) + [(70 + 30 * t, False, True)]

    frames, _ = search(people)
    for t, frame in enumerate(frames):
        assert lefts(frame) == pytest.approx([x for x, *_ in people(t)], abs=2)


def test_the_search_drops_whoever_is_on_a_screen(search):
    def people(t):
        return [(x, True, True) for x in (10, 52, 94, 240)]

    frames, _ = search(people, screens=[190.0, 50, 310, 140])
    assert all(lefts(frame) == pytest.approx([10, 52, 94], abs=2) for frame in frames)


def test_a_line_names_the_box_of_a_poster(search):
    frames, _ = search(lambda t: [(20 + 3 * (t % 4), True, True), (200, True, True)])
    for frame in frames:
        assert [frame["boxes"][row][0] for row in frame["lifeless"]] == pytest.approx([200], abs=2)


def test_a_line_says_where_the_picture_has_changed(search):
    frames, _ = search(lambda t: [(20, False, True)] + [(250, False, True)] * (2 <= t <= 4))
    changed = [
        dict(zip((box[0] > 100 for box in f["boxes"]), f["changed"], strict=True)) for f in frames
    ]
    assert max(max(by_side[False]) for by_side in changed) < 0.1
    np.testing.assert_allclose(
        [by_side[True] for by_side in changed[2:5]], [[1, 0], [0, 0], [0, 1]], atol=0.2
    )
    assert not any("shift" in frame for frame in frames)


def test_a_crowd_from_behind_gets_closer_looks_at_its_far_rows():
    near = [[x, 400, x + 200, 700, 0.95] for x in range(0, 1200, 300)]
    far = [[x, 200, x + 40, 260, 0.6] for x in range(100, 1200, 200)]
    bodies = found(*near, *far)
    assert distant_tiles(bodies, len(bodies), (1280, 720)) == []
    tiles = np.array(distant_tiles(bodies, 1, (1280, 720)))
    assert tiles[0, 0] == 0 and tiles[-1, 2] == 1280 and (tiles[1:, 0] < tiles[:-1, 2]).all()
    assert (tiles[:, 1] < 200).all() and (tiles[:, 3] > 260).all() and (tiles[:, 3] < 500).all()

    again = [101, 201, 141, 262, 0.9]
    new = [200, 200, 240, 260, 0.9]
    weak = [400, 200, 440, 260, 0.55]
    everyone = with_tiles(bodies, [found(again, new, weak), found(new), found()])
    assert everyone.boxes.tolist() == [*bodies.boxes.tolist(), new[:4]]
    assert everyone.scores[len(near)] == 0.9
