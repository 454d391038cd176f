"""Boolean masks as short text, for attributes."""

import base64
import zlib

import numpy as np

from engage_cli.runtime.arrays import Mask

_BITS_A_BYTE = 8


def pack_mask(mask: Mask) -> str:
    """Compress a mask.

    Args:
        mask: Of any shape, which is not kept.

    Returns:
        Text for a clip's attributes.
    """
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def unpack_mask(text: str, length: int) -> Mask:
    """Undo `pack_mask`.

    Args:
        text: What it gave.
        length: The number of values. No more than these are decompressed.

    Returns:
        (length,).
    """
    most_bytes = length // _BITS_A_BYTE + 1
    packed = zlib.decompressobj().decompress(base64.b64decode(text), most_bytes)
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=length).astype(bool)
