"""Pose and face as a model sees them: tokens for each step, and summaries of a clip.

Every feature is the same for a mirror image, so it does not matter where the camera stands.
"""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from engage_cli.formats import cues
from engage_cli.formats.store import Entries, Entry
from engage_cli.measures.posture import SURE, body_frame
from engage_cli.runtime.arrays import Floats

_REACH = 3.0
"""How far from the neck a joint can be, in the units of `body_frame`."""
_HANGING_ARM = (0.6, -1.2)
"""Where a wrist or an elbow that is out of sight is taken to be, in the same units."""
_LEAST_CONFIDENCE = SURE / 2
"""Up to this, a joint's place is unknown."""


class Cue(NamedTuple):
    """What a model gets of the pose, the gaze, the head or the action units."""

    tokens: Floats
    """(students, moments, features + 1). The last is 1 where the cue is unknown, and others 0."""
    summary: Floats
    """(3 * features,), NaN where unknown."""


def _tilt(pair: Floats) -> Floats:
    """Give the angle from level of the line between two joints, (students, steps, 2, 2)."""
    across, up = np.moveaxis(np.diff(pair, axis=2)[:, :, 0], -1, 0)
    return np.asarray(np.arctan2(np.abs(up), np.abs(across)))


def _pose_series(pose: Entry) -> Floats:
    """Give (students, steps, features), and NaN where no pose was found."""
    points = cues.keypoints(pose)
    _, _, confidence = np.moveaxis(points, -1, 0)
    about_the_neck = body_frame(points).clip(-_REACH, _REACH)
    body = np.where(confidence[..., None] > _LEAST_CONFIDENCE, about_the_neck, np.nan)
    _, body_y = np.moveaxis(body, -1, 0)
    arms = np.where(np.isnan(body), _HANGING_ARM, body)
    arm_x, arm_y = np.moveaxis(arms, -1, 0)
    nose_or_neck = np.nan_to_num(body[:, :, [cues.NOSE]])

    # Each of these is (students, steps, 2). Sorting makes "left, right" into "lesser, greater".
    of_both_arms = (
        arm_y[:, :, cues.WRISTS],
        np.abs(arm_x[:, :, cues.WRISTS]),
        arm_y[:, :, cues.ELBOWS],
        np.linalg.norm(arms[:, :, cues.WRISTS] - nose_or_neck, axis=3),
        confidence[:, :, cues.WRISTS],
        confidence[:, :, cues.ELBOWS],
    )
    nod = body_y[:, :, cues.NOSE] - body_y[:, :, cues.EARS].mean(2)
    series = np.dstack(
        [
            *(np.sort(pair, 2) for pair in of_both_arms),
            _tilt(body[:, :, cues.EYES]),
            _tilt(body[:, :, cues.SHOULDERS]),
            np.abs(body[:, :, cues.NOSE]),
            nod,
        ]
    )
    return np.where(cues.is_found(pose)[..., None], series, np.nan)


@cache
def _sideless(names: tuple[str, ...]) -> Floats:
    """Give the matrix that averages each left blendshape with its right one."""
    positions_by_name = defaultdict(list)
    for position, name in enumerate(names):
        positions_by_name[re.sub("(Left|Right)$", "", name)].append(position)
    columns = [
        np.isin(range(len(names)), positions) / len(positions)
        for positions in positions_by_name.values()
    ]
    return np.array(columns).T


def _by_name(face: Entry, cue: str, names: list[str]) -> dict[str, Floats]:
    """Give (students, steps) for each channel of a face's cue."""
    return dict(zip(names, np.moveaxis(cues.face_cue(face, cue), -1, 0), strict=True))


def _face_series(face: Entry) -> dict[str, Floats]:
    """Give (students, steps, features) by cue, and NaN where it is unknown."""
    gaze = _by_name(face, "gaze", cues.GAZE)
    head = _by_name(face, "head", cues.HEAD)
    pitch, yaw, roll = head["pose_Rx"], head["pose_Ry"], head["pose_Rz"]
    action_names = tuple(face.attrs["channels"][slice(*face.attrs["cues"]["au"])])
    return {
        "gaze": np.dstack([np.abs(gaze["gaze_angle_x"]), gaze["gaze_angle_y"]]),
        "head": np.dstack([pitch, np.abs(yaw), np.abs(roll), cues.is_found(face)]),
        "au": np.sqrt(cues.face_cue(face, "au").clip(0) @ _sideless(action_names)),
    }


def _statistics(series: Floats) -> Floats:
    """Give each feature's mean, deviation and peak over time, as the mean over the students."""
    known = np.isfinite(series)
    known_steps = known.sum(1)
    values = np.where(known, series, 0)
    with np.errstate(invalid="ignore"):  # What is never known is 0 / 0, which is NaN.
        mean = values.sum(1) / known_steps
        deviation = np.sqrt(((values**2).sum(1) / known_steps - mean**2).clip(0))
        peak = np.where(known, series, -np.inf).max(1, initial=-np.inf)
        by_student = np.c_[mean, deviation, np.where(known_steps > 0, peak, np.nan)]
        return np.asarray(np.nansum(by_student, 0) / np.isfinite(by_student).sum(0), np.float32)


def _cue(entry: Entry, series: Floats, moments: Floats) -> Cue:
    sampled = cues.at_times(entry, series, moments)
    is_unknown = np.isnan(sampled[..., 0])
    tokens = np.dstack([np.nan_to_num(sampled), is_unknown]).astype(np.float32)
    return Cue(tokens, _statistics(series))


def read_cues(entries: Entries, moments: Floats) -> dict[str, Cue]:
    """Turn a clip's pose and face into a model's features.

    Args:
        entries: The clip. Kinds other than pose and face are passed over.
        moments: When to take tokens, in seconds from the clip's start.

    Returns:
        By name: "pose" if there is a pose, and "gaze", "head" and "au" if there is a face.
    """
    by_name = {}
    if pose := entries.get("pose"):
        by_name["pose"] = _cue(pose, _pose_series(pose), moments)
    if face := entries.get("face"):
        for name, series in _face_series(face).items():
            by_name[name] = _cue(face, series, moments)
    return by_name
