"""What a normalised recording remembers of its original.

In an MP4 the record is a trailing `free` box, which players skip. Unlike a tag, it is not copied
when another tool cuts or re-encodes the file, so it never describes footage that has changed.
"""

import json
import struct
from pathlib import Path

from engage_cli.formats.common import Json, check_format

_MARK = b"engage.origin"
_TAIL = struct.Struct(f">I{len(_MARK)}s")


def append_origin(path: Path, origin: Json) -> None:
    body = json.dumps(origin).encode()
    with path.open("ab") as file:
        file.write(struct.pack(">I4s", 8 + len(body) + _TAIL.size, b"free"))
        file.write(body + _TAIL.pack(len(body), _MARK))


def read_origin(path: Path) -> Json | None:
    """Return the record of a file that `normalize` wrote, and None for any other."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            file.seek(-_TAIL.size, 2)
            length, mark = _TAIL.unpack(file.read())
            if mark != _MARK:
                return None
            file.seek(-_TAIL.size - length, 2)
            origin: Json = json.loads(file.read(length))
    except (OSError, ValueError):
        return None
    check_format(origin, path, "frames")
    return origin
