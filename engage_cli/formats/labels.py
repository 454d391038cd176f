"""Giving each clip its label. Every row and clip that is left out is counted and named."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePosixPath

from engage_cli.formats.common import Json
from engage_cli.formats.label_rows import Row, read_rows, sheet_subjects, split_named
from engage_cli.formats.lessons import Camera, by_file
from engage_cli.formats.names import NameIndex
from engage_cli.formats.table import fold
from engage_cli.runtime import limits
from engage_cli.runtime.errors import EngageError, InputError, UsageError, count, some
from engage_cli.runtime.reporter import Reporter

_NO_LABEL = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
_DROPPED = ""
_SCALES = (
    ("very low", "low", "mid", "middle", "medium", "moderate", "high", "very high"),
    (
        "not engaged",
        "disengaged",
        "barely engaged",
        "partially engaged",
        "engaged",
        "highly engaged",
    ),
)
_UNMATCHED, _BLANK = "labels without a clip", "rows without a label"
_CONTRADICTED = "clips with contradictory rows"


@dataclass(frozen=True)
class LabelSource:
    """Where labels come from. Without `tables`, a clip's folder is its label."""

    tables: Sequence[Path] = ()
    label_column: str | None = None
    clip_column: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    """New names for classes. An empty one drops the class."""
    classes: Sequence[str] = ()
    """The order of an ordinal scale."""


@dataclass(frozen=True)
class Labels:
    by_clip: dict[str, str]
    """In order of id, whatever the order of the rows."""
    fields: dict[str, dict[str, set[str]]]
    """For each clip and column, the values in the rows that gave it its label."""
    classes: list[str]
    ordinal: bool
    notes: dict[str, list[str]]
    """What was left out or is doubtful, by reason."""


