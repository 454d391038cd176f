"""The kinds of value that records hold."""

from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

Json = dict[str, Any]
"""An object of unknown shape. Whatever has a known one is declared in `schema/`."""

# Python's JSON parser lets NaN and infinity through, and no bound admits them.
_LARGEST = 1e18

Number = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
Positive = Annotated[float, Meta(gt=0, le=_LARGEST)]
NotNegative = Annotated[float, Meta(ge=0, le=_LARGEST)]
Share = Annotated[float, Meta(ge=0, le=1)]

Box = Annotated[list[Number], Meta(min_length=4, max_length=4)]
"""x1, y1, x2, y2."""

# The code is checked by the type that engage writes. Other tools may write a whole number as
# 640.0, and a flag as 0 or 1, and the code works with those too.
if TYPE_CHECKING:
    _Pixels = int
    Whole = int
    Flag = bool
else:
    _Pixels = Positive
    Whole = Annotated[float, Meta(multiple_of=1)]
    Flag = bool | Annotated[int, Meta(ge=0, le=1)]

FrameSize = Annotated[list[_Pixels], Meta(min_length=2, max_length=2)]
"""Width and height, in pixels."""

Probabilities = dict[str, Number]
"""By class."""

Scale = dict[str, Share]
"""Each class's level from 0 to 1, lowest first."""

Notes = dict[str, list[str]]
"""What was left out or is doubtful, by reason."""
