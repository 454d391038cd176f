"""The little that a writer keeps in memory of each clip in its store."""

from collections import defaultdict

from engage_cli.formats.footage import RecordingIdentity
from engage_cli.formats.schema.header import Header


class StoredClip(RecordingIdentity):
    """What tells whether a clip is done, or has changed or moved."""

    seconds: float
    basis: object


class StoreIndex:
    """The stored clips. Those that other writers add meanwhile are not among them."""

    def __init__(self) -> None:
        self.clips: dict[str, dict[str, StoredClip]] = defaultdict(dict)
        """By recording, and then by clip."""
        self.recordings_by_footage: dict[str | None, set[str]] = defaultdict(set)

    def add(self, clip: str, header: Header) -> None:
        """Note that a clip is stored.

        Args:
            clip: Its id.
            header: Its attributes.
        """
        self.recordings_by_footage[header["footage"]].add(header["recording"])
        self.clips[header["recording"]][clip] = {
            "recording": header["recording"],
            "source": header["source"],
            "footage": header["footage"],
            "seconds": header["seconds"],
            "basis": header.get("basis"),
        }

    def clips_of(self, recording: str) -> dict[str, StoredClip]:
        """Look a recording up.

        Args:
            recording: Its id.

        Returns:
            Its clips by their ids, which are none if it is not stored.
        """
        return self.clips.get(recording, {})
