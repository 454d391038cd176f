"""Reading zarr stores: an array a clip, with its meaning in the attributes."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import zarr
from numpy.typing import NDArray
from PIL import Image
from zarr.storage import LocalStore, StorePath

from engage_cli.formats.schema.header import ClipAttributes
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.schema.store import Job, Shards, StoreAttributes
from engage_cli.formats.schema.validation import SchemaError, validated
from engage_cli.formats.schema.values import Json
from engage_cli.formats.versions import check_format
from engage_cli.runtime.arrays import Indices, Pictures
from engage_cli.runtime.errors import EngageError, InputError, UsageError
from engage_cli.runtime.wording import some

METADATA = "zarr.json"
MAIN = "tokens"
"""The name of a clip's main array where the clip is a group of several."""
_CHUNK_PREFIX = "c."


@dataclass(frozen=True)
class Reel:
    """Frames that stay on disk until they are needed."""

    frames: int
    read: Callable[[Indices, int], Pictures]
    """Takes the numbers of some frames and a side, and gives them as (frames, side, side, 3)."""


def square(image: Image.Image, side: int) -> Pictures:
    """Stretch a picture to a square, as a `Reel` gives its frames.

    Args:
        image: In RGB.
        side: In pixels.

    Returns:
        (side, side, 3).
    """
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


