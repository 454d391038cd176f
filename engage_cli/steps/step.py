"""What the runner and a step know of each other."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, cast

from engage_cli.formats.schema.settings import Settings
from engage_cli.video.clips import Clip
from engage_cli.video.sample import Frames, Sample

Later = partial[Any]
"""What is left to do for a result once the device has done its part. Another thread calls it."""
StepResults = dict[str, Any]
"""For one clip, each step's result by the step's name. Each step has its own type of result."""


class Step(Protocol):
    """Turns a clip into a record or into arrays.

    A step that runs batches on a device also has a `batcher`, by which the runner sizes them.
    """

    @property
    def name(self) -> str:
        """Its key in settings and in results, and the kind of its store."""

    @property
    def settings(self) -> Mapping[str, object]:
        """What its results record: its part of the settings, with the hash of its weights."""

    @property
    def network(self) -> object:
        """Its network, loaded on first use so that a job with nothing to do ends at once."""

    def sample(self, clip: Clip) -> Sample:
        """Say which frames are needed, and at what size. This is called in the workers.

        Args:
            clip: The clip that is about to be decoded.

        Returns:
            The frames that `compute` is to get.
        """

    def compute(self, batch: Sequence[Frames]) -> Sequence[Any]:
        """Make the results of some clips.

        Args:
            batch: For each clip, the frames that `sample` asked for. All have the same view.

        Returns:
            For each clip, its result or a `Later` that gives it.
        """


def with_steps(settings: Settings, steps: Iterable[Step]) -> Settings:
    """Record what some steps run with.

    Args:
        settings: The settings so far, which are left as they are.
        steps: The steps.

    Returns:
        A copy with each step's settings under its name.
    """
    recorded: dict[str, object] = {**settings}
    for step in steps:
        recorded[step.name] = step.settings
    # A TypedDict cannot declare keys that are known only at run time, as added steps' names are.
    return cast(Settings, recorded)
