"""Splitting a job by recording."""

import hashlib
import os
import re
from dataclasses import dataclass

from engage_cli.runtime.errors import UsageError

_HASH_BYTES = 8
"""How much of an id's hash picks its shard. A change would move recordings between shards."""


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count`, counted from 0. It holds the same recordings on every machine."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Read the value of --shard.

        Args:
            text: Such as "0/4".

        Returns:
            The shard.

        Raises:
            UsageError: The text is not I/N with I below N.
        """
        match = re.fullmatch(r"(?P<index>\d+)/(?P<count>\d+)", text.strip())
        if not match or int(match["index"]) >= int(match["count"]):
            raise UsageError(f"--shard {text} must be I/N with I from 0 to N-1, such as 0/4.")
        return cls(int(match["index"]), int(match["count"]))

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def holds(self, recording: str) -> bool:
        """Say whether a recording belongs to this shard.

        Args:
            recording: Its id.

        Returns:
            True for exactly one of the `count` shards.
        """
        digest = hashlib.sha256(os.fsencode(recording)).digest()
        return int.from_bytes(digest[:_HASH_BYTES]) % self.count == self.index
