"""Boolean masks as short text, for attributes."""

import base64
import zlib

import numpy as np
from numpy.typing import NDArray


def pack_mask(mask: NDArray[np.bool_]) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def unpack_mask(text: str, length: int) -> NDArray[np.bool_]:
    packed = zlib.decompressobj().decompress(base64.b64decode(text), length // 8 + 1)
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=length).astype(bool)
