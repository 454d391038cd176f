"""Giving each clip its label. Every row and clip that is left out is counted and named."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePosixPath

from engage_cli.formats.common import Json
from engage_cli.formats.label_rows import Row, read_rows, sheet_subjects, split_named
from engage_cli.formats.lessons import Camera, by_file
from engage_cli.formats.names import NameIndex
from engage_cli.formats.table import fold
from engage_cli.formats.votes import CANNOT_CODE, Vote, majority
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
_UNMATCHED, BLANK = "labels without a clip", "rows without a label"
_CONTRADICTED = "clips with contradictory rows"
_MIXED = "mixed windows, given the label that covers most"
_UNLABELLED, _EVEN = "clips without a label", "windows left out, since two labels cover as much"
_TIED = "ties between raters, left out until `engage label --resolve` settles them"
_LEFT_OUT = {_DROPPED: "clips of a dropped class", CANNOT_CODE: "clips that could not be coded"}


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

    @property
    def rename(self) -> dict[str, str]:
        return {fold(old): fold(new) for old, new in self.mapping.items()}


@dataclass(frozen=True)
class Labels:
    by_clip: dict[str, str]
    """In order of id, whatever the order of the rows. The keys are those of `headers`."""
    fields: dict[str, dict[str, set[str]]]
    """For each clip and column, the values in the rows that gave it its label."""
    classes: list[str]
    ordinal: bool
    notes: dict[str, list[str]]
    """What was left out or is doubtful, by reason."""
    headers: dict[str, Json]
    """Of what is labelled: clips by id, or with `by_track` students by `track_key`."""
    by_track: bool
    uncertain: frozenset[str]
    """What a model chose for labelling. It is no fair sample, so it is never scored."""


@dataclass(frozen=True)
class Verdict:
    label: str | None
    votes: list[Vote]
    rows: list[Row]
    """Those that gave the label."""

    @property
    def tied(self) -> bool:
        return bool(self.votes) and majority(self.votes) is None


def track_key(clip: str, track: int | None) -> str:
    return clip if track is None else f"{clip}#{track}"


def track_headers(headers: Mapping[str, Json]) -> dict[str, Json]:
    """Give a header for each student of each clip, with their `track`."""
    return {
        track_key(clip, track): {**header, "track": track}
        for clip, header in sorted(headers.items())
        for track in sorted(header["students"])
    }


def name_tracks(rows: Iterable[Row]) -> bool:
    """Say whether the rows are about single students. All that have a label must agree."""
    kinds = {row.track is not None: row.where for row in rows if fold(row.label) not in _NO_LABEL}
    if len(kinds) > 1:
        raise EngageError(
            f"{kinds[True]} labels a track, but {kinds[False]} a whole clip. "
            "Keep the two kinds in separate tables, and give one kind at a time."
        )
    return True in kinds


def class_of(row: Row, rename: Mapping[str, str]) -> str | None:
    """Give None for a row without a label, and "" for a dropped class."""
    label = fold(row.label)
    if label in _NO_LABEL and label not in rename:
        return None
    # EngageNet's "SNP (subject not present)" is no level of engagement.
    return rename.get(label, _DROPPED if re.match(r"snp\b", label) else label)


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
    rename = source.rename
    if unused := sorted(set(rename) - {fold(row.label) for row in rows}):
        notes["names in --map that no row has"] = unused
    by_track = name_tracks(rows)
    if by_track and not all("students" in header for header in headers.values()):
        raise UsageError(
            f"{some(source.tables)} labels tracks, which only features with a tubes store have. "
            "Give the folder from `engage extract`."
        )
    found = match_rows(rows, headers, rename, notes)
    units = track_headers(headers) if by_track else dict(sorted(headers.items()))
    by_clip, fields = {}, {}
    for key, header in units.items():
        verdict = decide(key, header, found.get(key, []), notes)
        if verdict.label is not None:
            by_clip[key], fields[key] = verdict.label, _fields(header, verdict.rows)
    if by_track and _UNLABELLED in notes:
        notes["tracks without a label"] = notes.pop(_UNLABELLED)
    report_notes(notes, source.tables, reporter)
    if not by_clip:
        remedy = "Check the names in" if source.tables else "Sort them into folders, or give"
        raise EngageError(
            f"None of the clips, such as {some(sorted(headers), 2)}, has a label. "
            f"{remedy} --labels."
        )
    classes, ordinal = order_classes(set(by_clip.values()), source.classes)
    labelled = {key: units[key] for key in by_clip}
    uncertain = frozenset(key for key in by_clip if any(row.uncertain for _, row in found[key]))
    return Labels(by_clip, fields, classes, ordinal, dict(notes), labelled, by_track, uncertain)


def report_notes(notes: Json, tables: Sequence[Path], reporter: Reporter) -> None:
    for reason, names in notes.items():
        message = f"{reason} ({len(names)}): {some(names)}"
        if reason == _CONTRADICTED:
            reporter.problem(InputError(some(tables), f"left out {message}"))
        else:
            reporter.warn(message)


def _folder_row(clip: str) -> Row:
    return Row(clip, clip, PurePosixPath(clip).parent.name, None, {}, "")


def match_rows(
    rows: list[Row], headers: Mapping[str, Json], rename: dict[str, str], notes: Json
) -> dict[str, list[tuple[str, Row]]]:
    """Give the rows that bear on each clip or track, each with its class."""
    index = NameIndex(dict(sorted(headers.items())), (row.name for row in rows if row.name))
    subjects = sheet_subjects(rows, {header["recording"] for header in headers.values()})
    found = defaultdict(list)
    unmatched: dict[str, str | None] = {}
    for row in rows:
        label = class_of(row, rename)
        name = subjects[row.sheet] if row.name is None else row.name
        if label is None:
            notes[BLANK].append(f"{name} ({row.where})")
            continue
        clips = index.find(name, row.where)
        if row.interval:
            start, end = row.interval
            first = bisect_right(clips, start + 1e-6, key=lambda c: _end(headers[c]))
            clips = clips[first : bisect_left(clips, end - 1e-6, key=lambda c: headers[c]["start"])]
        if (track := row.track) is not None:
            clips = [clip for clip in clips if track in headers[clip].get("students", ())]
        # A row about a lesson comes once for each camera, and any one of them is a match.
        if clips or row.where not in unmatched:
            unmatched[row.where] = None if clips else f"{track_key(name, track)} ({row.where})"
        for clip in clips:
            found[track_key(clip, track)].append((label, row))
    if index.doubtful:
        notes["rows matched by file name, though they name another folder"] = index.doubtful
    if any(unmatched.values()):
        notes[_UNMATCHED] = [text for text in unmatched.values() if text]
    return found


def _end(header: Json) -> float:
    return float(header["start"] + header["seconds"])


def decide(key: str, header: Json, rows: list[tuple[str, Row]], notes: Json) -> Verdict:
    """Find the class that most raters gave to most of the clip, or note why there is none."""
    by_rater = defaultdict(list)
    for label, row in rows:
        by_rater[row.rater, row.resolves].append((label, row))
    votes, mixed, reason = [], False, _UNLABELLED
    for (rater, resolves), own in by_rater.items():
        cover = _cover(header, own)
        if cover is None:
            places = some(sorted(row.where for _, row in own), 4)
            notes[_CONTRADICTED].append(f"{key} ({places})")
            return Verdict(None, [], [])
        uncoded = cover.pop(None, 0)
        ranked = cover.most_common()
        mixed = mixed or len(ranked) > 1
        if not ranked or ranked[0][1] < uncoded:
            continue
        if len(ranked) > 1 and ranked[0][1] == ranked[1][1]:
            reason = _EVEN
        else:
            votes.append(Vote(rater, str(ranked[0][0]), resolves))
    if mixed:
        notes[_MIXED].append(key)
    winner = majority(votes)
    if winner is None:
        notes[_TIED if votes else reason].append(key)
    elif winner in _LEFT_OUT:
        notes[_LEFT_OUT[winner]].append(key)
    else:
        return Verdict(winner, votes, [row for label, row in rows if label == winner])
    return Verdict(None, votes, [])


def _cover(header: Json, rows: list[tuple[str, Row]]) -> Counter[str | None] | None:
    """Give the milliseconds of the clip that each label covers, or None if two overlap."""
    start, end = header["start"], _end(header)
    spans = [(row.interval or (start, end), label) for label, row in rows]
    edges = sorted({start, end, *(min(max(t, start), end) for span, _ in spans for t in span)})
    cover: Counter[str | None] = Counter()
    for a, b in pairwise(edges):
        here = {label for (first, last), label in spans if first <= a and b <= last}
        if len(here) > 1:
            return None
        cover[here.pop() if here else None] += round((b - a) * 1000)
    return cover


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
