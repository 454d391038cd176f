"""A store's record of the shards that have finished in it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable

from engage_cli.runtime.shard import Shard

Shards = dict[str, list[str]]
"""Such as ["0/4", "2/4"], by a hash of the job's inputs."""


def job_key(inputs: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(set(inputs))).encode()).hexdigest()[:12]


def joined(records: Iterable[Shards]) -> Shards:
    found: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for key, shards in record.items():
            found[key].update(shards)
    return {key: sorted(own, key=lambda text: (len(text), text)) for key, own in found.items()}


def _gaps(shards: Iterable[str]) -> list[list[str]]:
    """Give what is missing for each number of parts."""
    done = set(map(Shard.parse, shards))
    return [
        [str(Shard(index, count)) for index in range(count) if Shard(index, count) not in done]
        for count in sorted({shard.count for shard in done})
    ]


def missing(records: Iterable[Shards]) -> list[str]:
    """Name the shards that none of the records has.

    A job that is whole makes up for no other. The rest count together, since each shard of one
    job may have read its own copy of the videos, or its own file of lines.
    """
    rest = [shard for own in joined(records).values() if all(_gaps(own)) for shard in own]
    return [shard for gap in _gaps(rest) for shard in gap]
