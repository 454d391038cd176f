"""How a job runs, as opposed to the settings of its steps."""

from dataclasses import dataclass, field

from engage_cli.runtime.limits import check_fps
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.shard import Shard


@dataclass(frozen=True)
class RunOptions:
    """Where a job runs, which part of it, and where its messages go.

    Raises:
        UsageError: `fps` is no possible frame rate.
    """

    device: str | None = None
    """Such as cpu, cuda, cuda:1 or mps. None picks the best that there is."""
    shard: Shard | None = None
    """The part of the recordings to do. None means all."""
    overwrite: bool = False
    """Replace outputs that were made with other settings, or of other footage."""
    reporter: Reporter = field(default_factory=Reporter)
    """Shows progress, and keeps the inputs that were left out."""
    ray: str | None = None
    """The cluster that `extract` and `cross_validate` work on: local, auto or HOST:PORT."""
    fps: float | None = None
    """The frame rate of the raw streams among the inputs that state none."""

    def __post_init__(self) -> None:
        if self.fps is not None:
            check_fps(self.fps)

    def holds(self, recording: str) -> bool:
        """Say whether a recording is this job's to do.

        Args:
            recording: Its id.

        Returns:
            True if it is in the shard, or if there is none.
        """
        return self.shard is None or self.shard.holds(recording)
