"""Whether a clip shows anything to judge. An empty room or a frozen picture has no label."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engage_cli.formats.common import Json, original_of
from engage_cli.formats.features import stores_in
from engage_cli.formats.store import Entries, Entry, Store
from engage_cli.learning.students import prominence, students_of
from engage_cli.runtime.files import StrPath

FROZEN = "clips with a frozen picture"
NOBODY = "clips with nobody in view"
ABSENT = "students who are never in view"


def students_in_view(entries: Entries) -> list[int]:
    weights = prominence(entries)
    return [id for id, weight in zip(students_of(entries), weights, strict=True) if weight > 0]


def why_unseen(entries: Entries, track: int | None = None) -> str | None:
    """Name what keeps a clip, or one `track` of it, from being judged, if the entries show it."""
    if any(entry.attrs.get("fingerprint", {}).get("frozen") for entry in entries.values()):
        return FROZEN
    if not any("students" in entry.attrs for entry in entries.values()):
        return None
    present = students_in_view(entries)
    if not present:
        return NOBODY
    return None if track is None or track in present else ABSENT


class Sight:
    """What the tubes among some paths know of each clip, whether or not a model reads them."""

    def __init__(self, paths: Sequence[StrPath] = ()) -> None:
        self._tubes: dict[str, tuple[Store, Json]] = {}
        for path in (found for given in paths for found in stores_in(Path(given))):
            store = Store(path, allow_unfinished=True)
            if store.kind == "tubes":
                self._tubes.update({clip: (store, attrs) for clip, attrs in store.clips().items()})
        self._last_read: Entry | None = None

    def shows_nothing(self, header: Json) -> bool:
        """Judge a clip by the tubes alone."""
        tubes = self._tubes_of(header)
        return tubes is not None and why_unseen({"tubes": tubes}) is not None

    def why_unseen(self, header: Json) -> str | None:
        """Judge a clip, or its `track`, by its attributes and by the tubes of the same footage."""
        track = header.get("track")
        tubes = self._tubes_of(header)
        if tubes and (reason := why_unseen({"tubes": tubes}, track)):
            return reason
        if tubes and header.get("channels") == tubes.attrs["channels"]:
            return None  # The header is that of the tubes.
        # Every other kind of input says in its attributes how much of each student it has.
        return why_unseen({"attributes": Entry(header, np.empty(0))}, track)

    def _tubes_of(self, header: Json) -> Entry | None:
        clip = header["clip"]
        if clip not in self._tubes:
            return None
        store, attrs = self._tubes[clip]
        if original_of(attrs["footage"]) != original_of(header["footage"]):
            return None
        if header.get("basis", attrs.get("basis")) != attrs.get("basis"):  # Of other tracks.
            return None
        if self._last_read is None or self._last_read.attrs["clip"] != clip:
            self._last_read = store.read(clip, attrs)  # Once for all its students in a row.
        return self._last_read
