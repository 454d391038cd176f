import hashlib
from pathlib import Path

import numpy as np
import pytest
import tracking
from fakes import header, make_line

from engage_cli.steps.in_memory import track_boxes
from engage_cli.steps.track import track, track_mot

RED, BLUE = [1, 0, 0], [0, 0, 1]


def line(people, rate=1, seconds=10, start=0, preset="default", clip="v"):
    """`people(t)` gives (x, score, appearance) for each person seen."""
    frames = []
    for t in (
        np.linspace(0, seconds - 1 / 30, round(seconds * rate) + (rate < 30)).round(4).tolist()
    ):
        seen = people(start + t)
        frames.append(
            {
                "t": t,
                "boxes": [[x, 100, x + 60, 220] for x, _, _ in seen],
                "scores": [score for _, score, _ in seen],
                "appearance": [look for _, _, look in seen],
            }
        )
    own = header(f"{clip}@{start:06d}", start, seconds)
    return make_line("detections", own, {"preset": preset, "window": 10}, frames=frames)


def tracks(*lines, **settings):
    settings = {"track": {"method": "deep-sort", **settings}}
    return [result["tracks"] for result in track(lines, settings)]


def ids(lefts, fps, preset="default", **settings):
    """Track synthetic 60x120 boxes, given by each frame's left edges, with no appearance."""
    boxes = [np.reshape([[x, 100, x + 60, 220] for x in frame], (-1, 4)) for frame in lefts]
    found = track_boxes(boxes, fps=fps, settings={"preset": preset, "track": settings})
    return [frame.tolist() for frame in found.ids]


def test_tud_campus_reaches_the_best_stock_tracker(data):
    detections, truth = (
        tracking.read_rows(data / f"mot/TUD-Campus/{name}.txt") for name in ("det", "gt")
    )
    found = tracking.engage_tracks(tracking.Sequence(detections, truth, 25))
    hota, idf1 = tracking.score(found, truth)
    assert hota >= 0.49 and idf1 >= 0.68


def test_the_paper_tracks_tud_campus_as_it_always_has(data):
    rows = track_mot(data / "mot/TUD-Campus/det.txt", 25, {"preset": "paper"})
    assert hashlib.sha256("".join(rows).encode()).hexdigest().startswith("20d8697222de057b")


def test_the_benchmark_counts_neither_ignored_people_nor_distractors():
    walker, sitter = [1, 1, 0, 0, 60, 120], [1, 2, 300, 0, 60, 120]
    truth = np.array([[*walker, 1, 1, 1], [*sitter, 0, 7, 1]], float)
    for found in ([walker], [walker, sitter]):
        assert tracking.score(np.array(found, float), truth) == pytest.approx((1, 1))
    stray = [1, 3, 600, 0, 60, 120]
    assert tracking.score(np.array([walker, stray], float), truth)[1] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("seen_frames", "settings", "is_kept"),
    [(3, {}, False), (6, {}, True), (3, {"n_init": 3}, True), (3, {"preset": "paper"}, True)],
)
def test_a_flicker_is_soon_forgotten(seen_frames, settings, is_kept):
    found = ids([[50]] * seen_frames + [[]] * 25 + [[50]] * 3, 25, **settings)
    assert found[-1] == [1 if is_kept else 2]


def test_a_flicker_does_not_take_the_box_of_an_older_track():
    found = ids([[50]] * 25 + [[50, 65]] * 3 + [[65]], 25)
    assert found[-2:] == [[1, 2], [1]]


def test_a_long_lost_track_does_not_take_the_box_of_a_passer_by():
    found = ids([[100, 130]] * 3 + [[130]] * 3 + [[105]], 1)
    assert found[-2:] == [[2], [2]]


def test_a_hidden_walker_is_expected_further_on():
    found = ids([[60 * second] * (not 5 < second < 8) for second in range(10)], 1)
    assert found[5] == found[-1] == [1]


def test_a_hidden_pupil_who_was_leaning_is_expected_in_the_seat():
    found = ids([[100]] * 5 + [[110]] + [[]] * 8 + [[100]] * 2, 1)
    assert found[0] == found[-1] == [1]


@pytest.mark.parametrize(("others", "camera_speed"), [(3, 4), (2, 0)])
def test_a_hidden_person_moves_with_the_camera_but_not_with_a_pair(others, camera_speed):
    def lefts(frame):
        moving_frames = max(frame - 25, 0)
        hidden = [50 + camera_speed * moving_frames] * (not 25 <= frame < 75)
        return hidden + [400 + 200 * n + (camera_speed or 4) * moving_frames for n in range(others)]

    found = ids(map(lefts, range(80)), 25)
    assert found[-1] == found[0]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("rate", [1, 30])
