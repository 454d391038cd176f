"""The channels of pose and face stores, whichever tool measured them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.store import Entry

JOINTS = (
    "nose",
    *(
        f"{side}_{joint}"
        for joint in ("eye", "ear", "shoulder", "elbow", "wrist")
        for side in ("left", "right")
    ),
)
"""COCO's first eleven keypoints, in its order."""
NOSE, EYES, EARS, SHOULDERS, ELBOWS, WRISTS = 0, [1, 2], [3, 4], [5, 6], [7, 8], [9, 10]
POSE = [f"{joint}_{part}" for joint in JOINTS for part in ("x", "y", "confidence")]

GAZE = [*(f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"), "gaze_angle_x", "gaze_angle_y"]
HEAD = [f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"]
FACE_CUES = ("gaze", "head", "au")
LAST = ["found", "present"]
"""Both kinds end with whether the model found something, and whether the track is in view."""


def cue_spans(actions: int) -> dict[str, list[int]]:
    """Give each cue's first channel and the one after its last."""
    edges = np.cumsum([0, len(GAZE), len(HEAD), actions]).tolist()
    return {name: edges[n : n + 2] for n, name in enumerate(FACE_CUES)}


def is_found(entry: Entry) -> NDArray[np.bool_]:
    return np.asarray(entry.data[..., -2] > 0)


def face_cue(face: Entry, name: str) -> NDArray[Any]:
    """Give (students, steps, channels), or NaN. At a confidence of 0 only the head is known."""
    known = is_found(face) & ((face.data[..., -3] > 0) | (name == "head"))
    return np.where(known[..., None], face.data[..., slice(*face.attrs["cues"][name])], np.nan)


def keypoints(pose: Entry) -> NDArray[Any]:
    """Give (students, steps, joints, 3), with a confidence of 0 where there is no pose."""
    return pose.data[..., : len(POSE)].reshape(*pose.data.shape[:2], len(JOINTS), 3)


def at_times(entry: Entry, values: NDArray[Any], moments: NDArray[Any]) -> NDArray[Any]:
    """Take `values` (students, steps, ...) of an entry at the steps nearest to the moments."""
    times = np.array(entry.attrs["times"])
    return np.asarray(values[:, np.searchsorted((times[1:] + times[:-1]) / 2, moments)])
