"""Picking students out of a clip's entries."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engage_cli.formats.channels import BOX
from engage_cli.formats.common import IMPORTED
from engage_cli.formats.store import Entries, Entry
from engage_cli.runtime.errors import InputError

_BY_STUDENT = ("students", "prominence", "found")


def _first(entries: Entries) -> Entry | None:
    return next((entry for entry in entries.values() if "students" in entry.attrs), None)


def students_of(entries: Entries) -> list[int]:
    return list(first.attrs["students"]) if (first := _first(entries)) else []


def prominence(entries: Entries) -> NDArray[Any]:
    """Weigh each student by how large they are and how long they are seen."""
    if (first := _first(entries)) is None:
        return np.empty(0)
    if "prominence" in first.attrs:
        return np.array(first.attrs["prominence"], float)
    sides = (
        first.data[..., -3:-1] - first.data[..., -5:-3] if BOX[0] in first.attrs["channels"] else 1
    )
    return np.asarray((first.data[..., -1:] * sides).prod(2).mean(1))


def _rows(entry: Entry, rows: list[int]) -> Entry:
    attrs = {k: [v[row] for row in rows] if k in _BY_STUDENT else v for k, v in entry.attrs.items()}
    reels = [entry.reels[row] for row in rows] if entry.reels else []
    return Entry(attrs, entry.data[rows], reels=reels)


def only(entries: Entries, ids: Collection[int]) -> Entries:
    """Keep these students, in the clip's whole scene."""
    return {
        kind: _rows(entry, [n for n, id in enumerate(entry.attrs["students"]) if id in ids])
        if "students" in entry.attrs
        else entry
        for kind, entry in entries.items()
    }


def chosen(entries: Entries, track: int | None, solo: bool = False) -> Entries:
    """Keep `track`. Without one keep everybody, or if `solo` the most prominent student."""
    entries = _aligned(entries)
    ids = students_of(entries)
    if track is None:
        return only(entries, [ids[prominence(entries).argmax()]]) if solo and ids else entries
    if track not in ids:
        raise InputError(next(iter(entries.values())).attrs["clip"], f"has no track {track}")
    return only(entries, [track])


def _aligned(entries: Entries) -> Entries:
    """Give every entry the same students. An import is of the most prominent one."""
    first, ids, found = _first(entries), students_of(entries), dict(entries)
    for kind, entry in entries.items():
        if (
            entry is first
            or "students" not in entry.attrs
            or not entry.attrs["footage"].startswith(IMPORTED)
        ):
            continue
        if len(entry.data) > 1:
            cause = "has several faces, which cannot be matched to the tracks. Give its store alone"
            raise InputError(entry.attrs["source"], cause)
        data = np.zeros((len(ids), *entry.data.shape[1:]), entry.data.dtype)
        if ids:
            data[prominence(entries).argmax()] = entry.data[0]
        found[kind] = Entry({**entry.attrs, "students": ids, "prominence": [0] * len(ids)}, data)
    return found


def between(entries: Entries, start: float, end: float) -> Entries:
    """Keep the steps between two times, of entries that have (students, steps, ...)."""
    found = {}
    for kind, entry in entries.items():
        times = np.array(entry.attrs["times"])
        own = (start <= times) & (times < end)
        own[np.abs(times - (start + end) / 2).argmin()] = True
        attrs = {**entry.attrs, "times": times[own].tolist()}
        found[kind] = replace(entry, attrs=attrs, data=entry.data[:, own])
    return found
