"""How well the tracker keeps people's ids on public sequences, beside three stock trackers.

python benchmarks/tracking.py SEQUENCES

SEQUENCES is a folder in MOTChallenge's layout. Each sequence in it has `det/det.txt`, `gt/gt.txt`
and a `seqinfo.ini` with its `frameRate`, and needs no frames. SORT, ByteTrack and OC-SORT are
scored if Roboflow's `trackers` package can be imported.
"""

import argparse
import configparser
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from trackeval.metrics import HOTA, Identity

from engage_cli.steps.track import track_mot
from engage_cli.tracking.boxes import overlaps

# The columns of MOTChallenge text. In ground truth, a score of 0 means that the box does not count.
FRAME, ID, LEFT, TOP, WIDTH, HEIGHT, SCORE, CLASS = range(8)
COLUMNS_WITH_CLASSES = 9
"""Ground truth has so many from MOT16 on, and ten without a class before."""
DISTRACTORS = (2, 7, 8, 12)
"""Riders, people who sit or lie, likenesses and reflections: neither right nor wrong to follow."""
DISTRACTOR_OVERLAP = 0.5

LOW_RATES = (2, 1)
"""In frames a second. Classrooms are detected at about 1."""
THINNED_COPIES = 4
"""A thinned sequence is short, so its score is the mean of copies that start on other frames."""
STOCK = {"SORT": "SORTTracker", "ByteTrack": "ByteTrackTracker", "OC-SORT": "OCSORTTracker"}


class Sequence(NamedTuple):
    """Detections and ground truth, as tables of MOTChallenge rows."""

    detections: np.ndarray
    truth: np.ndarray
    fps: float


def read_rows(source):
    return np.loadtxt(source, delimiter=",", ndmin=2)


def read_sequence(folder):
    info = configparser.ConfigParser()
    info.read_string((folder / "seqinfo.ini").read_text())
    fps = info.getfloat("Sequence", "frameRate")
    return Sequence(read_rows(folder / "det/det.txt"), read_rows(folder / "gt/gt.txt"), fps)


