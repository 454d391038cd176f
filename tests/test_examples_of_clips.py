"""What the default model sees of a student: the scene under their box, and how they move."""

import numpy as np
import pytest
from fakes import feature_entries, header

from engage_cli.formats.channels import Tubes, grid_channels
from engage_cli.formats.store import Entry
from engage_cli.learning.examples import make_example
from engage_cli.learning.looks import student_looks
from engage_cli.learning.movement import student_movement
from engage_cli.learning.students import prominence

CHANNELS = grid_channels(3)
STILL = np.log(0.01)
"""The log speed of a cell in which nothing moves."""
# Where each kind of feature lies in a student's movement.
MEAN_SPEED = slice(0, 6)
PEAK_SPEED = slice(6, 12)
SIDEWAYS = slice(12, 15)
VERTICAL = slice(15, 18)
SHAPE = slice(18, 20)
# In frame sides. On the 4 by 6 patches of `scene_of`, each covers 2 by 3.
TOP_LEFT = [0, 0, 0.5, 0.5]
BOTTOM_RIGHT = [0.5, 0.5, 1, 1]


def tubes_of(*boxes, **channels):
    """Each student has a box for each step, or None where unseen. Other channels go by name."""
    data = np.zeros((len(boxes), len(boxes[0]), len(CHANNELS)), np.float32)
    for name, values in channels.items():
        data[..., CHANNELS.index(name)] = values
    for steps, track in zip(data, boxes, strict=True):
        for token, box in zip(steps, track, strict=True):
            if box is None:
                token[:] = 0
            else:
                token[CHANNELS.index("x1") :] = [*box, 1]
    students = list(range(1, len(boxes) + 1))
    return Tubes(
        Entry({**header("a"), "channels": CHANNELS, "rate": 1, "students": students}, data)
    )


def scene_of(times=(0,), region=(0, 0, 96, 64)):
    """Each of the 4 by 6 patches holds its column and its row. The whole frame's token is 99."""
    rows, columns = np.divmod(np.arange(24), 6)
    tokens = np.vstack([[99, 99], np.c_[columns, rows]])
    attrs = {**header("a"), "grid": [4, 6], "times": list(times), "region": list(region)}
    return Entry(attrs, np.float16([tokens] * len(times)))


def test_a_look_is_the_middle_of_the_box_and_its_contrast_the_range():
    looks = student_looks(tubes_of([TOP_LEFT], [BOTTOM_RIGHT]), scene_of())
    np.testing.assert_allclose(looks, [[1, 0.5, 2, 1], [4, 2.5, 2, 1]], atol=1e-5)


def test_a_patch_counts_by_how_much_of_it_the_box_covers():
    a_quarter_patch_right = [1 / 24, 0, 13 / 24, 0.5]
    looks = student_looks(tubes_of([a_quarter_patch_right]), scene_of())
    np.testing.assert_allclose(looks, [[1.25, 0.5, 2, 1]], atol=1e-5)


def test_a_small_thing_at_the_edge_of_the_box_shows_in_the_contrast_alone():
    scene = scene_of()
    scene.data[:] = 0
    scene.data[0, 1] = [8, 0]  # The top left patch.
    looks = student_looks(tubes_of([TOP_LEFT], [BOTTOM_RIGHT]), scene)
    np.testing.assert_allclose(looks, [[0, 0, 8, 0], [0, 0, 0, 0]], atol=1e-5)


def test_the_grid_may_cover_only_a_part_of_the_frame():
    looks = student_looks(tubes_of([BOTTOM_RIGHT]), scene_of(region=(48, 32, 96, 64)))
    np.testing.assert_allclose(looks, [[2.5, 1.5, 4, 2]], atol=1e-5)


def test_each_frame_takes_the_box_of_the_nearest_step_at_which_the_student_is_seen():
    walker = [None, TOP_LEFT, BOTTOM_RIGHT, None, None]
    looks = [student_looks(tubes_of(walker), scene_of(times)) for times in ([0], [4], [0, 4])]
    wanted = [[1, 0.5, 2, 1], [4, 2.5, 2, 1], [2.5, 1.5, 5, 3]]
    np.testing.assert_allclose(np.vstack(looks), wanted, atol=1e-5)


