"""How the arrays and groups of a store lie on disk."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike, NDArray
from zarr.codecs import BloscCodec

from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.schema.store import Job, Shards, StoreAttributes
from engage_cli.formats.schema.values import Json
from engage_cli.formats.store import METADATA
from engage_cli.formats.versions import format_name
from engage_cli.runtime.files import publish
from engage_cli.runtime.limits import MIB

_CHUNK_BYTES = 16 * MIB
"""The most in a chunk before compression, unless a single row is larger."""


def create_array(
    path: Path, shape: Sequence[int], dtype: DTypeLike, rows: int, attrs: Json | None = None
) -> zarr.Array[Any]:
    """Create an empty array, which is cut into chunks along its first axis only.

    Args:
        path: Its folder, which must not exist.
        shape: Any axis may have length 0.
        dtype: Of its values.
        rows: How many entries of the first axis go into a chunk.
        attrs: Its attributes.

    Returns:
        The array, open for writing.
    """
    return zarr.create_array(
        path,
        shape=tuple(shape),
        dtype=dtype,
        chunks=tuple(max(1, length) for length in (rows, *shape[1:])),
        compressors=BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes=attrs,
        config={"write_empty_chunks": True},  # So that a reader can tell a lost chunk from zeros.
    )


def save_array(path: Path, data: NDArray[Any], attrs: Json | None = None) -> None:
    """Write a whole array.

    Args:
        path: Its folder, which must not exist.
        data: Its values.
        attrs: Its attributes.
    """
    if data.dtype == np.uint8:
        rows = 1  # Crops are read a student at a time.
    else:
        rows = min(len(data), _CHUNK_BYTES * len(data) // max(1, data.nbytes))
    array = create_array(path, data.shape, data.dtype, rows, attrs)
    if data.size:
        array[...] = data


def write_group(path: Path, attrs: Mapping[str, object]) -> None:
    """Make a folder a group: a store's root, a folder of clips, or a clip of several arrays.

    Args:
        path: The folder, which is made if need be.
        attrs: Its attributes.
    """
    path.mkdir(exist_ok=True)
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attrs}
    (path / METADATA).write_text(json.dumps(metadata, indent=2))


def folders_above(clip: str) -> list[str]:
    """Name the groups that a clip lies in.

    Args:
        clip: Its id, such as "a/b/c".

    Returns:
        Their paths from the root, outermost first, such as ["a", "a/b"].
    """
    parts = clip.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def set_source(clip: Path, source: str, temporary: Path) -> None:
    """Record where a clip's video now is, in a new file: a merged store may share the old one.

    Args:
        clip: The clip's folder.
        source: The video's absolute path.
        temporary: A free path on the store's file system.
    """
    metadata = json.loads((clip / METADATA).read_bytes())
    metadata["attributes"]["source"] = source
    temporary.write_text(json.dumps(metadata, indent=2))
    publish(temporary, clip / METADATA)


def root_attributes(
    kind: str, settings: Settings, *, provisional: bool, shards: Shards, unfinished: list[Job]
) -> StoreAttributes:
    """Lay out the attributes of a store's root.

    Args:
        kind: The kind of store.
        settings: Those of all its clips.
        provisional: Whether it is empty, and knows only some of its settings.
        shards: The shards that have finished.
        unfinished: The jobs that have not.

    Returns:
        The attributes, without those that are false or empty.
    """
    root: StoreAttributes = {"format": format_name(kind), "settings": settings}
    if provisional:
        root["provisional"] = True
    if shards:
        root["shards"] = shards
    if unfinished:
        root["unfinished"] = unfinished
    return root
