"""The attributes of a store's root. Those of its clips are in `header.py`."""

from typing import NotRequired, TypedDict

from engage_cli.formats.schema.header import RecordedSettings

Shards = dict[str, list[str]]
"""The shards that have finished, such as ["0/4", "2/4"], by a hash of their job's inputs."""


class Job(TypedDict):
    """The work on one input, which has begun and not ended."""

    input: str
    """An absolute path, or "-" for a pipe."""
    shard: str | None
    lacking: NotRequired[list[str]]
    """The recordings whose lines stopped short."""


class StoreAttributes(TypedDict):
    """A root leaves out whichever optional field is empty or false."""

    format: str
    settings: RecordedSettings
    provisional: NotRequired[bool]
    """It is empty, and lacks the settings that would have come with its first line."""
    shards: NotRequired[Shards]
    unfinished: NotRequired[list[Job]]
