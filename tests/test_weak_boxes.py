"""Through the commands, a weak box continues a track and never starts one. Synthetic."""

import json
from pathlib import Path

import pytest
from fakes import WEAK_SCORE, blocks

TIMES = [0, 1, 2, 3, 4, 5]
"""Of the frames that the detector sees."""
FADING = 10
FAINT = 60


@pytest.fixture
def video(engage, quick):
    """One person is weak from 2.5 s on, and another always. Each moves a pixel a second."""
    return blocks(
        "v.mp4",
        5.1,
        people=lambda t: [FADING + t] if t < 2.5 else [],
        weak=lambda t: [FAINT + t] if t < 2.5 else [FADING + t, FAINT + t],
    )


def detections(engage, video, *flags):
    """Give each frame's scores, from left to right."""
    (line,) = engage("detect", video, *flags).lines
    assert [frame["t"] for frame in line["frames"]] == TIMES
    scores = []
    for frame in line["frames"]:
        people = sorted(zip(frame["boxes"], frame["scores"], strict=True))
        scores.append([score for _, score in people])
    return scores


def test_detect_reports_weak_boxes_unless_the_score_is_raised(engage, video):
    assert detections(engage, video) == [[1, WEAK_SCORE]] * 3 + [[WEAK_SCORE, WEAK_SCORE]] * 3
    assert detections(engage, video, "--score", 0.65) == [[1]] * 3 + [[]] * 3


@pytest.mark.parametrize("by_steps", [True, False], ids=["detect-track", "extract"])
@pytest.mark.parametrize(
    ("detect_flags", "track_flags", "wanted"),
    [
        pytest.param((), (), {FADING: TIMES}, id="continued-not-started"),
        pytest.param(("--score", 0.65), (), {FADING: TIMES[:3]}, id="dropped"),
        pytest.param((), ("--start-score", 0.55), {FADING: TIMES, FAINT: TIMES}, id="started"),
    ],
)
def test_the_tracks_of_weak_boxes(engage, video, by_steps, detect_flags, track_flags, wanted):
    track_flags = (*track_flags, "--max-cosine", 2)  # A block fades by changing its colour.
    if FAINT in wanted:  # The default waits for more windows, as test_seat_tracker.py shows.
        track_flags += ("--method" if by_steps else "--track-method", "deep-sort")
    if by_steps:
        engage("detect", video, *detect_flags, "-o", "detections.jsonl")
        (line,) = engage("track", "detections.jsonl", *track_flags).lines
    else:
        engage("extract", video, *detect_flags, *track_flags, "-o", "features")
        line = json.loads(Path("features/tracks.jsonl").read_text())
    tracks = sorted(line["tracks"], key=lambda track: track["boxes"][0])
    for track, (first_x, times) in zip(tracks, wanted.items(), strict=True):
        assert track["t"] == times and all(track["observed"])
        left_edges = [box[0] for box in track["boxes"]]
        # The middle frame's box stands for the others while little changes.
        assert left_edges == pytest.approx([first_x + t for t in times], abs=4)
