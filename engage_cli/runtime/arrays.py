"""Names for the kinds of numpy array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
"""Of any precision, which numpy's own annotations lose in arithmetic."""
Indices = NDArray[np.int64]
Rows = NDArray[np.int64]
"""Numbers of examples, or a class or a group for each."""
Mask = NDArray[np.bool_]
Picture = NDArray[np.uint8]
"""(y, x, rgb)."""
Pictures = NDArray[np.uint8]
"""(frame, y, x, rgb)."""
