"""A store's folder on disk, changed only by renames, so that a kill leaves no half in view."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from engage_cli.formats.footage import refuse_other_recording
from engage_cli.formats.schema.header import Header
from engage_cli.formats.schema.store import StoreAttributes
from engage_cli.formats.store import METADATA, is_clip, read_attributes, walk_clips
from engage_cli.formats.store_nodes import folders_above, write_group
from engage_cli.runtime import files
from engage_cli.runtime.errors import EngageError, InputError


@dataclass(frozen=True)
class StoreFolder:
    """The changes to a store. For each, the caller holds the lock of the folder above `root`."""

    path: Path
    """As the user gave it, for messages."""
    root: Path
    """The same, with links resolved."""
    scratch: Path
    """This writer's folder beside the store, in which nodes are built."""

    def temporary(self) -> Path:
        """Find a place to build a node.

        Returns:
            A free path in the scratch folder.
        """
        return self.scratch / uuid.uuid4().hex

    def create(self, attrs: StoreAttributes) -> None:
        """Make an empty store, in place of any earlier one.

        Args:
            attrs: Those of its root.

        Raises:
            EngageError: Another job is writing the earlier one.
        """
        if (self.root / METADATA).exists():
            if files.live_writers(self.root) > 1:
                raise EngageError(f"{self.path} is being written with other settings. Wait for it.")
            self._discard(self.root)
        new = self.temporary()
        write_group(new, attrs)
        files.backdate(new)
        files.publish(new, self.root)

    def update_root(self, attrs: StoreAttributes) -> None:
        """Replace the root's attributes.

        Args:
            attrs: The new ones.
        """
        new = self.temporary()
        write_group(new, attrs)
        files.publish(new / METADATA, self.root / METADATA)

    def add_clip(self, new: Path, header: Header, overwrite: bool) -> None:
        """Rename a clip in. This goes by the disk, where other writers' clips are too.

        Args:
            new: Its array or group, at a path from `temporary`.
            header: Of the clip.
            overwrite: Whether it may replace a clip of other footage.

        Raises:
            InputError: Its id collides with other clips' folders, or belongs to other footage.
        """
        self._make_folders(header)
        target = self.root / header["clip"]
        existing = read_attributes(target)
        if is_clip(existing):
            if not overwrite:
                refuse_other_recording(existing, header, self.path)
            self._discard(target)
        elif existing is not None:
            if any(walk_clips(target)):
                raise self._clash(header, "is the folder of other clips")
            self._discard(target)
        files.publish(new, target)
        files.backdate(self.root)

    def remove_clip(self, clip: str) -> None:
        """Remove a clip, unless another writer already has.

        Args:
            clip: Its id.
        """
        if (self.root / clip).exists():
            self._discard(self.root / clip)
        files.backdate(self.root)

    def _make_folders(self, header: Header) -> None:
        for folder in folders_above(header["clip"]):
            existing = read_attributes(self.root / folder)
            if is_clip(existing):
                raise self._clash(header, f"lies inside the clip of {existing['source']}")
            if existing is None:
                group = self.temporary()
                write_group(group, {})
                files.publish(group, self.root / folder)

    def _clash(self, header: Header, cause: str) -> InputError:
        return InputError(
            header["source"], f"its id {header['clip']!r} {cause} in {self.path}. Rename one"
        )

    def _discard(self, node: Path) -> None:
        # Renamed first, so that a kill cannot leave half of it in view.
        shutil.rmtree(node.replace(self.temporary()))