def test_a_raised_hand_moves_a_top_corner_and_nothing_else():
    tubes = tubes_of([TOP_LEFT] * 2, v_02=[-0.99, 0], speed_02=[0.99, 0])
    (movement,) = student_movement(tubes)
    # A corner is averaged with the one across from it, which is still.
    peak = (np.log(1) + STILL) / 2
    assert movement[PEAK_SPEED] == pytest.approx([peak, *[STILL] * 5])
    assert movement[MEAN_SPEED] == pytest.approx([(peak + STILL) / 2, *[STILL] * 5])
    assert movement[VERTICAL] == pytest.approx([np.log(0.99 / 3 / 2 + 0.01), STILL, STILL])
    assert movement[SIDEWAYS] == pytest.approx([STILL] * 3)
    assert movement[SHAPE] == pytest.approx([0, 0])


def test_writing_moves_the_middle_of_the_bottom_row_sideways():
    (movement,) = student_movement(tubes_of([TOP_LEFT] * 2, u_21=[0.09, -0.09], speed_21=0.09))
    assert movement[MEAN_SPEED] == pytest.approx([*[STILL] * 5, np.log(0.1)])
    assert movement[SIDEWAYS] == pytest.approx([STILL, STILL, np.log(0.04)])
    assert movement[VERTICAL] == pytest.approx([STILL] * 3)


def test_standing_up_changes_the_height_of_the_box():
    (movement,) = student_movement(tubes_of([[0, 0.5, 0.25, 0.75], [0, 0, 0.25, 0.75]]))
    assert movement[SHAPE] == pytest.approx([0, 0.25 / 0.5])


def test_a_mirror_image_moves_alike_and_one_upside_down_does_not():
    u, v = np.random.default_rng(0).normal(size=(2, 3, 3, 4))
    boxes = np.array([[0.1, 0.2, 0.3 + step / 20, 0.8] for step in range(4)])

    def movement(u, v, boxes):
        channels = {}
        for part, cells in {"u": u, "v": v, "speed": np.hypot(u, v)}.items():
            for row, column in np.ndindex(3, 3):
                channels[f"{part}_{row}{column}"] = cells[row, column]
        return student_movement(tubes_of(boxes, **channels))

    x1, y1, x2, y2 = boxes.T
    mirrored = movement(-u[:, ::-1], v[:, ::-1], np.c_[1 - x2, y1, 1 - x1, y2])
    upside_down = movement(u[::-1], -v[::-1], np.c_[x1, 1 - y2, x2, 1 - y1])
    np.testing.assert_allclose(mirrored, movement(u, v, boxes), atol=1e-5)
    assert np.abs(upside_down - movement(u, v, boxes)).max() > 0.1


def test_time_out_of_view_is_not_stillness():
    always, sometimes, never = [TOP_LEFT] * 3, [None, TOP_LEFT, None], [None] * 3
    movement = student_movement(tubes_of(always, sometimes, never, u_11=0.5, speed_11=0.5))
    assert len(movement) == 2
    np.testing.assert_allclose(movement[0], movement[1], atol=1e-6)


def test_the_papers_tokens_give_the_mean_and_peak_size_of_u_and_v():
    entries = feature_entries("a", np.array([[[0.09, 0], [-0.29, 0]]]), [0])
    (movement,) = student_movement(Tubes(entries["tubes"]))
    assert movement == pytest.approx([np.log(0.2), STILL, np.log(0.3), STILL])


def test_prominence_is_the_area_times_the_share_of_the_time_in_view():
    tubes = tubes_of([TOP_LEFT, None], [[0, 0, 0.5, 1]] * 2, [None, None])
    assert prominence({"tubes": tubes.entry}) == pytest.approx([0.125, 0.5, 0])


def test_a_clips_summary_is_of_the_students_who_are_seen():
    tubes = tubes_of([TOP_LEFT], [BOTTOM_RIGHT], [None], speed_11=[[0.99], [0], [0]])
    example = make_example({"tubes": tubes.entry, "scene": scene_of()})
    assert (example.motion.shape, example.looks.shape) == ((3, 1, 31), (3, 4))
    assert example.header == header("a")
    assert example.summary["scene"] == pytest.approx([99, 99])
    assert example.summary["look"] == pytest.approx([2.5, 1.5])
    assert example.summary["contrast"] == pytest.approx([2, 1])
    mean, peak, students = np.split(example.summary["motion"], [20, 40])
    middle_cell = 3
    assert (mean[middle_cell], peak[middle_cell]) == pytest.approx((STILL / 2, 0), abs=1e-6)
    assert students == pytest.approx([np.log(1 + 2)])
