"""A store's record of the shards that have finished in it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from engage_cli.formats.schema.store import Shards
from engage_cli.runtime.shard import Shard
from engage_cli.runtime.wording import count, some

_KEY_DIGITS = 12
_STORES_SHOWN = 3
_SHARDS_SHOWN = 12


def job_key(inputs: Iterable[str]) -> str:
    """Name a job by its inputs.

    Args:
        inputs: Their absolute paths, in any order.

    Returns:
        The job's key in a record of shards.
    """
    return hashlib.sha256(json.dumps(sorted(set(inputs))).encode()).hexdigest()[:_KEY_DIGITS]


def joined(records: Iterable[Shards]) -> Shards:
    """Combine records of shards.

    Args:
        records: Those of several stores.

    Returns:
        For each job, the shards that any of them has, in order.
    """
    by_job: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for job, shards in record.items():
            by_job[job].update(shards)
    return {job: sorted(shards, key=_shorter_first) for job, shards in by_job.items()}


def _shorter_first(shard: str) -> tuple[int, str]:
    """Put 2/16 before 10/16."""
    return len(shard), shard


def missing(records: Iterable[Shards]) -> list[str]:
    """Name the shards that none of the records has.

    A job that is whole makes up for no other. The rest count together, since each shard of one
    job may have read its own copy of the videos, or its own file of lines.

    Args:
        records: Those of stores that are used together.

    Returns:
        Such as ["1/4", "3/4"].
    """
    of_partial_jobs = []
    for shards in joined(records).values():
        is_whole = [] in _gaps_by_count(shards).values()
        if not is_whole:
            of_partial_jobs += shards
    return [shard for gaps in _gaps_by_count(of_partial_jobs).values() for shard in gaps]


def _gaps_by_count(shards: Iterable[str]) -> dict[int, list[str]]:
    """Give what is missing for each number of parts into which a job was split."""
    finished = {Shard.parse(text) for text in shards}
    gaps = {}
    for parts in sorted({shard.count for shard in finished}):
        expected = [Shard(index, parts) for index in range(parts)]
        gaps[parts] = [str(shard) for shard in expected if shard not in finished]
    return gaps


def describe_missing(gaps: list[str], stores: Iterable[Path]) -> str:
    """Word the lack of shards for a message.

    Args:
        gaps: From `missing`.
        stores: The stores that lack them.

    Returns:
        Such as "1 shard of a.zarr not found: 1/2".
    """
    where = some(stores, _STORES_SHOWN)
    return f"{count(len(gaps), 'shard')} of {where} not found: {some(gaps, _SHARDS_SHOWN)}"
