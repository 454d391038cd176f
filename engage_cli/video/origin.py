"""What a normalised recording remembers of its original.

In an MP4 the record is a trailing `free` box, which players skip. Unlike a tag, it is not copied
when another tool cuts or re-encodes the file, so it never describes footage that has changed.
"""

import json
import os
import struct
from pathlib import Path
from typing import Any

from engage_cli.formats.schema.origin import Origin
from engage_cli.formats.versions import check_format

_MARK = b"engage.origin"
_BOX_HEAD = struct.Struct(">I4s")
"""The whole box's length, and its type."""
_BOX_TAIL = struct.Struct(f">I{len(_MARK)}s")
"""The JSON's length and the mark, so that the record can be found from the end of the file."""


def append_origin(path: Path, origin: Origin) -> None:
    """Add the record to a file. If there are several, the last one counts.

    Args:
        path: A finished MP4.
        origin: What to record.
    """
    body = json.dumps(origin).encode()
    head = _BOX_HEAD.pack(_BOX_HEAD.size + len(body) + _BOX_TAIL.size, b"free")
    with path.open("ab") as file:
        file.write(head + body + _BOX_TAIL.pack(len(body), _MARK))


def read_origin(path: Path) -> Origin | None:
    """Read a file's record.

    Args:
        path: Any path.

    Returns:
        The record of a file that `normalize` wrote, and None for anything else.

    Raises:
        EngageError: The record has a newer format.
    """
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            file.seek(-_BOX_TAIL.size, os.SEEK_END)
            length, mark = _BOX_TAIL.unpack(file.read())
            if mark != _MARK:
                return None
            file.seek(-_BOX_TAIL.size - length, os.SEEK_END)
            record = json.loads(file.read(length))
    except (OSError, ValueError):
        return None
    return checked_origin(record, path)


def checked_origin(record: Any, path: Path) -> Origin:
    """Take a record as an origin, if its format says that it is one.

    Args:
        record: Parsed JSON, from an MP4 or from the attributes of an array of frames.
        path: Where it is from, for a message.

    Returns:
        The same record.

    Raises:
        EngageError: It has another format, or a newer one.
    """
    check_format(record, path, "frames")
    origin: Origin = record
    return origin
