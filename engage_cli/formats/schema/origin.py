"""What a normalised copy records of its original, be it an MP4 or an array of frames."""

from typing import Any, NotRequired

from engage_cli.formats.schema.header import Header, RecordedSettings
from engage_cli.formats.schema.lines import Original


class Resampling(Header):
    """How a recording was resampled. The header is the original's, but `size` is the copy's."""

    rate: float
    """The copy's frames a second."""
    frames: int
    original: Original
    changed: dict[str, Any]
    """What was done to the pictures or found wrong with them. docs/formats.md lists the keys."""
    distinct: str
    """Which frames show another picture than the one before, as `formats/masks.py` packs it."""
    damaged: str
    """Which frames are left black, packed likewise."""
    first_shown: NotRequired[list[int]]
    """Where the paper preset looped or cut: for each frame, the first with the same picture."""


class Origin(Resampling):
    """The record as it is stored with the copy."""

    format: str
    settings: RecordedSettings
