"""Splitting a job by recording."""

import hashlib
import os
import re
from dataclasses import dataclass

from engage_cli.runtime.errors import UsageError


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count`, the same on every machine."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise UsageError(f"--shard {text} must be I/N with I from 0 to N-1, such as 0/4.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def holds(self, recording: str) -> bool:
        digest = hashlib.sha256(os.fsencode(recording)).digest()
        return int.from_bytes(digest[:8]) % self.count == self.index
