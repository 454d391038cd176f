"""The default tracker, on synthetic lines of detections."""

import json
from pathlib import Path

import numpy as np
import pytest
from rooms import FACE, Room, Someone, line_of, seconds_of, steps_of

from engage_cli.runtime import limits
from engage_cli.steps.track import track

ROW = [Someone(name, 200 + 200 * seat, coat=seat) for seat, name in enumerate("abcde")]
IN_ORDER = {one.name: {number} for number, one in enumerate(ROW, 1)}
ALL_BUT_BOXES = ("appearance", "faces", "changed", "lifeless", "shift", "backdrop")


def with_others(third):
    """The row, of which the third is whatever list `third(t)` gives."""
    return lambda t: [*ROW[:2], *third(t), *ROW[3:]]


def walking(one, t, times, xs):
    """On their way, and out of the room before it and after it."""
    return [one._replace(x=np.interp(t, times, xs), y=380)] * (times[0] <= t <= times[-1])


def test_numbers_go_by_arrival_and_then_from_left_to_right():
    late = Someone("late", 60, coat=9)
    room = Room(lambda t: [late] * (t >= 2) + ROW[::-1])
    assert room.numbers(10) == {**IN_ORDER, "late": {6}}


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_in_one_uniform_never_swap_however_often_they_are_missed(seed):
    random = np.random.default_rng(seed)
    sways = random.normal(0, 3, (61, 8))
    is_found = random.random((61, 8)) > 0.35
    is_found[:5] = True

    def people(t):  # Their boxes overlap, and their heads do not.
        return [
            Someone(str(n), 300 + 2 * FACE * n + sways[t, n], score=0.97 * is_found[t, n])
            for n in range(8)
        ]

    assert Room(people).numbers(60) == {str(n): {n + 1} for n in range(8)}


@pytest.mark.parametrize("coat", [0, 9])
def test_a_passer_by_takes_nobodys_number(coat):
    def people(t):
        passing = walking(Someone("teacher", 0, coat=coat), t, (20, 36), (40, 1160))
        hides = lambda one: any(abs(one.x - other.x) < 80 for other in passing)  # noqa: E731
        return [one._replace(coat=0, score=0.97 * (not hides(one))) for one in ROW] + passing

    assert Room(people).numbers(50) == {**IN_ORDER, "teacher": {6}}


def leaves_and_comes(newcomer):
    def third(t):
        if t < 20:
            return [ROW[2]]
        if t > 68:
            return [newcomer]
        going = walking(ROW[2], t, (20, 28), (620, 1240))
        return going + walking(newcomer, t, (60, 68), (1240, 620))

    return Room(with_others(third))


def test_whoever_leaves_and_returns_has_their_number_again():
    lines = leaves_and_comes(ROW[2]).tracks(100)
    assert seconds_of(3, lines) >= {*range(29), *range(70, 100)}
    assert [[one["id"] for one in line["tracks"]] for line in lines[7:]] == [[1, 2, 3, 4, 5]] * 3


def test_another_person_in_that_seat_gets_another_number():
    stranger = ROW[2]._replace(name="stranger", coat=9)
    assert leaves_and_comes(stranger).numbers(100) == {**IN_ORDER, "stranger": {6}}


def test_someone_hidden_for_minutes_keeps_their_number():
    room = Room(with_others(lambda t: [ROW[2]._replace(score=0.97 * (not 8 < t < 200))]))
    assert room.numbers(220) == IN_ORDER


def test_nor_does_a_stranger_who_is_first_seen_in_the_seat_take_its_number():
    stranger = ROW[2]._replace(name="stranger", coat=9)
    room = Room(with_others(lambda t: [ROW[2]] * (t < 20) + [stranger] * (t >= 40)))
    assert room.numbers(70, without=("changed",)) == {**IN_ORDER, "stranger": {6}}


def test_someone_who_is_only_missed_does_not_walk_off_with_a_newcomer():
    def third(t):
        twin = Someone("twin", 600, 140, ROW[2].coat)
        return [ROW[2]._replace(score=0.97 * (not 20 <= t < 35))] + [twin] * (t >= 20)

    assert Room(with_others(third)).numbers(50) == {**IN_ORDER, "twin": {6}}


def test_a_walker_who_is_hidden_for_a_moment_keeps_their_number():
    def people(t):
        teacher = Someone("teacher", 0, coat=9, score=0.97 * (not 25 < t < 29))
        return ROW + walking(teacher, t, (20, 36), (40, 1160))

    assert Room(people).numbers(40) == {**IN_ORDER, "teacher": {6}}


