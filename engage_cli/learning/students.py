"""Picking students, and spans of time, out of a clip's entries."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from engage_cli.formats.channels import PRESENT, Tubes, channel
from engage_cli.formats.footage import IMPORTED
from engage_cli.formats.schema.header import Header, header_of
from engage_cli.formats.store import Entries, Entry
from engage_cli.runtime.arrays import Floats
from engage_cli.runtime.errors import InputError


def clip_header(entries: Entries) -> Header:
    """Say which footage the entries are about.

    Args:
        entries: One clip.

    Returns:
        A copy of the first entry's header.
    """
    return header_of(next(iter(entries.values())).attrs)


def _first_with_students(entries: Entries) -> Entry | None:
    return next((entry for entry in entries.values() if "students" in entry.attrs), None)


def students_of(entries: Entries) -> list[int]:
    """List a clip's students.

    Args:
        entries: One clip.

    Returns:
        Their ids, in the order of the arrays' rows. A scene or a picture alone has none.
    """
    entry = _first_with_students(entries)
    return list(entry.attrs["students"]) if entry else []


def prominence(entries: Entries) -> Floats:
    """Weigh each student by how large they are and how long they are seen.

    Args:
        entries: One clip.

    Returns:
        (students,), with 0 for whoever is never seen.
    """
    entry = _first_with_students(entries)
    if entry is None:
        return np.empty(0)
    if "prominence" in entry.attrs:
        return np.array(entry.attrs["prominence"], float)
    # Only tubes do not state it.
    tubes = Tubes(entry)
    present = channel(entry, PRESENT)
    if not tubes.has_grid:
        return np.asarray(present.mean(1))
    x1, y1, x2, y2 = np.moveaxis(tubes.boxes, -1, 0)
    return np.asarray((present * (x2 - x1) * (y2 - y1)).mean(1))


def _with_students(entry: Entry, ids: Collection[int]) -> Entry:
    """Keep these students' rows of the data, of the pictures and of the attributes."""
    if "students" not in entry.attrs:
        return entry
    rows = [row for row, student in enumerate(entry.attrs["students"]) if student in ids]
    attrs = entry.attrs.copy()
    attrs["students"] = [attrs["students"][row] for row in rows]
    if "prominence" in attrs:
        attrs["prominence"] = [attrs["prominence"][row] for row in rows]
    if "found" in attrs:
        attrs["found"] = [attrs["found"][row] for row in rows]
    reels = [entry.reels[row] for row in rows] if entry.reels else []
    return Entry(attrs, entry.data[rows], reels=reels)


def only(entries: Entries, ids: Collection[int]) -> Entries:
    """Keep some students, in the clip's whole scene.

    Args:
        entries: One clip.
        ids: Whom to keep. Ids that the clip lacks are passed over.

    Returns:
        The same kinds of entry.
    """
    return {kind: _with_students(entry, ids) for kind, entry in entries.items()}


def chosen(entries: Entries, track: int | None, solo: bool = False) -> Entries:
    """Keep the students whom an example is about.

    Args:
        entries: One clip.
        track: The one student to keep. Without one, everybody is kept.
        solo: Keep the most prominent student instead of everybody.

    Returns:
        The same kinds of entry, all with the same students.

    Raises:
        InputError: The clip lacks the track, or an import cannot be matched to the tracks.
    """
    entries = _with_imports_matched(entries)
    ids = students_of(entries)
    if track is not None:
        if track not in ids:
            raise InputError(clip_header(entries)["clip"], f"has no track {track}")
        return only(entries, [track])
    if solo and ids:
        return only(entries, [ids[prominence(entries).argmax()]])
    return entries


def _with_imports_matched(entries: Entries) -> Entries:
    """Give every entry the same students. An import is of the most prominent one."""
    first = _first_with_students(entries)
    ids = students_of(entries)
    matched = dict(entries)
    for kind, entry in entries.items():
        is_import = (entry.attrs["footage"] or "").startswith(IMPORTED)
        if entry is first or "students" not in entry.attrs or not is_import:
            continue
        if len(entry.data) > 1:
            cause = "has several faces, which cannot be matched to the tracks. Give its store alone"
            raise InputError(entry.attrs["source"], cause)
        data = np.zeros((len(ids), *entry.data.shape[1:]), entry.data.dtype)
        if ids:
            data[prominence(entries).argmax()] = entry.data[0]
        matched[kind] = Entry({**entry.attrs, "students": ids, "prominence": [0] * len(ids)}, data)
    return matched


def between(entries: Entries, start: float, end: float) -> Entries:
    """Keep a span of time, and at least the step nearest to its middle.

    Args:
        entries: One clip, whose entries all have (students, steps, ...) and `times`.
        start: In seconds from the clip's start.
        end: The first moment that is left out.

    Returns:
        The same kinds of entry.
    """
    cut = {}
    for kind, entry in entries.items():
        times = np.array(entry.attrs["times"])
        is_kept = (start <= times) & (times < end)
        is_kept[np.abs(times - (start + end) / 2).argmin()] = True
        attrs = entry.attrs.copy()
        attrs["times"] = times[is_kept].tolist()
        cut[kind] = replace(entry, attrs=attrs, data=entry.data[:, is_kept])
    return cut