def thinned(sequence, rate):
    """Give copies that keep every nth frame, at about `rate` frames a second."""
    step = max(round(sequence.fps / rate), 1)

    def thin(rows, first):
        kept = rows[(rows[:, FRAME] - 1) % step == first]
        kept[:, FRAME] = (kept[:, FRAME] - 1) // step + 1
        return kept

    firsts = sorted({copy * step // THINNED_COPIES for copy in range(THINNED_COPIES)})
    return [
        Sequence(thin(sequence.detections, first), thin(sequence.truth, first), sequence.fps / step)
        for first in firsts
    ]


def corners(rows):
    top_left = rows[:, [LEFT, TOP]]
    return np.c_[top_left, top_left + rows[:, [WIDTH, HEIGHT]]]


def by_frame(rows, frame_count):
    rows = rows[np.argsort(rows[:, FRAME], kind="stable")]
    return np.split(rows, np.searchsorted(rows[:, FRAME], np.arange(2, frame_count + 2)))[:-1]


def engage_tracks(sequence, settings=None):
    """Track as `engage track --format mot` does."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "det.txt")
        np.savetxt(file, sequence.detections, "%.10g", ",")
        rows = list(track_mot(file, sequence.fps, settings))
    return read_rows(rows) if rows else np.empty((0, SCORE))


def stock_tracks(sequence, name):
    """Track with one of `STOCK`, which is told the frame rate and nothing else."""
    import supervision
    import trackers

    tracker = getattr(trackers, STOCK[name])(frame_rate=sequence.fps)
    frames = by_frame(sequence.detections, int(sequence.detections[:, FRAME].max()))
    rows = []
    for number, frame in enumerate(frames, 1):
        found = tracker.update(supervision.Detections(corners(frame), confidence=frame[:, SCORE]))
        for (x1, y1, x2, y2), track_id in zip(found.xyxy, found.tracker_id, strict=True):
            if track_id >= 0:
                rows.append([number, track_id, x1, y1, x2 - x1, y2 - y1])
    return np.reshape(rows, (-1, SCORE))


def without_distractors(tracks, truth):
    """Drop a frame's boxes that are on distractors, as MOTChallenge does from MOT16 on."""
    overlap = overlaps(corners(truth), corners(tracks))
    overlap[overlap < DISTRACTOR_OVERLAP] = 0
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    distracted = (overlap[rows, columns] > 0) & np.isin(truth[rows, CLASS], DISTRACTORS)
    return np.delete(tracks, columns[distracted], 0)


def score(tracks, truth):
    """Give HOTA and IDF1, by TrackEval."""
    frame_count = int(max(truth[:, FRAME].max(), tracks[:, FRAME].max(initial=0)))
    true_frames, tracked_frames = by_frame(truth, frame_count), by_frame(tracks, frame_count)
    if truth.shape[1] == COLUMNS_WITH_CLASSES:
        tracked_frames = list(map(without_distractors, tracked_frames, true_frames))
    true_frames = [frame[frame[:, SCORE] != 0] for frame in true_frames]

    data = {"num_timesteps": frame_count}
    for side, frames in {"gt": true_frames, "tracker": tracked_frames}.items():
        ids = np.unique(np.concatenate(frames)[:, ID])
        data[f"{side}_ids"] = [np.searchsorted(ids, frame[:, ID]) for frame in frames]
        data[f"num_{side}_ids"] = len(ids)
        data[f"num_{side}_dets"] = sum(map(len, frames))
    data["similarity_scores"] = list(
        map(overlaps, map(corners, true_frames), map(corners, tracked_frames))
    )
    identity = Identity({"PRINT_CONFIG": False}).eval_sequence(data)
    return HOTA().eval_sequence(data)["HOTA"].mean(), identity["IDF1"]


def scores(tracker, sequences, rate=None):
    """Give (sequences, 2): HOTA and IDF1, at the sequences' own rates or thinned to `rate`."""
    results = []
    for sequence in sequences:
        copies = thinned(sequence, rate) if rate else [sequence]
        results.append(np.mean([score(tracker(copy), copy.truth) for copy in copies], 0))
    return np.array(results)


def frames_a_second(folders, sequences):
    """Time `track_mot`, with its reading and writing of text."""
    began = time.process_time()
    for folder, sequence in zip(folders, sequences, strict=True):
        list(track_mot(folder / "det/det.txt", sequence.fps))
    frame_count = sum(sequence.detections[:, FRAME].max() for sequence in sequences)
    return frame_count / (time.process_time() - began)


def print_row(name, results):
    print(f"| {name} |", *(f"{hota:.3f} / {idf1:.3f} |" for hota, idf1 in results), flush=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sequences", type=Path)
    root = parser.parse_args().sequences
    folders = sorted(truth.parents[1] for truth in root.glob("*/gt/gt.txt"))
    if not folders:
        parser.error(f"{root} holds no SEQUENCE/gt/gt.txt.")
    sequences = [read_sequence(folder) for folder in folders]

    trackers = {
        "default": engage_tracks,
        "`--max-gap 0`": partial(engage_tracks, settings={"track": {"max_gap": 0}}),
        "`--preset paper`": partial(engage_tracks, settings={"preset": "paper"}),
    }
    if find_spec("trackers"):
        trackers.update({name: partial(stock_tracks, name=name) for name in STOCK})

    print("| HOTA / IDF1 |", *(f"{name} |" for name in trackers))
    print("| --- " * (len(trackers) + 1) + "|")
    results = np.stack([scores(tracker, sequences) for tracker in trackers.values()], 1)
    for folder, row in zip(folders, results, strict=True):
        print_row(folder.name, row)
    print_row("mean", results.mean(0))
    for rate in LOW_RATES:
        means = [scores(tracker, sequences, rate).mean(0) for tracker in trackers.values()]
        print_row(f"mean, thinned to {rate} a second", means)
    print(f"\ntrack: {frames_a_second(folders, sequences):.0f} frames a second")


if __name__ == "__main__":
    main()