@pytest.mark.parametrize("unlike", [1, 1 / 3], ids=["other colours", "similar colours"])
def test_when_tiles_shift_nobody_inherits_a_number(unlike):
    def people(t):
        in_call = ROW if t < 25 else ROW[1:]
        return [
            one._replace(x=tile.x, coat=unlike * one.coat)
            for one, tile in zip(in_call, ROW, strict=False)
        ]

    numbers = Room(people).numbers(60)
    assert set(numbers) == set("abcde")
    assert sum(map(len, numbers.values())) == len(set().union(*numbers.values()))


def test_after_a_cut_the_people_are_others_and_after_the_cut_back_the_same():
    others = [one._replace(name=one.name.upper(), x=one.x + 45) for one in ROW]
    is_other = lambda t: int(23 <= t < 47)  # noqa: E731
    room = Room(lambda t: others if is_other(t) else ROW, view=is_other)
    wanted = {one.name: {number} for number, one in enumerate([*ROW, *others], 1)}
    assert room.numbers(70) == wanted
    assert seconds_of(1, room.tracks(70)) == {*range(23), *range(47, 70)}


def test_a_pan_by_a_whole_seat_swaps_nobody():
    in_uniform = [one._replace(x=one.x + 100, coat=0) for one in ROW]
    room = Room(lambda t: in_uniform, camera=lambda t: 100 * np.clip(t - 20, 0, 2))
    assert room.numbers(40) == IN_ORDER


def test_a_slow_pan_that_no_line_states_is_followed_for_someone_hidden():
    third = lambda t: [ROW[2]._replace(score=0.97 * (not 20 < t < 70))]  # noqa: E731
    room = Room(with_others(third), camera=lambda t: 3 * np.clip(t - 20, 0, 50))
    assert room.numbers(90, without=("shift",)) == IN_ORDER


def test_dimming_the_light_changes_no_number():
    room = Room(lambda t: ROW, light=lambda t: 0.3 if 25 <= t < 45 else 1)
    lines = room.tracks(60)
    assert room.numbers(60) == IN_ORDER
    assert all(is_observed for *_, is_observed in steps_of(lines))


@pytest.mark.parametrize("has_face", [False, True])
def test_a_hand_that_flickers_on_a_student_gets_no_number(has_face):
    hand = Someone("hand", ROW[2].x + 25, 365, 9, 0.75, has_face, side=25)
    room = Room(lambda t: ROW + [hand] * (t >= 10 and t % 10 < 3))
    assert room.numbers(80) == IN_ORDER


def test_someone_seen_as_seldom_in_a_place_of_their_own_gets_one():
    half_hidden = Someone("back", 700, 100, 9, 0.75, side=25)
    room = Room(lambda t: ROW + [half_hidden] * (t >= 10 and t % 10 < 4))
    assert room.numbers(80) == {**IN_ORDER, "back": {6}}


@pytest.mark.parametrize("has_face", [False, True])
def test_a_weak_detection_is_nobody_unless_the_start_score_is_lowered(has_face):
    room = Room(lambda t: [*ROW, Someone("faint", 1200, 100, score=0.6, has_face=has_face)])
    assert room.numbers(60) == IN_ORDER
    assert room.numbers(60, start_score=0.55) == {**IN_ORDER, "faint": {6}}


def test_a_poster_gets_no_number_and_a_student_who_once_holds_still_keeps_theirs():
    def people(t):
        still = ROW[0]._replace(lifeless=20 <= t < 30)
        return [still, *ROW[1:], Someone("poster", 700, 100, lifeless=True)]

    assert Room(people).numbers(50) == IN_ORDER
    assert seconds_of(1, Room(people).tracks(50)) == set(range(50))


def test_a_student_who_falls_asleep_stays_and_a_poster_that_seems_to_stir_does_not_come():
    def people(t):
        sleeper = ROW[0]._replace(lifeless=t >= 20)
        poster = Someone("poster", 700, 100, lifeless=not 50 <= t < 70)
        return [sleeper, *ROW[1:], poster]

    assert Room(people).numbers(120) == IN_ORDER
    assert seconds_of(1, Room(people).tracks(120)) == set(range(120))


