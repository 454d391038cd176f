"""Keeping account of the jobs that write a store, so that readers can tell when it is whole.

The root's `unfinished` attribute lists the inputs whose job has begun and not ended, and `shards`
the shards that ended. A job whose lines stopped short stays listed, with the recordings that it
is `lacking`.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from pathlib import Path

from engage_cli.formats import shards
from engage_cli.formats.schema.store import Job, Shards
from engage_cli.runtime import files
from engage_cli.runtime.shard import Shard

_PIPE = "-"


@dataclass(frozen=True)
class Coverage:
    """How far the lines that a job was given cover their recordings."""

    whole: Set[str] = frozenset()
    """The recordings of which every clip came."""
    lacking: Set[str] = frozenset()
    """Those of which some did not."""
    partial: bool = False
    """The user means a part, so the store is finished all the same."""


class CurrentJob:
    """The job of one writer, and what its beginning and its end do to a store's account.

    Args:
        inputs: What it reads. "-" is a pipe.
        shard: The part of the inputs that it does, or None for all.
    """

    def __init__(self, inputs: Iterable[files.StrPath], shard: Shard | None) -> None:
        self._inputs = [
            _PIPE if str(path) == _PIPE else str(files.absolute(path)) for path in inputs
        ]
        self._shard = str(shard) if shard else None

    def reads(self, path: Path) -> bool:
        """Say whether a path is among the job's inputs.

        Args:
            path: An absolute path, or "-".

        Returns:
            Whether it is one of them, or lies below one.
        """
        return any(path.is_relative_to(given) for given in self._inputs)

    def added_to(self, unfinished: list[Job], lacking: list[str] | None = None) -> list[Job]:
        """List this job as unfinished.

        Args:
            unfinished: The jobs that are listed already.
            lacking: The recordings of which it got only a part, if it ends so.

        Returns:
            Those jobs, and an entry for each of this one's inputs that they do not have.
        """
        entries = []
        for given in self._inputs:
            entry: Job = {"input": given, "shard": self._shard}
            if lacking:
                entry["lacking"] = lacking
            if entry not in unfinished:
                entries.append(entry)
        return unfinished + entries

    def left_over(
        self, unfinished: list[Job], settled: Set[str], stored: Set[str], partial: bool
    ) -> list[Job]:
        """Strike out what this job has done, now that it has ended.

        Args:
            unfinished: The jobs that are listed, this one included.
            settled: The recordings for which this job answers, since it got all or some of them.
            stored: The recordings that have clips in the store.
            partial: Whether the user means the store to hold only a part.

        Returns:
            What remains of the jobs.
        """
        remaining = []
        for job in unfinished:
            is_redone = self._has_redone(job)
            if "lacking" not in job:
                if not is_redone:
                    remaining.append(job)
                continue
            if partial and self._covers_shard_of(job):
                continue
            lacking = [recording for recording in job["lacking"] if recording not in settled]
            if is_redone:
                # Every pipe is the input "-", so one that ends must not vouch for half of
                # another's lesson. It vouches only for those of which nothing is stored.
                lacking = [recording for recording in lacking if recording in stored]
            if lacking:
                remaining.append({**job, "lacking": lacking})
        return remaining

    def _has_redone(self, job: Job) -> bool:
        """Say whether this job covers another's input, or nothing can since that is gone."""
        given = Path(job["input"])
        if job["input"] != _PIPE and not given.exists():
            return True
        return self.reads(given) and self._covers_shard_of(job)

    def _covers_shard_of(self, job: Job) -> bool:
        return self._shard is None or self._shard == job["shard"]

    def finished_shards(self, finished: Shards) -> Shards:
        """Record that this job has finished.

        Args:
            finished: The store's shards until now.

        Returns:
            Its shards from now on.
        """
        key = shards.job_key(self._inputs)
        if self._shard:
            return shards.joined([finished, {key: [self._shard]}])
        # A job without a shard has done the work of every shard of its inputs.
        return {job: job_shards for job, job_shards in finished.items() if job != key}
