"""Which clips must stay on one side of a split."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from engage_cli.evaluation.overlap import numbered
from engage_cli.formats.common import Json
from engage_cli.formats.table import column_key, comparable, read_tables
from engage_cli.labels.columns import CLIP_COLUMNS
from engage_cli.labels.names import NameIndex
from engage_cli.runtime.arrays import Rows
from engage_cli.runtime.errors import EngageError, UsageError, some

Fields = Mapping[str, Mapping[str, set[str]]]


@dataclass(frozen=True)
class Groups:
    of: Rows
    names: list[str]
    basis: str
    """What the groups rest on, in words."""


def _join(keys: Sequence[set[str]], basis: str) -> Groups:
    """Put clips that share any key in one group, named after its least key."""
    joined = DisjointSet(range(len(keys)))
    first: dict[str, int] = {}
    for number, own in enumerate(keys):
        for key in own:
            joined.merge(first.setdefault(key, number), number)
    # A key marked with a null character joins clips, but names a group only if no other does.
    groups, names = numbered(joined), dict[int, str]()
    for key in sorted(first, key=lambda key: (key.startswith("\0"), key)):
        names.setdefault(groups[first[key]], key.lstrip("\0"))
    return Groups(groups, [names[number] for number in range(len(names))], basis)


def footage_groups(headers: Sequence[Json], recovered: Rows, evidence: dict[str, int]) -> Groups:
    first: dict[int, str] = {}
    keys = [{first.setdefault(g, h["recording"])} for g, h in zip(recovered, headers, strict=True)]
    found = ", ".join(f"{number} by {reason}" for reason, number in evidence.items())
    joins = f"joined {found}" if found else "no two clips share footage"
    if not all("fingerprint" in header for header in headers):
        return _join(keys, f"source recordings, since some clips have no fingerprint ({joins})")
    return _join(keys, f"source recordings and fingerprints ({joins})")


def choose_groups(headers: Sequence[Json], fields: Fields, given: str | Groups) -> Groups:
    """Take groups, or make them by a column, else a table, else a pattern. Lessons join them."""
    clips = [header["clip"] for header in headers]
    if isinstance(given, Groups):
        keys, basis = [{given.names[group]} for group in given.of], given.basis
    else:
        keys, basis = _given_keys(headers, fields, given)
        if missing := [clip for clip, own in zip(clips, keys, strict=True) if not own]:
            raise EngageError(
                f"--group: {basis} gives no group for {some(missing)}. Give each one."
            )
    lessons = [{h["lesson"]} if "lesson" in h else set() for h in headers]
    if any(lessons) and keys != lessons:
        keys = [
            {f"\0{key}" for key in own} | lesson for own, lesson in zip(keys, lessons, strict=True)
        ]
        basis = f"the lessons of --recordings, and {basis}"
    return _join(keys, basis)


def _given_keys(headers: Sequence[Json], fields: Fields, given: str) -> tuple[list[set[str]], str]:
    clips, key = [header["clip"] for header in headers], column_key(given)
    is_pattern = re.search(r"[][()\\^$*+?{}|]", given)
    if not is_pattern and any(key in fields.get(clip, {}) for clip in clips):
        return [fields.get(clip, {}).get(key, set()) for clip in clips], f"the column {key}"
    if Path(given).is_file():
        return _table_keys(Path(given), headers), f"the table {given}"
    if key in ("recording", "source", "lesson", "camera") and key in headers[0]:
        return [{header[key]} for header in headers], f"each clip's {key}"
    if not is_pattern:
        columns = sorted({column for own in fields.values() for column in own})
        raise UsageError(
            f"--group {given} is no column of the labels "
            f"({some(columns, 12) or 'there are none'}), "
            r"no table and no pattern such as 's\d+'."
        )
    try:
        matches = [re.search(given, clip, re.IGNORECASE) for clip in clips]
    except re.error as error:
        raise UsageError(f"--group {given} is not a valid pattern: {error}.") from None
    keys = [
        {comparable("/".join(filter(None, m.groups())) or m[0])} if m else set() for m in matches
    ]
    return keys, f"the pattern {given}"


def _table_keys(path: Path, headers: Sequence[Json]) -> list[set[str]]:
    rows = []
    for table in read_tables(path, {*CLIP_COLUMNS, "group"}):
        clip = next((key for key in CLIP_COLUMNS if key in (table.columns or [])), None)
        if clip is None or "group" not in (table.columns or []):
            raise EngageError(
                f"{table.name} needs the columns clip and group, as audit writes them."
            )
        rows += [
            (where, cells[clip], comparable(cells["group"])) for where, cells in table.records()
        ]
    keys: dict[str, set[str]] = {header["clip"]: set() for header in headers}
    index = NameIndex({header["clip"]: header for header in headers}, (row[1] for row in rows))
    for where, name, group in rows:
        for clip in index.find(name, where) if group else ():
            keys[clip].add(group)
    return list(keys.values())
