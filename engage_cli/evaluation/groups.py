"""Which clips must stay on one side of a split.

Each clip gets a set of keys, such as its subjects or its lesson. Clips that share a key, directly
or through other clips, form one group.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from engage_cli.evaluation.overlap import group_numbers
from engage_cli.formats.schema.header import ClipHeader
from engage_cli.formats.table import column_key, comparable, read_tables
from engage_cli.labels.columns import CLIP_COLUMNS
from engage_cli.labels.names import NameIndex
from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.errors import EngageError, UsageError
from engage_cli.runtime.wording import some

Fields = Mapping[str, Mapping[str, set[str]]]
"""For each clip and column of the labels, the values in the clip's rows."""

_HEADER_FIELDS: dict[str, Literal["recording", "source", "lesson", "lesson_camera"]] = {
    "recording": "recording",
    "source": "source",
    "lesson": "lesson",
    "camera": "lesson_camera",
}
"""The field of a header that each word of --group stands for."""
_PATTERN_SIGN = re.compile(r"[][()\\^$*+?{}|]")
_LESSER_KEY = "\0"
"""A key that begins so joins clips, but names a group only if no other key does."""
_COLUMNS_SHOWN = 12


@dataclass(frozen=True)
class Groups:
    """A group for each clip."""

    of_clip: Rows
    """Each clip's group, as a position in `names`."""
    names: list[str]
    basis: str
    """What the groups rest on, in words."""


class _GroupRow(NamedTuple):
    where: str
    clip_name: str
    group: str


def footage_groups(
    headers: Sequence[ClipHeader], recovered: Rows, evidence: dict[str, int]
) -> Groups:
    """Name the groups that `recover_groups` found, each after its first recording.

    Args:
        headers: The clips.
        recovered: Each clip's group number.
        evidence: How many joins rest on each kind of evidence.

    Returns:
        The groups, with the evidence as their basis.
    """
    first_recordings: dict[int, str] = {}
    keys = []
    for group, header in zip(recovered, headers, strict=True):
        first_recordings.setdefault(group, header["recording"])
        keys.append({first_recordings[group]})
    reasons = ", ".join(f"{number} by {reason}" for reason, number in evidence.items())
    joins = f"joined {reasons}" if reasons else "no two clips share footage"
    if not all("fingerprint" in header for header in headers):
        return _join(keys, f"source recordings, since some clips have no fingerprint ({joins})")
    return _join(keys, f"source recordings and fingerprints ({joins})")


def choose_groups(headers: Sequence[ClipHeader], fields: Fields, given: str | Groups) -> Groups:
    """Group clips as the user asked. The clips of one lesson stay together in any case.

    Args:
        headers: The clips.
        fields: The cells of their labels' rows.
        given: Groups of these clips, or the text of --group. That is tried as a column of the
            labels, as a table's path, as a field of the headers, and as a pattern for the ids.

    Returns:
        The groups.

    Raises:
        UsageError: `given` is none of these.
        EngageError: It leaves a clip without a group, or its table cannot be read.
    """
    if isinstance(given, Groups):
        keys = [{given.names[group]} for group in given.of_clip]
        basis = given.basis
    else:
        keys, basis = _given_keys(headers, fields, given)
        missing = [headers[row]["clip"] for row, clip_keys in enumerate(keys) if not clip_keys]
        if missing:
            raise EngageError(
                f"--group: {basis} gives no group for {some(missing)}. Give each one."
            )
    lessons = [{header["lesson"]} if "lesson" in header else set() for header in headers]
    if not any(lessons) or keys == lessons:
        return _join(keys, basis)
    with_lessons = []
    for clip_keys, lesson in zip(keys, lessons, strict=True):
        with_lessons.append({_LESSER_KEY + key for key in clip_keys} | lesson)
    return _join(with_lessons, f"the lessons of --recordings, and {basis}")


def _join(keys: Sequence[set[str]], basis: str) -> Groups:
    """Put clips that share any key in one group, named after its least key."""
    joined = DisjointSet(range(len(keys)))
    first_rows: dict[str, int] = {}
    for row, clip_keys in enumerate(keys):
        for key in clip_keys:
            joined.merge(first_rows.setdefault(key, row), row)
    groups = group_numbers(joined)
    names: dict[int, str] = {}
    for key in sorted(first_rows, key=lambda key: (key.startswith(_LESSER_KEY), key)):
        names.setdefault(groups[first_rows[key]], key.lstrip(_LESSER_KEY))
    return Groups(groups, [names[group] for group in range(len(names))], basis)


def _given_keys(
    headers: Sequence[ClipHeader], fields: Fields, given: str
) -> tuple[list[set[str]], str]:
    """Give each clip's keys by the text of --group, and what they rest on."""
    clips = [header["clip"] for header in headers]
    column = column_key(given)
    is_pattern = _PATTERN_SIGN.search(given)
    if not is_pattern and any(column in fields.get(clip, {}) for clip in clips):
        return [fields.get(clip, {}).get(column, set()) for clip in clips], f"the column {column}"
    if Path(given).is_file():
        return _table_keys(Path(given), headers), f"the table {given}"
    header_field = _HEADER_FIELDS.get(column)
    if header_field and header_field in headers[0]:
        return [{header[header_field]} for header in headers], f"each clip's {column}"
    if is_pattern:
        return _pattern_keys(given, clips), f"the pattern {given}"
    columns: set[str] = set()
    for clip_fields in fields.values():
        columns.update(clip_fields)
    raise UsageError(
        f"--group {given} is no column of the labels "
        f"({some(sorted(columns), _COLUMNS_SHOWN) or 'there are none'}), "
        r"no table and no pattern such as 's\d+'."
    )


def _pattern_keys(pattern: str, clips: list[str]) -> list[set[str]]:
    """A clip's key is what the pattern's parentheses capture in its id, or else the whole match."""
    try:
        matches = [re.search(pattern, clip, re.IGNORECASE) for clip in clips]
    except re.error as error:
        raise UsageError(f"--group {pattern} is not a valid pattern: {error}.") from None
    keys: list[set[str]] = []
    for match in matches:
        if match is None:
            keys.append(set())
        else:
            captured = "/".join(part for part in match.groups() if part)
            keys.append({comparable(captured or match[0])})
    return keys


def _table_keys(path: Path, headers: Sequence[ClipHeader]) -> list[set[str]]:
    rows = _read_group_rows(path)
    by_clip = {header["clip"]: header for header in headers}
    index = NameIndex(by_clip, (row.clip_name for row in rows))
    keys: dict[str, set[str]] = {clip: set() for clip in by_clip}
    for row in rows:
        if row.group:
            for clip in index.find(row.clip_name, row.where):
                keys[clip].add(row.group)
    return list(keys.values())


def _read_group_rows(path: Path) -> list[_GroupRow]:
    rows = []
    for table in read_tables(path, {*CLIP_COLUMNS, "group"}):
        columns = table.columns or []
        clip_column = next((key for key in CLIP_COLUMNS if key in columns), None)
        if clip_column is None or "group" not in columns:
            raise EngageError(
                f"{table.name} needs the columns clip and group, as audit writes them."
            )
        for where, cells in table.records():
            rows.append(_GroupRow(where, cells[clip_column], comparable(cells["group"])))
    return rows
