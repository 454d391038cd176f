"""A header's `footage`, which tells a recording that has moved from another one under its id."""

import re
from pathlib import Path
from typing import TypedDict

from engage_cli.runtime.errors import InputError

IMPORTED = "imported-"
"""How the `footage` of an import begins. The rest is a hash of its own file."""
_PICTURE = "-picture"
"""How the `footage` of a picture ends."""


class RecordingIdentity(TypedDict):
    """The fields of a header that tell one recording from another. Any header will do."""

    recording: str
    source: str
    footage: str | None


class OtherFootageError(InputError):
    """An input has the id of another that is stored, and may be all that is left of that."""

    @property
    def source(self) -> str:
        """The path of the input that was refused."""
        return str(self._name)


def same_original(first: str | None, second: str | None) -> bool:
    """Say whether two records are of one file, or of normalised copies of it.

    Args:
        first: The `footage` of one record.
        second: That of the other.

    Returns:
        Whether they are. Unknown footage is like no other.
    """
    if first is None or second is None:
        return False
    if first.startswith(IMPORTED) or second.startswith(IMPORTED):
        return first == second
    return original_of(first) == original_of(second)


def refuse_other_recording(held: RecordingIdentity, header: RecordingIdentity, where: Path) -> None:
    """Refuse to replace what is stored by what is made of another file.

    Args:
        held: The stored recording.
        header: The recording that would be written under the same id.
        where: The output, for messages.

    Raises:
        OtherFootageError: They are of different files.
    """
    if same_original(held["footage"], header["footage"]):
        return
    if held["source"] == header["source"]:
        raise OtherFootageError(
            header["source"],
            f"is not the file that was at this path when {where} was written, as on a reused "
            "camera card. To keep both, rename it or choose another output. To replace the old "
            f"{header['recording']!r}, whose labels do not fit this one, give --overwrite",
        )
    raise OtherFootageError(
        header["source"],
        f"has the id {header['recording']!r}, which in {where} belongs to {held['source']}. "
        "Give a folder above both, or replace it with --overwrite",
    )


def has_moved(held: RecordingIdentity, header: RecordingIdentity) -> bool:
    """Say whether a stored recording has been moved or renamed, and not merely copied.

    Args:
        held: The stored recording.
        header: A recording that has just been read.

    Returns:
        Whether both are the same footage under different ids, and the stored one's file is gone.
    """
    renamed = held["footage"] == header["footage"] and held["recording"] != header["recording"]
    return renamed and not Path(held["source"]).exists()


def original_of(footage: str) -> str:
    """Give the hash of the original file.

    Args:
        footage: Of an original, or of a normalised copy, which begins with its original's.

    Returns:
        The hash alone.
    """
    return footage.partition("-")[0]


def as_picture(footage: str) -> str:
    """Name a picture, so that every record of it says that it holds no motion.

    Args:
        footage: The hash of the file.

    Returns:
        The `footage` to record.
    """
    return footage + _PICTURE


def is_picture(record: RecordingIdentity) -> bool:
    """Say whether a record is of a picture, and not of video.

    Args:
        record: A header, a line, or a clip's attributes.

    Returns:
        Whether its `footage` is a picture's.
    """
    return (record["footage"] or "").endswith(_PICTURE)


def with_fps(footage: str, fps: float) -> str:
    """Name a raw stream at the rate that the user gave. At another rate it is other footage.

    Args:
        footage: The hash of the file.
        fps: Frames a second.

    Returns:
        The `footage` to record.
    """
    return f"{footage}-{fps:.6f}fps"


def given_fps(footage: str) -> float | None:
    """Undo `with_fps`.

    Args:
        footage: As it is recorded.

    Returns:
        The frames a second that the user gave, or None if the file has its own.
    """
    match = re.match(r"\w+-(\d+\.\d+)fps", footage)
    return float(match[1]) if match else None