def test_no_box_outlives_its_person(rate, preset):
    ((only,),) = tracks(line(lambda t: [(50, 0.9, RED)] * (t < 4.5), rate, preset=preset))
    assert 3.9 < only["t"][-1] < 4.5 and all(only["observed"])


def test_the_default_keeps_tentative_boxes_and_fills_gaps():
    detections = line(lambda t: [(50 + 6 * t, 0.9, RED)] * (not 3.5 < t < 5.5))
    ((only,),) = tracks(detections)
    assert only["t"] == [frame["t"] for frame in detections["frames"]]
    assert only["observed"] == [not 3.5 < t < 5.5 for t in only["t"]]
    assert [box[0] for box in only["boxes"]] == pytest.approx(
        [50 + 6 * t for t in only["t"]], abs=0.01
    )


def test_the_paper_confirms_on_the_third_frame_and_fills_nothing():
    ((only,),) = tracks(line(lambda t: [(50, 0.9, RED)] * (not 2 < t < 8), 30, preset="paper"))
    assert only["t"][0] == pytest.approx(2 / 30, abs=1e-3)
    assert not any(2 < t < 8 for t in only["t"]) and only["t"][-1] > 9.9


def test_a_long_absence_is_not_filled_and_max_age_ends_the_id():
    detections = line(lambda t: [(50, 0.9, RED)] * (not 1.5 < t < 7.5))
    ((only,),) = tracks(detections)
    assert all(only["observed"])
    assert [one["id"] for one in tracks(detections, max_age=3.0)[0]] == [1, 2]


def test_flickers_and_weak_boxes_start_nothing_but_weak_boxes_continue():
    def people(t):
        return [(50, 0.9 if t < 2 else 0.55, RED), (300, 0.55, BLUE)] + [(500, 1, RED)] * (
            4.5 < t < 5.5
        )

    ((only,),) = tracks(line(people))
    assert len(only["t"]) == 11 and all(only["observed"])


def test_appearance_tells_who_came_back_to_a_seat():
    def returning(look):
        return line(lambda t: [(50, 0.9, RED if t < 3.5 else look)] * (not 3.5 < t < 6.5))

    assert [len(tracks(returning(look))[0]) for look in (RED, BLUE)] == [1, 2]


def test_the_motion_gate_keeps_a_twin_across_the_room_apart():
    assert len(tracks(line(lambda t: [(50 if t < 5 else 1100, 0.9, RED)], 30))[0]) == 2


def test_people_who_cross_keep_their_ids():
    (found,) = tracks(line(lambda t: [(50 + 40 * t, 0.9, RED), (450 - 40 * t, 0.9, BLUE)]))
    assert [(round(one["boxes"][0][0]), round(one["boxes"][-1][0])) for one in found] == [
        (50, 449),
        (450, 51),
    ]


def test_a_missed_pupil_does_not_take_the_neighbours_box():
    def people(t):
        return [(50, 0.9, RED)] * (round(t) != 5) + [(115, 0.9, RED)] * (round(t) != 4)

    (found,) = tracks(line(people))
    assert [{box[0] for box in one["boxes"]} for one in found] == [{50}, {115}]


def test_ids_carry_into_the_next_window_only():
    def people(t):
        return [(50, 0.9, RED)] * (t < 5) + [(300, 0.9, BLUE)]

    lines = [line(people, start=start) for start in (0, 10, 30)] + [
        line(people, start=40, clip="w")
    ]
    assert [[one["id"] for one in own] for own in tracks(*lines)] == [[1, 2], [2], [1], [1]]


def test_appearance_vectors_end_here():
    (result,) = track([line(lambda t: [(50, 0.9, RED)])])
    assert "appearance" not in str(result) and "frames" not in result


@pytest.mark.parametrize("separator", [",", ", ", ";", " ", "\t"])
def test_mot_text(engage, separator):
    rows = [[frame, -1, 10 + frame, 20, 30, 60, 0.9, -1, -1, -1] for frame in (5, 1, 2, 3, 6)]
    Path("det.txt").write_text("".join(separator.join(map(str, row)) + "\r\n\n" for row in rows))
    wanted = [f"{n},1,{10 + n}.00,20.00,30.00,60.00,1,-1,-1,-1" for n in range(1, 7)]
    assert engage("track", "det.txt", "--format", "mot").out.splitlines() == wanted


def test_mot_errors_and_outputs(engage):
    Path("det.txt").write_text("1,-1,1,2,3,4,0.9\n2,-1,1,2\n")
    Path("gt.txt").write_text("1,1,399,182,121,229,1,-1,-1,-1\n")
    assert "det.txt, line 2" in engage("track", "det.txt", "--format", "mot", status=1).err
    engage("track", "det.txt", "--format", "mot", "-o", "gt.txt", status=1)
    engage("track", "det.txt", "--format", "mot", "-o", "det.txt", status=2)
    assert Path("gt.txt").read_text().startswith("1,1,399")
