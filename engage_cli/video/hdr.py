"""HDR to ordinary contrast, as a colour table for FFmpeg's `lut3d` filter.

The pretrained networks have seen only sRGB pictures. PyAV's FFmpeg has no `zscale`, and the tone
mapping of `scale` takes 1.6 s to set up for every size.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

PQ, HLG = 16, 18
"""FFmpeg's numbers for the two HDR transfer functions."""

_POINTS = 33
_WHITE_NITS = 203.0  # The reference white of ITU-R BT.2408.
_KNEE = 0.6
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def _nits(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """Apply the transfer functions of ITU-R BT.2100, for HLG on a 1000-nit display."""
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        return np.asarray(10000 * ratio ** (1 / 0.1593017578125))
    high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, high)
    return np.asarray(1000 * scene * (scene @ [0.2627, 0.6780, 0.0593])[:, None] ** 0.2)


@cache
def cube(transfer: int) -> str:
    """Give the text of a .cube file. Highlights roll off above the knee, keeping their hue."""
    axis = np.linspace(0, 1, _POINTS)
    signal = np.stack(np.meshgrid(axis, axis, axis, indexing="ij")[::-1], -1).reshape(-1, 3)
    light = np.maximum(_nits(signal, transfer) @ _BT2020_TO_BT709.T, 0) / _WHITE_NITS
    peak = np.maximum(light.max(1, keepdims=True), _KNEE)
    over = (peak - _KNEE) / (1 - _KNEE)
    light *= (_KNEE + (1 - _KNEE) * over / (1 + over)) / peak
    rows = "".join(f"{r:.4f} {g:.4f} {b:.4f}\n" for r, g, b in (light ** (1 / 2.4)).tolist())
    return f"LUT_3D_SIZE {_POINTS}\n{rows}"
