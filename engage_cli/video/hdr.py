"""HDR to ordinary contrast, as a colour table for FFmpeg's `lut3d` filter.

The pretrained networks have seen only sRGB pictures. PyAV's FFmpeg has no `zscale`, and the tone
mapping of `scale` takes 1.6 s to set up for every size.
"""

from functools import cache

import numpy as np

from engage_cli.runtime.arrays import Floats

# FFmpeg's numbers for the two HDR transfer functions.
PQ = 16
HLG = 18
TRANSFERS = (PQ, HLG)

# The constants of ITU-R BT.2100, under its names.
_PQ_M1 = 0.1593017578125
_PQ_M2 = 78.84375
_PQ_C1 = 0.8359375
_PQ_C2 = 18.8515625
_PQ_C3 = 18.6875
_PQ_PEAK_NITS = 10000
_HLG_A = 0.17883277
_HLG_B = 0.28466892
_HLG_C = 0.55991073
_HLG_PEAK_NITS = 1000
_HLG_GAMMA_OVER_ONE = 0.2
"""The system gamma of a display of that peak is 1.2."""
_BT2020_LUMINANCE = [0.2627, 0.6780, 0.0593]

_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_WHITE_NITS = 203.0
"""The reference white of ITU-R BT.2408."""
_KNEE = 0.6
"""The share of white above which highlights are compressed."""
_DISPLAY_GAMMA = 2.4
_POINTS_AN_AXIS = 33


@cache
def cube(transfer: int) -> str:
    """Make the table that takes HDR colours to BT.709.

    Args:
        transfer: `PQ` or `HLG`.

    Returns:
        The text of a .cube file.
    """
    # In a .cube file, red changes fastest.
    axis = np.linspace(0, 1, _POINTS_AN_AXIS)
    blue, green, red = np.meshgrid(axis, axis, axis, indexing="ij")
    signal = np.stack([red, green, blue], -1).reshape(-1, 3)

    nits = _pq_nits(signal) if transfer == PQ else _hlg_nits(signal)
    light = np.maximum(nits @ _BT2020_TO_BT709.T, 0) / _WHITE_NITS
    encoded = _roll_off(light) ** (1 / _DISPLAY_GAMMA)
    rows = "".join(f"{r:.4f} {g:.4f} {b:.4f}\n" for r, g, b in encoded.tolist())
    return f"LUT_3D_SIZE {_POINTS_AN_AXIS}\n{rows}"


def _pq_nits(signal: Floats) -> Floats:
    power = signal ** (1 / _PQ_M2)
    ratio = np.maximum(power - _PQ_C1, 0) / (_PQ_C2 - _PQ_C3 * power)
    return np.asarray(_PQ_PEAK_NITS * ratio ** (1 / _PQ_M1))


def _hlg_nits(signal: Floats) -> Floats:
    # The curve is a square in its lower half, and an exponential in its upper.
    lower = signal**2 / 3
    upper = (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12
    scene = np.where(signal <= 0.5, lower, upper)
    luminance = (scene @ _BT2020_LUMINANCE)[:, None]
    return np.asarray(_HLG_PEAK_NITS * scene * luminance**_HLG_GAMMA_OVER_ONE)


def _roll_off(light: Floats) -> Floats:
    """Bring highlights below white. All three channels are scaled alike, which keeps the hue."""
    peak = np.maximum(light.max(1, keepdims=True), _KNEE)
    excess = (peak - _KNEE) / (1 - _KNEE)
    compressed_peak = _KNEE + (1 - _KNEE) * excess / (1 + excess)
    return np.asarray(light * (compressed_peak / peak))