@dataclass(frozen=True)
class Entry:
    """One clip of one store."""

    attrs: ClipAttributes
    data: NDArray[Any]
    """The attribute `axes` names its axes."""
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Further arrays to write, by name, which make the clip a group."""
    reels: Sequence[Reel] = ()
    """In place of `data`, for pictures: one for each student, or one for the clip."""


Entries = Mapping[str, Entry]
"""One clip, by kind of store."""


def read_attributes(node: Path) -> Json | None:
    """Read a node's attributes straight from disk, 20 times faster than opening it.

    Args:
        node: A store, a folder of clips in it, or a clip.

    Returns:
        The attributes, unchecked, or None if the path is no node.

    Raises:
        EngageError: Its metadata is damaged.
    """
    try:
        return dict(json.loads((node / METADATA).read_bytes()).get("attributes", {}))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, AttributeError):
        raise EngageError(
            f"{node / METADATA} is damaged. Delete {node} and make it again."
        ) from None


def is_clip(attrs: Mapping[str, object] | None) -> TypeGuard[ClipAttributes]:
    """Tell a clip from a store's root or a folder of clips.

    Args:
        attrs: From `read_attributes`.

    Returns:
        Whether they are a clip's. Only engage writes those, so their fields are not checked.
    """
    return attrs is not None and "clip" in attrs


def read_clip_attributes(node: Path) -> ClipAttributes | None:
    """Read the attributes of a clip that a store may have.

    Args:
        node: The store's path, joined with the clip's id.

    Returns:
        The attributes, or None if no clip is there.

    Raises:
        EngageError: Its metadata is damaged.
    """
    attrs = read_attributes(node)
    return attrs if is_clip(attrs) else None


def checked_root(attrs: Json, store: Path) -> StoreAttributes:
    """Check the fields of a store's root.

    Args:
        attrs: From `read_attributes`, of a format that this release reads.
        store: Its path, for messages.

    Returns:
        The same attributes.

    Raises:
        EngageError: They are malformed.
    """
    try:
        return validated(attrs, StoreAttributes)
    except SchemaError as error:
        raise EngageError(
            f"{store / METADATA} is damaged ({error}). Delete {store} and make it again."
        ) from None


def is_store(path: Path) -> bool:
    """Say whether a path is zarr's.

    Args:
        path: Any path.

    Returns:
        Whether it is a store, or a node in one, whoever wrote it.
    """
    return (path / METADATA).is_file()


def walk_clips(node: Path, prefix: str = "") -> Iterator[tuple[str, ClipAttributes]]:
    """Find the clips below a node.

    Args:
        node: A store, or a folder of clips in it.
        prefix: What to put before each id.

    Yields:
        Each clip's path from the node, which is its id, and its attributes, sorted by path.

    Raises:
        EngageError: Some metadata is damaged.
    """
    for child in sorted(node.iterdir()):
        attrs = read_attributes(child)
        if is_clip(attrs):
            yield prefix + child.name, attrs
        elif attrs is not None:
            yield from walk_clips(child, f"{prefix}{child.name}/")


def lacks_tracks(store: Path, recordings: Sequence[str]) -> EngageError:
    """Word the refusal of a store whose lines stopped short.

    Args:
        store: Its path.
        recordings: The ids of the recordings of which it has only a part.

    Returns:
        The error to raise.
    """
    return EngageError(
        f"{store} is unfinished: the tracks that it was given lack clips of {some(recordings)}, "
        "as when a command before it fails. Run its command again on all the tracks, or with "
        "--partial if a part is meant."
    )


class Store:
    """A store that is open for reading.

    Args:
        path: The store's folder.
        *kinds: The kinds of store that belong here. None means any.
        allow_unfinished: Whether to open it even if a job on it has not ended.

    Raises:
        UsageError: The path does not exist, or is a single clip.
        EngageError: The store is foreign, of another kind, newer, damaged or unfinished.
    """

    def __init__(self, path: Path, *kinds: str, allow_unfinished: bool = False) -> None:
        if not path.exists():
            raise UsageError(f"{path}: no such store.")
        self.path = path
        self._zarr_root = StorePath(LocalStore(path, read_only=True))
        attrs = read_attributes(path) or {}
        self.kind = check_format(attrs, path, *kinds)
        if is_clip(attrs):
            raise UsageError(f"{path} is one clip inside a store. Give the whole store.")
        root = checked_root(attrs, path)
        jobs = root.get("unfinished", [])

        self.settings: Settings = root["settings"]
        self.provisional = root.get("provisional", False)
        """It is empty, and lacks the settings that would have come with its first line."""
        self.shards: Shards = root.get("shards", {})
        self.unfinished = [_job_name(job) for job in jobs]
        """The jobs that have not ended, named for messages."""
        if not allow_unfinished:
            self._require_finished(jobs)

    def _require_finished(self, jobs: list[Job]) -> None:
        lacking = [recording for job in jobs for recording in job.get("lacking", [])]
        if lacking:
            raise lacks_tracks(self.path, lacking)
        if jobs:
            raise EngageError(
                f"{self.path} is unfinished: the command that writes it from "
                f"{some(self.unfinished)} was stopped or is still running. Run that command "
                "again, or wait for it."
            )

    def clips(self) -> dict[str, ClipAttributes]:
        """Describe every clip. Each call reads the disk.

        Returns:
            Each clip's attributes, by its id.
        """
        return dict(walk_clips(self.path))

    def array(self, clip: str) -> zarr.Array[Any]:
        """Open a clip's main array without reading it. Use it inside `reading`.

        Args:
            clip: Its id.

        Returns:
            The array.

        Raises:
            FileNotFoundError: The clip, or a chunk of it, is missing.
        """
        is_group = (self.path / clip / MAIN).is_dir()
        name = f"{clip}/{MAIN}" if is_group else clip
        # From the metadata, since opening by path costs more than reading a clip does.
        metadata = json.loads((self.path / name / METADATA).read_bytes())
        array = zarr.Array.from_dict(self._zarr_root / name, metadata)
        # zarr reads a missing chunk, as after a broken copy, as zeros. Every chunk is written.
        names = [file.name for file in os.scandir(self.path / name)]
        chunks = [file_name for file_name in names if file_name.startswith(_CHUNK_PREFIX)]
        if array.size and len(chunks) != array.nchunks:
            raise FileNotFoundError("a chunk is missing")
        return array

    def read(self, clip: str, attrs: ClipAttributes | None = None) -> Entry:
        """Read a clip.

        Args:
            clip: Its id.
            attrs: Its attributes, if `clips` has given them, which spares reading them again.

        Returns:
            Its main array, or for crops a reel of each student.

        Raises:
            InputError: The clip is missing or damaged.
        """
        with self.reading(clip):
            attrs = attrs or read_clip_attributes(self.path / clip)
            if attrs is None:
                raise FileNotFoundError("its attributes are missing")
            if self.kind != "crops":
                return Entry(attrs, np.asarray(self.array(clip)[...]))
        reels = [
            self._reel(clip, student, np.flatnonzero(has_picture))
            for student, has_picture in enumerate(attrs["found"])
        ]
        return Entry(attrs, np.empty((len(reels), 0)), reels=reels)

    def _reel(self, clip: str, student: int, pictured_frames: Indices) -> Reel:
        """Leave out the frames without a picture. Whoever has none gets one black frame."""
        stored_frames = pictured_frames if len(pictured_frames) else np.zeros(1, np.int64)

        def read(frames: Indices, side: int) -> Pictures:
            with self.reading(clip):
                crops = np.asarray(self.array(clip)[student])[stored_frames[frames]]
            return np.stack([square(Image.fromarray(crop), side) for crop in crops])

        return Reel(len(stored_frames), read)

    @contextmanager
    def reading(self, clip: str) -> Iterator[None]:
        """Name the clip when reading it fails.

        Args:
            clip: Its id.

        Raises:
            InputError: In place of what zarr or the file system raises in the block.
        """
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                self.path / clip, f"is damaged ({error}). Delete this folder and make it again"
            ) from error


def _job_name(job: Job) -> str:
    return f"{job['input']} (shard {job['shard']})" if job["shard"] else job["input"]
