"""What the runner and a step know of each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from engage_cli.formats.common import Json
from engage_cli.video.clips import Clip
from engage_cli.video.sample import Frames, Sample

Later = partial[Any]
"""What is left to do for a result once the device has done its part."""


class Step(Protocol):
    """Turns a clip into a record or into arrays."""

    name: str
    settings: Json

    @property
    def network(self) -> object:
        """Loaded on first use, so that a job with nothing to do ends at once."""

    def sample(self, clip: Clip) -> Sample:
        """Say which frames are needed, and at what size. Called in the workers."""

    def compute(self, batch: Sequence[Frames]) -> Sequence[Any]:
        """Give a result or a `Later` for each clip. All have the same view."""


@dataclass(frozen=True)
class Item:
    """A piece of a job on its way to the caller: a result, an `InputError`, or only progress."""

    value: Any = None
    share: float = 0.0
    """Its part of the job, in `Source.bytes`."""
    seconds: float = 0.0
    """The footage worked through for it."""
    skipped: int = 0
