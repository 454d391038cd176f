"""Pose and face as a model sees them: tokens for each step, and summaries of a clip."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import numpy as np

from engage_cli.formats import cues
from engage_cli.formats.store import Entry
from engage_cli.measures.posture import SURE, body_frame
from engage_cli.runtime.arrays import Floats

_REACH = 3.0


def _pose(pose: Entry) -> Floats:
    """Give (students, steps, joints, 3) about the neck. An unsure joint is NaN."""
    points = cues.keypoints(pose)
    body = np.where(points[..., 2:] > SURE / 2, body_frame(points).clip(-_REACH, _REACH), np.nan)
    return np.concatenate([body, points[..., 2:]], 3)


def _pose_series(pose: Entry) -> Floats:
    """The same for a mirror image: of two hands, the higher and the lower."""
    points = _pose(pose)
    body, nose = points[..., :2], points[:, :, [cues.NOSE], :2]
    # An arm that is out of sight hangs down.
    arms = np.where(np.isnan(body), (0.6, -1.2), body)
    wrists, elbows = arms[:, :, cues.WRISTS], arms[:, :, cues.ELBOWS]
    eyes, shoulders = (
        np.diff(body[:, :, pair], axis=2)[:, :, 0] for pair in (cues.EYES, cues.SHOULDERS)
    )
    tilts = [np.arctan2(np.abs(line[..., 1]), np.abs(line[..., 0])) for line in (eyes, shoulders)]
    pairs = (
        wrists[..., 1],
        np.abs(wrists[..., 0]),
        elbows[..., 1],
        np.linalg.norm(wrists - np.nan_to_num(nose), axis=3),
        points[:, :, cues.WRISTS, 2],
        points[:, :, cues.ELBOWS, 2],
    )
    nod = nose[:, :, 0, 1] - body[:, :, cues.EARS, 1].mean(2)
    series = np.dstack([*(np.sort(pair, 2) for pair in pairs), *tilts, np.abs(nose[:, :, 0]), nod])
    return np.where(cues.is_found(pose)[..., None], series, np.nan)


@cache
def _sideless(names: tuple[str, ...]) -> Floats:
    """Give the matrix that averages each left blendshape with its right one."""
    groups = defaultdict(list)
    for number, name in enumerate(names):
        groups[re.sub("(Left|Right)$", "", name)].append(number)
    return np.array([np.isin(range(len(names)), own) / len(own) for own in groups.values()]).T


def _face_series(face: Entry) -> dict[str, Floats]:
    names = tuple(face.attrs["channels"][slice(*face.attrs["cues"]["au"])])
    head, gaze = cues.face_cue(face, "head"), cues.face_cue(face, "gaze")[..., -2:]
    return {
        "gaze": np.dstack([np.abs(gaze[..., 0]), gaze[..., 1]]),
        "head": np.dstack([head[..., 3], np.abs(head[..., 4:]), cues.is_found(face)]),
        "au": np.sqrt(cues.face_cue(face, "au").clip(0) @ _sideless(names)),
    }


def _series(entries: Mapping[str, Entry]) -> dict[str, tuple[Entry, Floats]]:
    found = {}
    if pose := entries.get("pose"):
        found["pose"] = pose, _pose_series(pose)
    if face := entries.get("face"):
        found.update({name: (face, own) for name, own in _face_series(face).items()})
    return found


def _statistics(series: Floats) -> Floats:
    """Give each feature's mean, deviation and most over time, as the mean over the students."""
    known = np.isfinite(series)
    number, values = known.sum(1), np.where(known, series, 0)
    with np.errstate(invalid="ignore"):
        mean = values.sum(1) / number
        spread = np.sqrt(((values**2).sum(1) / number - mean**2).clip(0))
        most = np.where(
            number > 0, np.where(known, series, -np.inf).max(1, initial=-np.inf), np.nan
        )
        each = np.c_[mean, spread, most]
        return np.asarray(np.nansum(each, 0) / np.isfinite(each).sum(0), np.float32)


def read_cues(
    entries: Mapping[str, Entry], moments: Floats
) -> tuple[list[Floats], dict[str, Floats]]:
    """Give tokens (students, steps, channels) at the moments, and a summary, for each cue."""
    tokens, summary = [], {}
    for name, (entry, series) in _series(entries).items():
        summary[name] = _statistics(series)
        own = cues.at_times(entry, series, moments)
        tokens.append(np.dstack([np.nan_to_num(own), np.isnan(own[..., 0])]).astype(np.float32))
    return tokens, summary
