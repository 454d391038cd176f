"""How a job runs, as opposed to the settings of its steps."""

from dataclasses import dataclass, field

from engage_cli.runtime.limits import check_fps
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.shard import Shard


@dataclass(frozen=True)
class RunOptions:
    device: str | None = None
    shard: Shard | None = None
    overwrite: bool = False
    reporter: Reporter = field(default_factory=Reporter)
    ray: str | None = None
    """The cluster that `extract` and `cross_validate` work on: local, auto or HOST:PORT."""
    fps: float | None = None
    """The frame rate of the raw streams among the inputs that state none."""

    def __post_init__(self) -> None:
        if self.fps is not None:
            check_fps(self.fps)

    def holds(self, recording: str) -> bool:
        return self.shard is None or self.shard.holds(recording)
