"""A Kalman filter over boxes, in seconds, for all tracks at once.

Here a box is its centre, width and height. The four are independent, so each has a 2x2 covariance
and no matrix is inverted. Noise scales with the box's height, as in Deep SORT. Unlike there,
velocity fades, so that the same settings serve one detection a second and thirty.
"""

import math
from typing import NamedTuple

import numpy as np

from engage_cli.runtime.arrays import Floats, Indices, Mask

GATE = 13.28
"""The 99% quantile of chi-square with four degrees of freedom."""

_LEAST_SIDE = 1.0
"""In pixels. A predicted box may shrink to nothing."""
_WALKING_SPEED = 0.2
"""In box heights a second. Anything slower is taken for fidgeting, or the detector's jitter."""
_LEAST_WITNESSES = 3
"""Fewer boxes than this that move alike are people who walk together, not the camera."""
_DISSENTING_SHARE = 0.25
"""Less than this share of the boxes may go against a shift of the camera."""

# Variances in box heights squared, for centre x, centre y, width and height.
_MEASUREMENT = np.array([0.05, 0.05, 0.08, 0.08]) ** 2
_DRIFT = np.array([0.04, 0.04, 0.06, 0.06]) ** 2

# The layers of the state. They share one array, so that one call adds or drops a track.
_LAYERS = 5
_POSITION, _VELOCITY, _POSITION_VARIANCE, _COVARIANCE, _VELOCITY_VARIANCE = range(_LAYERS)


class Motion(NamedTuple):
    """How people are expected to move. The arrays are variances, like those above."""

    fade_seconds: float
    """The time in which a velocity falls to 1/e of itself."""
    acceleration: Floats
    first_speed: Floats


DEFAULT_MOTION = Motion(
    fade_seconds=10.0,
    acceleration=np.array([0.3, 0.05, 0.05, 0.05]) ** 2,
    first_speed=np.array([1.0, 0.2, 0.1, 0.1]) ** 2,
)
"""A walker keeps their pace. It takes `BoxFilter.halt` to keep a hidden pupil's box in its seat."""
PAPER_MOTION = Motion(
    fade_seconds=3.0,
    acceleration=np.array([0.3, 0.15, 0.05, 0.05]) ** 2,
    first_speed=np.array([0.6, 0.2, 0.1, 0.1]) ** 2,
)


def centred(boxes: Floats) -> Floats:
    """Turn boxes into the filter's form.

    Args:
        boxes: (boxes, 4): x1, y1, x2, y2.

    Returns:
        (boxes, 4): centre x, centre y, width and height.
    """
    return np.concatenate([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], 1)


def _squared_heights(position: Floats) -> Floats:
    return np.square(np.maximum(position[:, 3:], _LEAST_SIDE))


class BoxFilter:
    """Where each track's box is expected, and how surely. A track is known by its row.

    Args:
        motion: How people are expected to move.
    """

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self._state = np.empty((_LAYERS, 0, 4))

    def add(self, measured: Floats) -> None:
        """Start tracks at rest, in new rows at the end.

        Args:
            measured: (new tracks, 4), from `centred`.
        """
        scale = measured[:, 3:] ** 2
        new = np.zeros((_LAYERS, *measured.shape))
        new[_POSITION] = measured
        new[_POSITION_VARIANCE] = _MEASUREMENT * scale
        new[_VELOCITY_VARIANCE] = self._motion.first_speed * scale
        self._state = np.concatenate([self._state, new], 1)

    def keep(self, rows: list[int]) -> None:
        """Drop every track but some, which are numbered anew from 0.

        Args:
            rows: The tracks to keep.
        """
        self._state = self._state[:, rows]

    def predict(self, seconds: float) -> None:
        """Move every track on in time.

        Args:
            seconds: The time since the last prediction.
        """
        position, velocity, position_variance, covariance, velocity_variance = self._state
        scale = _squared_heights(position)
        noise = self._motion.acceleration * scale

        # The exact solution for a velocity that fades (an integrated Ornstein-Uhlenbeck process).
        fade = self._motion.fade_seconds
        remaining = math.exp(-seconds / fade)
        reach = fade * (1 - remaining)  # The distance that a velocity of 1 covers as it fades.
        settled = fade / 2 * (1 - remaining * remaining)

        position += reach * velocity
        velocity *= remaining
        position_variance += (
            reach * (2 * covariance + reach * velocity_variance) + seconds * _DRIFT * scale
        )
        position_variance += fade * fade * (seconds - 2 * reach + settled) * noise
        covariance[:] = (
            remaining * (covariance + reach * velocity_variance) + reach * reach / 2 * noise
        )
        velocity_variance[:] = remaining * remaining * velocity_variance + settled * noise

    def halt(self, unseen: Mask) -> None:
        """Stop the unseen tracks that were not walking, or their jitter would carry them away.

        Args:
            unseen: (tracks,): those without a detection in this frame.
        """
        velocity = self._state[_VELOCITY]
        squared_speed = np.square(velocity[:, :2]).sum(1)
        slow = squared_speed < _WALKING_SPEED**2 * _squared_heights(self._state[_POSITION])[:, 0]
        velocity[unseen & slow] = 0

    def follow_camera(self, rows: Indices, measured: Floats) -> None:
        """Move every track, the unseen too, by the shift that nearly all of the seen ones share.

        It is the least shift that they agree on, so people who stay put keep it at zero.

        Args:
            rows: Tracks that were seen in this frame and the one before.
            measured: (rows, 4), from `centred`.
        """
        if len(rows) < _LEAST_WITNESSES:
            return
        centres = self._state[_POSITION, :, :2]
        shifts = np.sort(measured[:, :2] - centres.take(rows, 0), 0)
        dissenters = math.ceil(_DISSENTING_SHARE * len(rows)) - 1
        least, most = shifts[dissenters], shifts[-1 - dissenters]
        centres += np.maximum(least, 0) + np.minimum(most, 0)

    def boxes(self) -> Floats:
        """Give the expected boxes.

        Returns:
            (tracks, 4): x1, y1, x2, y2.
        """
        centre = self._state[_POSITION, :, :2]
        half_size = np.maximum(self._state[_POSITION, :, 2:], _LEAST_SIDE) / 2
        return np.concatenate([centre - half_size, centre + half_size], 1)

    def mahalanobis(self, measured: Floats) -> Floats:
        """Give how far each detection lies from each track, given the track's uncertainty.

        Args:
            measured: (detections, 4), from `centred`.

        Returns:
            (tracks, detections): squared distances, to be compared with `GATE`.
        """
        position = self._state[_POSITION]
        variance = self._state[_POSITION_VARIANCE] + _MEASUREMENT * _squared_heights(position)
        return np.asarray(((measured - position[:, None]) ** 2 / variance[:, None]).sum(2))

    def update(self, rows: Indices, measured: Floats) -> None:
        """Correct some tracks by their detections.

        Args:
            rows: The tracks that were seen.
            measured: (rows, 4), from `centred`.
        """
        state = self._state.take(rows, 1)
        position, velocity, position_variance, covariance, velocity_variance = state
        variance = position_variance + _MEASUREMENT * _squared_heights(position)
        surprise = measured - position
        position_gain = position_variance / variance
        velocity_gain = covariance / variance

        position += position_gain * surprise
        velocity += velocity_gain * surprise
        velocity_variance -= velocity_gain * covariance
        state[_POSITION_VARIANCE : _COVARIANCE + 1] *= 1 - position_gain
        self._state[:, rows] = state
