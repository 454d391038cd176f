"""A Kalman filter over boxes, in seconds, for all tracks at once.

A box is its centre, width and height. The four are independent, so each has a 2x2 covariance and
no matrix is inverted. Noise scales with the box's height, as in Deep SORT. Unlike there, velocity
fades: the same settings then serve one detection a second and thirty, and a hidden pupil's box
stays near the seat.
"""

import math

import numpy as np

from engage_cli.runtime.arrays import Floats, Indices

GATE = 13.28
"""The 99% quantile of chi-square with four degrees of freedom."""

_FADE_SECONDS = 3.0
# Variances in box heights squared, for centre x, centre y, width and height.
_MEASUREMENT = np.array([0.05, 0.05, 0.08, 0.08]) ** 2
_DRIFT = np.array([0.04, 0.04, 0.06, 0.06]) ** 2
_ACCELERATION = np.array([0.3, 0.15, 0.05, 0.05]) ** 2
_FIRST_SPEED = np.array([0.6, 0.2, 0.1, 0.1]) ** 2


def centred(boxes: Floats) -> Floats:
    return np.concatenate([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], 1)


def _scale(boxes: Floats) -> Floats:
    return np.square(np.maximum(boxes[:, 3:], 1.0))


class BoxFilter:
    def __init__(self) -> None:
        # Position, velocity, and the covariance's three entries; each (tracks, 4).
        self._state = np.empty((5, 0, 4))

    def add(self, measured: Floats) -> None:
        scale, zero = measured[:, 3:] ** 2, np.zeros_like(measured)
        new = np.stack([measured, zero, _MEASUREMENT * scale, zero, _FIRST_SPEED * scale])
        self._state = np.concatenate([self._state, new], 1)

    def keep(self, rows: list[int]) -> None:
        self._state = self._state[:, rows]

    def predict(self, seconds: float) -> None:
        x, v, xx, xv, vv = self._state
        scale, fade = _scale(x), _FADE_SECONDS
        left = math.exp(-seconds / fade)
        reach = fade * (1 - left)
        settled = fade / 2 * (1 - left * left)
        noise = _ACCELERATION * scale
        x += reach * v
        v *= left
        xx += reach * (2 * xv + reach * vv) + seconds * _DRIFT * scale
        xx += fade * fade * (seconds - 2 * reach + settled) * noise
        xv[:] = left * (xv + reach * vv) + reach * reach / 2 * noise
        vv[:] = left * left * vv + settled * noise

    def boxes(self) -> Floats:
        centre, half = self._state[0, :, :2], np.maximum(self._state[0, :, 2:], 1.0) / 2
        return np.concatenate([centre - half, centre + half], 1)

    def mahalanobis(self, measured: Floats) -> Floats:
        """Give the squared distances, (tracks, detections)."""
        spread = self._state[2] + _MEASUREMENT * _scale(self._state[0])
        return np.asarray(((measured - self._state[0][:, None]) ** 2 / spread[:, None]).sum(2))

    def update(self, rows: Indices, measured: Floats) -> None:
        state = self._state.take(rows, 1)
        x, v, xx, xv, vv = state
        spread = xx + _MEASUREMENT * _scale(x)
        surprise, gain, speed_gain = measured - x, xx / spread, xv / spread
        x += gain * surprise
        v += speed_gain * surprise
        vv -= speed_gain * xv
        state[2:4] *= 1 - gain
        self._state[:, rows] = state
