"""How the arrays and groups of a store lie on disk."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import zarr
from numpy.typing import DTypeLike
from zarr.codecs import BloscCodec

from engage_cli.formats.common import (
    Json,
    format_name,
)
from engage_cli.formats.store import METADATA
from engage_cli.runtime.files import publish

_CHUNK_BYTES = 16 * 2**20


def create_array(
    path: Path, shape: Sequence[int], dtype: DTypeLike, rows: int, attrs: Json | None = None
) -> zarr.Array[Any]:
    """Create an array with `rows` entries of the first axis to a chunk."""
    return zarr.create_array(
        path,
        shape=tuple(shape),
        dtype=dtype,
        chunks=tuple(max(1, side) for side in (rows, *shape[1:])),
        compressors=BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes=attrs,
        config={"write_empty_chunks": True},
    )


def save_array(path: Path, data: Any, attrs: Json | None = None) -> None:
    rows = min(len(data), _CHUNK_BYTES * len(data) // max(1, data.nbytes))
    rows = 1 if data.dtype == "uint8" else rows  # Crops are read a student at a time.
    array = create_array(path, data.shape, data.dtype, rows, attrs)
    if data.size:
        array[...] = data


def write_group(path: Path, attrs: Json) -> None:
    path.mkdir(exist_ok=True)
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attrs}
    (path / METADATA).write_text(json.dumps(metadata, indent=2))


def set_source(clip: Path, source: str, temporary: Path) -> None:
    """Record where a clip's video now is, in a new file: a merged store may share the old one."""
    metadata = json.loads((clip / METADATA).read_bytes())
    metadata["attributes"]["source"] = source
    temporary.write_text(json.dumps(metadata, indent=2))
    publish(temporary, clip / METADATA)


def root_attributes(kind: str, settings: Json, **state: object) -> Json:
    """Of the `state`, a root holds only what is set."""
    return {"format": format_name(kind), "settings": settings} | {
        key: value for key, value in state.items() if value
    }