def parse_mapping(texts: Sequence[str]) -> dict[str, str]:
    pairs = [pair.split("=") for text in texts for pair in text.split(",") if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise UsageError("--map takes OLD=NEW pairs, such as 0=low,1=low,2=high. OLD= drops OLD.")
    return {old: new for old, new in pairs}  # noqa: C416


def assign_labels(
    headers: Mapping[str, Json],
    source: LabelSource,
    reporter: Reporter,
    columns: Sequence[str] = (),
    cameras: Mapping[str, Camera] | None = None,
) -> Labels:
    """Label the clips. `columns` names others that the caller will ask for."""
    notes: dict[str, list[str]] = defaultdict(list)
    if source.tables:
        skipped: list[str] = []
        rows = read_rows(source.tables, source.label_column, source.clip_column, columns, skipped)
        notes.update({"sheets without labels": skipped} if skipped else {})
    else:
        rows = [_folder_row(clip) for clip in headers if "/" in clip]
    rows = list(by_file(rows, cameras)) if cameras and source.tables else rows
    rename = {fold(old): fold(new) for old, new in source.mapping.items()}
    if unused := sorted(set(rename) - {fold(row.label) for row in rows}):
        notes["names in --map that no row has"] = unused
    found = _match(rows, headers, rename, notes)
    by_clip, fields = {}, {}
    for clip in sorted(headers):
        if chosen := _decide(headers[clip], found.get(clip, []), notes):
            by_clip[clip] = chosen[0][0]
            fields[clip] = _fields(headers[clip], [row for _, row in chosen])
    for reason, names in notes.items():
        message = f"{reason} ({len(names)}): {some(names)}"
        if reason == _CONTRADICTED:
            reporter.problem(InputError(some(source.tables), f"left out {message}"))
        else:
            reporter.warn(message)
    if not by_clip:
        remedy = "Check the names in" if source.tables else "Sort them into folders, or give"
        raise EngageError(
            f"None of the clips, such as {some(sorted(headers), 2)}, has a label. "
            f"{remedy} --labels."
        )
    classes, ordinal = order_classes(set(by_clip.values()), source.classes)
    return Labels(by_clip, fields, classes, ordinal, dict(notes))


def _folder_row(clip: str) -> Row:
    return Row(clip, clip, PurePosixPath(clip).parent.name, None, {}, "")


def _match(
    rows: list[Row], headers: Mapping[str, Json], rename: dict[str, str], notes: Json
) -> dict[str, list[tuple[str, Row]]]:
    """Give the rows that bear on each clip, each with its class."""
    index = NameIndex(dict(sorted(headers.items())), (row.name for row in rows if row.name))
    subjects = sheet_subjects(rows, {header["recording"] for header in headers.values()})
    found = defaultdict(list)
    unmatched: dict[str, str | None] = {}
    for row in rows:
        label = fold(row.label)
        name = subjects[row.sheet] if row.name is None else row.name
        if label in _NO_LABEL and label not in rename:
            notes[_BLANK].append(f"{name} ({row.where})")
            continue
        # EngageNet's "SNP (subject not present)" is no level of engagement.
        label = rename.get(label, _DROPPED if re.match(r"snp\b", label) else label)
        clips = index.find(name, row.where)
        if row.interval:
            start, end = row.interval
            first = bisect_right(clips, start + 1e-6, key=lambda c: _end(headers[c]))
            clips = clips[first : bisect_left(clips, end - 1e-6, key=lambda c: headers[c]["start"])]
        # A row about a lesson comes once for each camera, and any one of them is a match.
        if clips or row.where not in unmatched:
            unmatched[row.where] = None if clips else f"{name} ({row.where})"
        for clip in clips:
            found[clip].append((label, row))
    if index.doubtful:
        notes["rows matched by file name, though they name another folder"] = index.doubtful
    if any(unmatched.values()):
        notes[_UNMATCHED] = [text for text in unmatched.values() if text]
    return found


def _end(header: Json) -> float:
    return float(header["start"] + header["seconds"])


def _decide(header: Json, rows: list[tuple[str, Row]], notes: Json) -> list[tuple[str, Row]]:
    """Give the rows of the class that covers most of the clip, or none."""
    clip, start, end = header["clip"], header["start"], _end(header)
    spans = [(row.interval or (start, end), label) for label, row in rows]
    edges = sorted({start, end, *(min(max(t, start), end) for span, _ in spans for t in span)})
    cover: Counter[str | None] = Counter()
    for a, b in pairwise(edges):
        here = {label for (first, last), label in spans if first <= a and b <= last}
        if len(here) > 1:
            places = some(sorted(row.where for _, row in rows), 4)
            notes[_CONTRADICTED].append(f"{clip} ({places})")
            return []
        cover[here.pop() if here else None] += round((b - a) * 1000)
    uncoded = cover.pop(None, 0)
    ranked = cover.most_common()
    if len(ranked) > 1:
        notes["mixed windows, given the label that covers most"].append(clip)
    if not ranked or ranked[0][1] < uncoded:
        notes["clips without a label"].append(clip)
    elif len(ranked) > 1 and ranked[0][1] == ranked[1][1]:
        notes["windows left out, since two labels cover as much"].append(clip)
    elif ranked[0][0] == _DROPPED:
        notes["clips of a dropped class"].append(clip)
    else:
        return [(label, row) for label, row in rows if label == ranked[0][0]]
    return []


def _fields(header: Json, rows: list[Row]) -> dict[str, set[str]]:
    """Collect the rows' cells, and what the layouts of the public datasets say besides."""
    fields: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for key, cell in row.fields.items():
            fields[key].add((key == "split" and split_named(cell)) or fold(cell))
    parts = PurePosixPath(header["source"]).with_suffix("").parts
    if "subject" not in fields:
        if match := re.match(r"subject_(\d+)_", parts[-1], re.IGNORECASE):  # EngageNet
            fields["subject"].add(match[1])
        elif len(parts) > 3 and parts[-1] == parts[-2] and parts[-1].startswith(parts[-3]):
            fields["subject"].add(fold(parts[-3]))  # DAiSEE
    if "split" not in fields:
        folders = PurePosixPath(header["recording"]).parent.parts
        if splits := {split for folder in folders if (split := split_named(folder))}:
            fields["split"] = splits
    return dict(fields)


def order_classes(found: set[str], given: Sequence[str] = ()) -> tuple[list[str], bool]:
    """Order the classes, and say whether that order is a scale."""
    if len(found) > limits.CLASSES:
        raise EngageError(
            f"{len(found)} classes is over the limit of {limits.CLASSES}. Check --label-column."
        )
    if given:
        order = list(dict.fromkeys(fold(name) for name in given))
        if missing := sorted(found - set(order)):
            raise UsageError(
                f"--classes lacks {count(len(missing), 'class')}: {some(missing)}. "
                "Add each, or merge or drop it with --map."
            )
        return [name for name in order if name in found], True
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in found):
        return sorted(sorted(found), key=float), True
    words = {name: re.sub(r"[-_]", " ", name) for name in sorted(found)}
    for scale in _SCALES:
        if set(words.values()) <= set(scale):
            return sorted(words, key=lambda name: scale.index(words[name])), True
    return sorted(found), False
