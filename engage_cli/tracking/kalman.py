"""A Kalman filter over boxes, in seconds, for all tracks at once.

Here a box is its centre, width and height. The four are independent, so each has a 2x2 covariance
and no matrix is inverted. Noise scales with the box's height, as in Deep SORT. Unlike there,
velocity fades: the same settings then serve one detection a second and thirty, and a hidden
pupil's box stays near the seat.
"""

import math

import numpy as np

from engage_cli.runtime.arrays import Floats, Indices

GATE = 13.28
"""The 99% quantile of chi-square with four degrees of freedom."""

_FADE_SECONDS = 3.0
"""The time in which a velocity falls to 1/e of itself."""
_LEAST_SIDE = 1.0
"""In pixels. A predicted box may shrink to nothing."""

# Variances in box heights squared, for centre x, centre y, width and height.
_MEASUREMENT = np.array([0.05, 0.05, 0.08, 0.08]) ** 2
_DRIFT = np.array([0.04, 0.04, 0.06, 0.06]) ** 2
_ACCELERATION = np.array([0.3, 0.15, 0.05, 0.05]) ** 2
_FIRST_SPEED = np.array([0.6, 0.2, 0.1, 0.1]) ** 2

# The layers of the state. They share one array, so that one call adds or drops a track.
_LAYERS = 5
_POSITION, _VELOCITY, _POSITION_VARIANCE, _COVARIANCE, _VELOCITY_VARIANCE = range(_LAYERS)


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
    """Where each track's box is expected, and how surely. A track is known by its row."""

    def __init__(self) -> None:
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
        new[_VELOCITY_VARIANCE] = _FIRST_SPEED * scale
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
        noise = _ACCELERATION * scale

        # The exact solution for a velocity that fades (an integrated Ornstein-Uhlenbeck process).
        fade = _FADE_SECONDS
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
