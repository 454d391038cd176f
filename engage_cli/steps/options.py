"""How a job runs. Nothing here changes a result."""

from dataclasses import dataclass, field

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

    def holds(self, recording: str) -> bool:
        return self.shard is None or self.shard.holds(recording)
