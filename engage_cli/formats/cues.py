"""The channels of pose and face stores by name, whichever tool measured them."""

import numpy as np

from engage_cli.formats.channels import PRESENT, channel
from engage_cli.formats.store import Entry
from engage_cli.runtime.arrays import Floats, Mask

JOINTS = (
    "nose",
    "left_eye",
    "right_eye",
    "left_ear",
    "right_ear",
    "left_shoulder",
    "right_shoulder",
    "left_elbow",
    "right_elbow",
    "left_wrist",
    "right_wrist",
)
"""COCO's first eleven keypoints, in its order."""


def _left_and_right(joint: str) -> list[int]:
    return [JOINTS.index(f"left_{joint}"), JOINTS.index(f"right_{joint}")]


# Positions on the joint axis of `keypoints`.
NOSE = JOINTS.index("nose")
EYES = _left_and_right("eye")
EARS = _left_and_right("ear")
SHOULDERS = _left_and_right("shoulder")
ELBOWS = _left_and_right("elbow")
WRISTS = _left_and_right("wrist")

FOUND = "found"
CONFIDENCE = "confidence"
LAST = [FOUND, PRESENT]
"""Both kinds end with whether the model found something, and whether the track is in view."""

_JOINT_PARTS = ("x", "y", CONFIDENCE)
POSE = [f"{joint}_{part}" for joint in JOINTS for part in _JOINT_PARTS]

# The channels of a face, named as OpenFace names them.
GAZE_VECTORS = ["gaze_0_x", "gaze_0_y", "gaze_0_z", "gaze_1_x", "gaze_1_y", "gaze_1_z"]
GAZE_ANGLES = ["gaze_angle_x", "gaze_angle_y"]
GAZE = [*GAZE_VECTORS, *GAZE_ANGLES]
HEAD_POSITION = ["pose_Tx", "pose_Ty", "pose_Tz"]
HEAD_ANGLES = ["pose_Rx", "pose_Ry", "pose_Rz"]
"""Pitch, yaw and roll, in radians."""
HEAD = [*HEAD_POSITION, *HEAD_ANGLES]
FACE_CUES = ("gaze", "head", "au")


def cue_spans(actions: int) -> dict[str, list[int]]:
    """Lay out the cues of a face store.

    Args:
        actions: How many action units or blendshapes the tool gives.

    Returns:
        For each of `FACE_CUES`, its first channel and the one after its last.
    """
    spans = {}
    start = 0
    for name, width in zip(FACE_CUES, (len(GAZE), len(HEAD), actions), strict=True):
        spans[name] = [start, start + width]
        start += width
    return spans


def is_found(entry: Entry) -> Mask:
    """Say where the model found a pose or a face.

    Args:
        entry: A clip of a pose or face store.

    Returns:
        (students, steps).
    """
    return np.asarray(channel(entry, FOUND) > 0)


def is_present(entry: Entry) -> Mask:
    """Say where each student's track is in view.

    Args:
        entry: A clip of a pose, face or tubes store.

    Returns:
        (students, steps).
    """
    return np.asarray(channel(entry, PRESENT) > 0)


def confidence(face: Entry) -> Floats:
    """Give how sure the tool is of each face.

    Args:
        face: A clip of a face store.

    Returns:
        (students, steps), from 0 to 1. At 0, at most the head's pose is known.
    """
    return channel(face, CONFIDENCE)


def cue_channels(face: Entry, name: str) -> list[str]:
    """Name the channels that `face_cue` gives.

    Args:
        face: A clip of a face store.
        name: One of `FACE_CUES`.

    Returns:
        The names, in order.
    """
    return face.attrs["channels"][_span(face, name)]


def face_cue(face: Entry, name: str) -> Floats:
    """Give the channels of one cue.

    Args:
        face: A clip of a face store.
        name: One of `FACE_CUES`.

    Returns:
        (students, steps, channels), with NaN where the cue is unknown.
    """
    known = is_found(face)
    if name != "head":
        known = known & (confidence(face) > 0)
    return np.where(known[..., None], face.data[..., _span(face, name)], np.nan)


def gaze_angles(face: Entry) -> Floats:
    """Give where the eyes point.

    Args:
        face: A clip of a face store.

    Returns:
        (students, steps, 2): `GAZE_ANGLES` in radians, with NaN where they are unknown.
    """
    return face_cue(face, "gaze")[..., GAZE.index(GAZE_ANGLES[0]) :]


def head_angles(face: Entry) -> Floats:
    """Give how the head is turned.

    Args:
        face: A clip of a face store.

    Returns:
        (students, steps, 3): pitch, yaw and roll in radians, with NaN where they are unknown.
    """
    return face_cue(face, "head")[..., HEAD.index(HEAD_ANGLES[0]) :]


def _span(face: Entry, cue: str) -> slice:
    start, stop = face.attrs["cues"][cue]
    return slice(start, stop)


def keypoints(pose: Entry) -> Floats:
    """Give the joints of each student, without copying them.

    Args:
        pose: A clip of a pose store.

    Returns:
        (students, steps, joints, 3): x and y in frame pixels, and a confidence that is 0 where
        there is no pose.
    """
    start = pose.attrs["channels"].index(POSE[0])
    values = pose.data[..., start : start + len(POSE)]
    return values.reshape(*values.shape[:2], len(JOINTS), len(_JOINT_PARTS))


def at_times(entry: Entry, values: Floats, moments: Floats) -> Floats:
    """Take values at the entry's steps that are nearest to some moments.

    Args:
        entry: A clip that has `times`.
        values: (students, steps, ...), a value for each of those times.
        moments: Seconds from the clip's start.

    Returns:
        (students, moments, ...).
    """
    times = np.array(entry.attrs["times"])
    midpoints = (times[1:] + times[:-1]) / 2
    return np.asarray(values[:, np.searchsorted(midpoints, moments)])
