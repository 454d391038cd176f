"""`render --style clear`, and where tags go in a crowd. Synthetic."""

from pathlib import Path

import numpy as np
from fakes import blocks, spoil
from footage import read_video, write_video
from PIL import Image

from engage_cli.report.tag_places import place_tags
from engage_cli.tracking.boxes import overlaps


def likeness(original, rendered):
    """Correlate the first frames, above the caption."""
    drawn = Image.fromarray(read_video(rendered)[0][0]).convert("L")
    scaled = np.asarray(drawn.resize(original.shape[::-1], Image.Resampling.BOX))
    return np.corrcoef(scaled[:300].ravel(), original[:300].ravel())[0, 1]


def test_the_real_picture_is_shown_on_request_only(engage, quick):
    grain = np.random.default_rng(0).integers(60, 200, (360, 640), np.uint8)
    write_video("v.mp4", [np.dstack([grain] * 3)] * 2)
    engage("run", "v.mp4", "-o", "out")
    record = Path("out/run.json").read_text()
    said = engage("render", "out", "--style", "clear", "--quiet", "-o", "clear.mp4").err
    assert "clear.mp4 shows the students" in said
    assert "shows the students" not in engage("render", "out", "-o", "next.mp4").err
    assert Path("out/run.json").read_text() == record
    assert likeness(grain, "clear.mp4") > 0.8 and likeness(grain, "next.mp4") < 0.2


def test_a_damaged_window_is_named_and_the_others_are_drawn(engage, quick):
    spoil(blocks("v.mp4", 30, options={"g": "10"}), 15)
    said = engage("render", "v.mp4", "--start", 9, "--seconds", 12, "-o", "c.mp4", status=3).err
    assert "v@000010" in said and len(read_video("c.mp4")[0]) == 20


def test_tags_of_rows_cover_no_face_and_no_other_tag():
    corners = np.array([(70 * n + 35 * (row % 2), 50 * row) for row in range(5) for n in range(7)])
    boxes = np.tile(corners, 2) + np.array([0.0, 0, 70, 110])
    faces = np.tile(corners, 2) + np.array([20.0, 8, 50, 42])
    sizes = np.tile([22.0, 15.0], (len(boxes), 1))
    centres = corners + place_tags(boxes, sizes) * (70, 110)
    tags = np.c_[centres - sizes / 2, centres + sizes / 2]
    assert overlaps(tags, faces).max() < 0.02
    assert np.count_nonzero(overlaps(tags, tags)) == len(tags)
