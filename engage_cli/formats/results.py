"""The timeline, table and report in a folder of features, which must never outlive those."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from engage_cli.formats import run_record, timeline_table
from engage_cli.formats.common import shared_differences
from engage_cli.formats.lines import first_kind, read_lines, write_text
from engage_cli.formats.schema.lines import Line
from engage_cli.formats.store import is_store, read_attributes, walk_clips
from engage_cli.runtime.errors import some
from engage_cli.runtime.reporter import Reporter

TABLE = "timeline.csv"
PAGE = "report.html"
_PAGE_MARK = b"engage lesson report"


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _PAGE_MARK in file.read(512)


def _is_timeline(path: Path) -> bool:
    return first_kind(path) == "timeline"


def stored_footage(folder: Path) -> dict[str, str]:
    """Give the footage of each recording that can be measured in a folder."""
    tubes = folder / "tubes.zarr"
    clips = walk_clips(tubes) if is_store(tubes) else ()
    return {attrs["recording"]: attrs["footage"] for _, attrs in clips}


def _has_results(folder: Path) -> bool:
    """A timeline of other features may lie beside the stores, in a working directory."""
    path = folder / timeline_table.FILE
    if run_record.is_record(folder / run_record.FILE):
        return True
    if not path.is_file() or not _is_timeline(path):
        return False
    stored = stored_footage(folder)
    return any(line["recording"] in stored for line in read_lines([path], "timeline"))


def retire_results(folder: Path, reporter: Reporter) -> None:
    """Remove the results of features that are about to change, but keep what `run` was told."""
    if not _has_results(folder):
        return
    if not (folder / run_record.FILE).exists() and (record := run_record.read_record(folder)):
        run_record.write_record(folder, record)
    checks = {PAGE: _is_page, TABLE: timeline_table.is_table, timeline_table.FILE: _is_timeline}
    stale = [
        name for name, ours in checks.items() if (folder / name).is_file() and ours(folder / name)
    ]
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    if stale:
        reporter.note(f"{folder} gets new features, so run must make {some(stale)} anew.")


def staleness(lines: Iterable[Line], folder: Path) -> str | None:
    """Say how a timeline contradicts the features of a folder, if it does."""
    stored = stored_footage(folder)
    settings = (read_attributes(folder / "tubes.zarr") or {}).get("settings", {})
    for line in (line for line in lines if line["recording"] in stored):
        if line["footage"] != stored[line["recording"]]:
            return f"is of other footage of {line['recording']}"
        if change := shared_differences(line["settings"], settings):
            return f"has other settings ({change})"
    return None


def link_to(video: Path, folder: Path) -> str:
    """Give a page's link. It is relative, so the page does not tell where it was made."""
    return quote(os.fsencode(os.path.relpath(video.resolve(), folder.resolve())))


def relink_page(folder: Path, moves: Mapping[str, str]) -> None:
    """Point the folder's report at the new paths of recordings, given by their old ones."""
    path = folder / PAGE
    if not moves or not path.is_file() or not _is_page(path):
        return
    links = {
        f"./{link_to(Path(old), folder)}": f"./{link_to(Path(new), folder)}"
        for old, new in moves.items()
    }
    pieces = path.read_text(encoding="utf-8").split('"')
    write_text(['"'.join(links.get(piece, piece) for piece in pieces)], path)