def test_a_lowered_head_is_held_and_an_emptied_seat_is_not():
    lowered = Room(with_others(lambda t: [ROW[2]._replace(score=0.97 * (t < 22))]))
    emptied = Room(with_others(lambda t: [ROW[2]] * (t < 22)))
    assert set(range(27)) <= seconds_of(3, lowered.tracks(90)) <= set(range(60))
    assert seconds_of(3, emptied.tracks(90)) == set(range(22))
    assert seconds_of(3, lowered.tracks(90, max_gap=0)) == set(range(22))


def test_a_single_picture_numbers_everyone_who_is_likely():
    from_behind = ROW[0]._replace(score=0.8, has_face=False)
    frame = Room(lambda t: [*ROW[:0:-1], from_behind, Someone("bag", 700, 100, score=0.55)]).frame(
        0
    )
    (line,) = track([line_of([{**frame, "t": 0.0}], seconds=0.04)])
    assert [(one["id"], one["boxes"]) for one in line["tracks"]] == [
        (number, [one.box]) for number, one in enumerate(ROW, 1)
    ]


@pytest.mark.parametrize("blank", [0, 1, 2])
def test_a_line_without_frames_has_no_tracks_and_changes_no_number(blank):
    lines = list(Room(lambda t: ROW).lines(40))
    lines[blank]["frames"] = []
    ids = [[one["id"] for one in line["tracks"]] for line in track(lines)]
    assert ids == [[] if number == blank else [1, 2, 3, 4, 5] for number in range(4)]


def test_a_room_that_fills_late():
    assert Room(lambda t: ROW * (t >= 25)).numbers(50) == IN_ORDER


@pytest.mark.parametrize("without", [*((field,) for field in ALL_BUT_BOXES), ALL_BUT_BOXES])
def test_another_detectors_lines_need_only_boxes_and_scores(without):
    room = Room(with_others(lambda t: [ROW[2]._replace(score=0.97 * (not 20 < t < 45))]))
    assert room.numbers(60, without) == IN_ORDER


def test_a_face_that_comes_and_goes_is_one_student():
    room = Room(lambda t: [one._replace(has_face=(t + one.coat) % 7 < 3) for one in ROW])
    assert room.numbers(40) == IN_ORDER


@pytest.mark.filterwarnings("error")
def test_a_max_cosine_of_0_divides_by_nothing():
    assert leaves_and_comes(ROW[2]).numbers(20, max_cosine=0) == IN_ORDER
    assert seconds_of(3, leaves_and_comes(ROW[2]).tracks(100, max_cosine=0)) >= set(range(80, 100))


def test_the_fullest_hall():
    hall = [
        Someone(str(n), 30 + 48 * (n % 25), 20 + 34 * (n // 25), n, side=10)
        for n in range(limits.STUDENTS)
    ]
    first, second = (
        {one["id"]: one["boxes"] for one in line["tracks"]}
        for line in Room(lambda t: hall).tracks(20)
    )
    assert first == second and len(first) == len(hall)


def test_each_recording_begins_at_1():
    (first,), (second,) = Room(lambda t: ROW).lines(10), Room(lambda t: ROW[3:]).lines(10)
    second.update(clip="other@000010", recording="other", start=10.0)
    assert [len(line["tracks"]) for line in track([first, second])] == [5, 2]
    assert [one["id"] for one in list(track([first, second]))[1]["tracks"]] == [1, 2]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("faces", [], "a face, or null, for each box"),
        ("faces", [[9, 9, 1, 1]], "with an area"),
        ("faces", [[1, 2, 3]], "faces"),
        ("faces", [[]], "faces"),
        ("faces", None, "faces"),
        ("changed", [], "two shares for each box"),
        ("changed", [[0.5]], "changed"),
        ("changed", [0.5], "changed"),
        ("lifeless", [1], "a box that is not there"),
        ("lifeless", [-1], "a box that is not there"),
        ("lifeless", [True], "lifeless"),
        ("lifeless", [0.5], "lifeless"),
        ("shift", [1], "shift"),
        ("shift", ["left", 0], "shift"),
        ("shift", None, "shift"),
        ("backdrop", "AAAA", "backdrop"),
        ("backdrop", "!" * 768, "backdrop"),
        ("backdrop", [0] * 576, "backdrop"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_malformed_field_is_named(engage, field, value, cause):
    (line,) = Room(lambda t: ROW[:1]).lines(10)
    line["frames"][3][field] = value
    Path("d.jsonl").write_text(json.dumps(line) + "\n")
    said = engage("track", "d.jsonl", status=1).err
    assert "line 1 is malformed" in said and cause in said and said.count("\n") == 1
    assert len(said) < 250
