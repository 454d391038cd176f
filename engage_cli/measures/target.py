"""Looking at the target: each head's ray against a point that is given or agreed on."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from engage_cli.measures.head_pose import head_direction
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import UsageError

CONE = np.radians(20.0)
_DOWN, _USUAL_PITCH = np.radians(20.0), np.radians([-10.0, 15.0])
_DISTANCES = np.array([1500.0, 2200, 3300, 5000, 8000, 30000])
_LEAST_PEOPLE, _AGREEMENT, _ALIKE = 3, 0.4, 0.75
_RAYS, _GUESSES = 1500, 150


def parse_target(text: str | None) -> Floats | None:
    """Give the point in mm, or None for the one that the class agrees on."""
    word = (text or "auto").strip().casefold()
    if word in ("auto", "camera"):
        return np.zeros(3) if word == "camera" else None
    try:
        point = np.array(re.split(r"[,;\s]+", word), float).reshape(3)
    except ValueError:
        point = np.full(3, np.nan)
    if not np.isfinite(point).all():
        raise UsageError(
            f"--target {text} must be auto, camera, or X,Y,Z in metres: to the right of the "
            "camera, below it, and ahead of it."
        )
    return np.asarray(1000 * point)


def angle_to(heads: Floats, target: Floats) -> Floats:
    """Take head poses (..., 6), and give how far each points from the target."""
    towards = target - heads[..., :3]
    cosine = (towards * head_direction(heads[..., 3:5])).sum(-1) / np.linalg.norm(towards, axis=-1)
    return np.asarray(np.arccos(cosine.clip(-1, 1)))


def _spread(rows: Floats, most: int) -> Floats:
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int), 0)


def agreed_target(heads: Sequence[Floats], present: Sequence[Floats]) -> Floats | None:
    """Take each window's (tracks, steps, 6) and (tracks, steps).

    People whose face is not found count against it: at round tables only those who face the camera
    have one. Heads that agree on a point in their midst have no front either.
    """
    counts = np.concatenate([own.sum(0) for own in present])
    known = np.concatenate([own[np.isfinite(own[..., 0])] for own in heads])
    if not len(known) or np.median(counts[counts > 0]) < _LEAST_PEOPLE:
        return None
    rays, starts = _spread(known, _RAYS), _spread(known, _GUESSES)
    reach = _DISTANCES[:, None, None] * head_direction(starts[:, 3:5])
    guesses = (starts[:, :3] + reach).reshape(-1, 3)

    def cost(point: Floats) -> float:
        return -float(np.exp(-((2 * angle_to(rays, point) / CONE) ** 2)).sum())

    best: Floats = minimize(cost, min(guesses, key=cost), method="Nelder-Mead").x
    agree = angle_to(rays, best) < CONE
    alike = np.linalg.norm(head_direction(rays[agree, 3:5]).mean(0))
    return (
        best if agree.mean() * len(known) >= _AGREEMENT * counts.sum() and alike > _ALIKE else None
    )


def lowest_pitch(heads: Sequence[Floats]) -> float:
    """Give the pitch from which a head is down. A camera that is mounted high adds to every one."""
    pitches = np.concatenate([own[..., 3].ravel() for own in heads])
    usual = np.nanquantile(pitches, 0.25) if np.isfinite(pitches).any() else 0.0
    return float(np.clip(usual, *_USUAL_PITCH) + _DOWN)
