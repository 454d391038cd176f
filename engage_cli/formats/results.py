"""The timeline, table and report in a folder of features, which must never outlive those."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from engage_cli.formats import run_record, timeline_table
from engage_cli.formats.compare_settings import shared_differences
from engage_cli.formats.lines import first_kind, read_lines
from engage_cli.formats.output import write_text
from engage_cli.formats.schema.lines import Line
from engage_cli.formats.store import is_store, read_attributes, walk_clips
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.wording import some

TABLE = "timeline.csv"
PAGE = "report.html"
_TUBES = "tubes.zarr"
_PAGE_MARK = b"engage lesson report"
_MARK_WITHIN_BYTES = 512


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _PAGE_MARK in file.read(_MARK_WITHIN_BYTES)


def _is_timeline(path: Path) -> bool:
    return first_kind(path) == "timeline"


_RESULTS = {PAGE: _is_page, TABLE: timeline_table.is_table, timeline_table.FILE: _is_timeline}
"""Each result's name, and how to tell it from a user's file of that name."""


def stored_footage(folder: Path) -> dict[str, str]:
    """List the recordings that can be measured in a folder.

    Args:
        folder: A folder of features, or any other.

    Returns:
        The `footage` of each recording that has tubes there, by its id.
    """
    tubes = folder / _TUBES
    if not is_store(tubes):
        return {}
    return {attrs["recording"]: attrs["footage"] or "" for _, attrs in walk_clips(tubes)}


def _has_results(folder: Path) -> bool:
    if run_record.is_record(folder / run_record.FILE):
        return True
    timeline = folder / timeline_table.FILE
    if not timeline.is_file() or not _is_timeline(timeline):
        return False
    # A timeline of other features may lie beside the stores, in a working directory.
    recordings = stored_footage(folder)
    return any(line["recording"] in recordings for line in read_lines(timeline, "timeline"))


def retire_results(folder: Path, reporter: Reporter) -> None:
    """Remove the results of features that are about to change, but keep what `run` was told.

    Args:
        folder: The folder of features. The caller must not hold its lock.
        reporter: Is told what was removed.
    """
    if not _has_results(folder):
        return
    if not (folder / run_record.FILE).exists():
        # Only the timeline knows the exclusions, and it is about to go.
        record = run_record.read_record(folder)
        if record is not None:
            run_record.write_record(folder, record)
    removed = []
    for name, is_ours in _RESULTS.items():
        path = folder / name
        if path.is_file() and is_ours(path):
            path.unlink(missing_ok=True)
            removed.append(name)
    if removed:
        reporter.note(f"{folder} gets new features, so run must make {some(removed)} anew.")


def staleness(lines: Iterable[Line], folder: Path) -> str | None:
    """Say how a timeline contradicts the features of a folder.

    Args:
        lines: The timeline. Recordings that the folder lacks are passed over.
        folder: The folder of features.

    Returns:
        The first contradiction, worded to follow the timeline's name, or None.
    """
    footage = stored_footage(folder)
    settings = (read_attributes(folder / _TUBES) or {}).get("settings", {})
    for line in lines:
        if line["recording"] not in footage:
            continue
        if line["footage"] != footage[line["recording"]]:
            return f"is of other footage of {line['recording']}"
        if change := shared_differences(line["settings"], settings):
            return f"has other settings ({change})"
    return None


def link_to(video: Path, folder: Path) -> str:
    """Link a page to a video. The link is relative, so the page does not tell where it was made.

    Args:
        video: The file to play.
        folder: Where the page lies.

    Returns:
        The link, quoted as a URL.
    """
    return quote(os.fsencode(os.path.relpath(video.resolve(), folder.resolve())))


def relink_page(folder: Path, moves: Mapping[str, str]) -> None:
    """Point a folder's report, if it has one, at recordings that have moved.

    Args:
        folder: The folder of features.
        moves: Each new path, by the old one.
    """
    page = folder / PAGE
    if not moves or not page.is_file() or not _is_page(page):
        return
    new_links = {
        f"./{link_to(Path(old), folder)}": f"./{link_to(Path(new), folder)}"
        for old, new in moves.items()
    }
    # A link stands alone between double quotes, and holds none itself.
    pieces = page.read_text(encoding="utf-8").split('"')
    write_text(['"'.join(new_links.get(piece, piece) for piece in pieces)], page)
