"""The pieces of a job on their way from the workers to the caller."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from engage_cli.runtime.errors import InputError
from engage_cli.steps.step import StepResults
from engage_cli.video.clips import Clip
from engage_cli.video.sample import Frames

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Portion:
    """How much of the job an item accounts for."""

    bytes: float = 0.0
    """Its part of the inputs' size, by which the progress bar moves."""
    seconds: float = 0.0
    """The footage that was worked through for it."""
    skipped: int = 0
    """How many clips or recordings it stands for that were done before."""
    pictures: int = 0
    """How many pictures were worked through for it. They count in `seconds` too."""


@dataclass(frozen=True)
class Decoded:
    """A clip's frames, on which no step has run yet."""

    frames: list[Frames]
    """For each step, in the steps' order."""
    portion: Portion

    @property
    def clip(self) -> Clip:
        """The clip that the frames are of."""
        return self.frames[0].clip


@dataclass(frozen=True)
class Result(Generic[T_co]):
    """Something for the caller."""

    value: T_co
    portion: Portion = Portion()


@dataclass(frozen=True)
class Problem:
    """An input, or a part of one, that is left out."""

    error: InputError
    portion: Portion = Portion()


@dataclass(frozen=True)
class Headway:
    """Progress alone, with nothing for the caller."""

    portion: Portion


Item = Result[T_co] | Problem | Headway
"""What `Runner.report` takes."""
DecodeItem = Decoded | Problem | Headway
"""What the decoding workers give."""


class ClipResults(NamedTuple):
    """A clip, and what the steps made of it."""

    clip: Clip
    results: StepResults
