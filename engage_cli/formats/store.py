"""Reading zarr stores: an array a clip, with its meaning in the attributes."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from PIL import Image
from zarr.storage import LocalStore, StorePath

from engage_cli.formats.common import Json, check_format
from engage_cli.formats.schema.header import ClipAttributes
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.shards import Shards
from engage_cli.runtime.arrays import Pictures
from engage_cli.runtime.errors import EngageError, InputError, UsageError, some

METADATA = "zarr.json"
MAIN = "tokens"
"""The name of a clip's main array where the clip is a group of several."""


@dataclass(frozen=True)
class Reel:
    """Frames that stay on disk until they are needed."""

    frames: int
    read: Callable[[NDArray[np.int64], int], Pictures]
    """Gives these frames as (frames, side, side, 3)."""


def square(image: Image.Image, side: int) -> Pictures:
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


@dataclass(frozen=True)
class Entry:
    """One clip's array. `extra` holds further arrays, which make the clip a group."""

    attrs: ClipAttributes
    data: NDArray[Any]
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)
    reels: Sequence[Reel] = ()
    """In place of `data`, for pictures: one for each student, or one for the clip."""


Entries = Mapping[str, Entry]
"""One clip, by kind of store."""


def read_attributes(node: Path) -> Json | None:
    """Read a node's attributes straight from disk, 20 times faster than opening it."""
    try:
        return dict(json.loads((node / METADATA).read_bytes()).get("attributes", {}))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, AttributeError):
        raise EngageError(
            f"{node / METADATA} is damaged. Delete {node} and make it again."
        ) from None


def is_store(path: Path) -> bool:
    return (path / METADATA).is_file()


def walk_clips(node: Path, prefix: str = "") -> Iterator[tuple[str, ClipAttributes]]:
    for child in sorted(node.iterdir()):
        attrs = read_attributes(child)
        if attrs is not None and "clip" in attrs:
            yield prefix + child.name, attrs
        elif attrs is not None:
            yield from walk_clips(child, f"{prefix}{child.name}/")


def lacks_tracks(store: Path, recordings: Sequence[str]) -> EngageError:
    return EngageError(
        f"{store} is unfinished: the tracks that it was given lack clips of {some(recordings)}, "
        "as when a command before it fails. Run its command again on all the tracks, or with "
        "--partial if a part is meant."
    )


class Store:
    """A store of one of `kinds`, or of any kind if none is given."""

    def __init__(self, path: Path, *kinds: str, allow_unfinished: bool = False) -> None:
        if not path.exists():
            raise UsageError(f"{path}: no such store.")
        self.path = path
        self._root = StorePath(LocalStore(path, read_only=True))
        root = read_attributes(path) or {}
        self.kind = check_format(root, path, *kinds)
        if "clip" in root:
            raise UsageError(f"{path} is one clip inside a store. Give the whole store.")
        self.settings: Settings = root["settings"]
        self.provisional = bool(root.get("provisional"))
        """It is empty, and lacks the settings that would have come with its first line."""
        self.shards: Shards = root.get("shards", {})
        self.unfinished: list[str] = [
            job["input"] + (f" (shard {job['shard']})" if job["shard"] else "")
            for job in root.get("unfinished", [])
        ]
        lacking = [name for job in root.get("unfinished", []) for name in job.get("lacking", [])]
        if lacking and not allow_unfinished:
            raise lacks_tracks(path, lacking)
        if self.unfinished and not allow_unfinished:
            raise EngageError(
                f"{path} is unfinished: the command that writes it from {some(self.unfinished)} "
                "was stopped or is still running. Run that command again, or wait for it."
            )

    def clips(self) -> dict[str, ClipAttributes]:
        """Give each clip's attributes by its id."""
        return dict(walk_clips(self.path))

    def array(self, clip: str) -> zarr.Array[Any]:
        name = f"{clip}/{MAIN}" if (self.path / clip / MAIN).is_dir() else clip
        # From the metadata, since opening by path costs more than reading a clip does.
        metadata = json.loads((self.path / name / METADATA).read_bytes())
        array = zarr.Array.from_dict(self._root / name, metadata)
        # zarr reads a missing chunk, as after a broken copy, as zeros. Every chunk is written.
        chunks = sum(file.name.startswith("c.") for file in os.scandir(self.path / name))
        if array.size and chunks != array.nchunks:
            raise FileNotFoundError("a chunk is missing")
        return array

    def read(self, clip: str, attrs: ClipAttributes | None = None) -> Entry:
        """Read a clip. `attrs` spares reading those again that `clips` gave."""
        with self.reading(clip):
            attrs = attrs or read_attributes(self.path / clip) or {}
            if self.kind != "crops":
                return Entry(attrs, np.asarray(self.array(clip)[...]))
        reels = [
            self._reel(clip, row, np.flatnonzero(own)) for row, own in enumerate(attrs["found"])
        ]
        return Entry(attrs, np.empty((len(reels), 0)), reels=reels)

    def _reel(self, clip: str, student: int, found: NDArray[np.int64]) -> Reel:
        """Whoever was never found has one black frame."""

        def read(frames: NDArray[np.int64], side: int) -> Pictures:
            with self.reading(clip):
                own = np.asarray(self.array(clip)[student])[found[frames] if len(found) else frames]
            return np.stack([square(Image.fromarray(picture), side) for picture in own])

        return Reel(max(1, len(found)), read)

    @contextmanager
    def reading(self, clip: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                self.path / clip, f"is damaged ({error}). Delete this folder and make it again"
            ) from error
