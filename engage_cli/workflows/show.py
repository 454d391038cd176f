"""Saying what a store, a stream or a model holds. Needs no torch."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import chain, starmap
from pathlib import Path
from statistics import median
from typing import cast

from engage_cli.formats.features import stores_in
from engage_cli.formats.line_checks import checked_line
from engage_cli.formats.lines import unchecked_lines
from engage_cli.formats.model_file import is_model, read_description
from engage_cli.formats.schema.header import Header
from engage_cli.formats.schema.lines import TimelineLine
from engage_cli.formats.store import Store
from engage_cli.formats.versions import kind_of
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.files import Paths, as_paths
from engage_cli.runtime.wording import clock, count, from_to, some

_NAME_WIDTH = 11
_LABELS_SHOWN = 20


@dataclass(frozen=True)
class _ClipFacts:
    """What is shown of a line, or of a clip in a store."""

    clip: str
    recording: str
    seconds: float
    size: list[int] | None
    students: int | None
    label: str | None


class _Support:
    """What the figures of a timeline rest on, as far as its lines say."""

    def __init__(self) -> None:
        self._coverage: dict[tuple[str, int], float] = {}
        self._students_by_measure: dict[str, set[int]] = defaultdict(set)

    def add(self, line: TimelineLine) -> None:
        for student in line["tracks"]:
            if (share := student.get("coverage")) is not None:
                self._coverage[line["source"], student["id"]] = share
        for name, number in line.get("rests_on", {}).items():
            if number:
                self._students_by_measure[name].add(number)

    def rows(self) -> Iterator[str]:
        if shares := list(self._coverage.values()):
            students = count(len(shares), "student")
            yield _row(
                "coverage",
                f"{students}, {from_to(shares, '.0%')} each, median {median(shares):.0%}",
            )
        if measures := self._students_by_measure:
            ranges = [f"{name} {from_to(numbers)}" for name, numbers in measures.items()]
            yield _row("rests on", f"{', '.join(ranges)} (students a window)")


def describe(path: Paths, clips: bool = False) -> Iterator[str]:
    """Summarise what engage wrote.

    Args:
        path: A store, a folder of features, a file of lines or a model, or many. "-" is stdin.
        clips: Whether to add a row for each clip.

    Yields:
        The rows of the summary, without newlines.

    Raises:
        UsageError: A path does not exist.
        EngageError: It holds nothing of engage's, or is newer or damaged.
    """
    for given in as_paths(path):
        if is_model(given):
            yield from _describe_model(given)
        elif given.is_dir():
            yield from _describe_folder(given, clips)
        else:
            yield from _describe_lines(given, clips)


def _describe_model(path: Path) -> Iterator[str]:
    description = read_description(path)
    yield f"{path}: model of {description['format']}"
    yield _row("arch", description["arch"])
    yield _row("classes", ", ".join(description["classes"]))
    yield _row("inputs", ", ".join(description["inputs"]))
    yield _row("recipe", _setting_text(description["recipe"]))
    yield _row("calibration", _setting_text(description["calibration"]))
    yield _row("training", _setting_text(description["training"]))
    yield from _settings_rows(description["settings"])


def _describe_folder(folder: Path, list_clips: bool) -> Iterator[str]:
    line_files = sorted(folder.glob("*.jsonl"))
    stores = stores_in(folder)
    if not stores and not line_files:
        raise EngageError(f"{folder} holds no store and no lines. Give the output of a command.")
    yield from describe(line_files, list_clips)
    for store in stores:
        yield from _describe_store(Store(store, allow_unfinished=True), list_clips)


def _describe_lines(path: Path, list_clips: bool) -> Iterator[str]:
    records = unchecked_lines(path)
    first_record, where = next(records)
    # Checking a line brings it to today's format, so its own is noted before.
    written_format = first_record["format"] if kind_of(first_record) else None
    first_line = checked_line(first_record, where)
    name = "stdin" if str(path) == "-" else path
    yield f"{name}: lines of {written_format}"

    facts = []
    support = _Support()
    for line in chain([first_line], starmap(checked_line, records)):
        facts.append(_facts_of(line))
        if kind_of(line) == "timeline":
            support.add(cast(TimelineLine, line))
    yield from _summary_rows(facts, list_clips, support.rows())
    yield from _settings_rows(first_line["settings"])


def _describe_store(store: Store, list_clips: bool) -> Iterator[str]:
    clips = store.clips()
    yield f"{store.path}: store of {store.kind}"
    if store.unfinished:
        yield _row("unfinished", f"run the command that reads {some(store.unfinished)} again")
    yield from _summary_rows([_facts_of(attrs) for attrs in clips.values()], list_clips)
    if clips:
        first_clip, attrs = next(iter(clips.items()))
        with store.reading(first_clip):
            array = store.array(first_clip)
        axes = zip(attrs["axes"], array.shape, strict=True)
        shape = ", ".join(f"{axis} {length}" for axis, length in axes)
        yield _row("first clip", f"{first_clip}: {array.dtype} ({shape})")
        yield _row("units", attrs["units"])
    yield from _settings_rows(store.settings)


def _facts_of(record: Header) -> _ClipFacts:
    label = record.get("label")
    return _ClipFacts(
        clip=record["clip"],
        recording=record["recording"],
        seconds=record["seconds"],
        size=record["size"],
        students=_count_students(record),
        label=None if label is None else str(label),
    )


def _count_students(record: Mapping[str, object]) -> int | None:
    """Count the students of a record of any kind. Of detections, the fullest frame counts."""
    frames = record.get("frames")
    if kind_of(record) == "detections" and isinstance(frames, Iterable):
        return max((len(frame["boxes"]) for frame in frames), default=0)
    students = record.get("tracks", record.get("students"))
    return len(students) if isinstance(students, Sized) else None


def _summary_rows(
    clips: list[_ClipFacts], list_clips: bool, further: Iterable[str] = ()
) -> Iterator[str]:
    recordings = count(len({clip.recording for clip in clips}), "recording")
    length = clock(sum(clip.seconds for clip in clips))
    yield _row("clips", f"{len(clips)} from {recordings}, {length}")

    students = [clip.students for clip in clips if clip.students is not None]
    if students:
        mean = sum(students) / len(students)
        yield _row("students", f"{min(students)} to {max(students)} a clip, {mean:.1f} on average")

    labels = Counter(clip.label for clip in clips if clip.label is not None)
    if labels:
        tallies = [f"{label} {number}" for label, number in labels.most_common()]
        yield _row("labels", some(tallies, _LABELS_SHOWN))

    yield from further
    if list_clips:
        yield from map(_clip_row, clips)


def _clip_row(clip: _ClipFacts) -> str:
    details = [f"{clip.seconds:g} s"]
    if clip.size:
        width, height = clip.size
        details.append(f"{width}x{height}")
    if clip.students is not None:
        details.append(count(clip.students, "student"))
    if clip.label is not None:
        details.append(clip.label)
    return f"    {clip.clip}: {', '.join(details)}"


def _settings_rows(settings: Mapping[str, object]) -> Iterator[str]:
    for name, value in settings.items():
        yield _row(name, _setting_text(value))


def _setting_text(value: object) -> str:
    """Write a step's settings as key=value pairs, and a single value as it is."""
    if not isinstance(value, dict):
        return str(value)
    pairs = []
    for key, setting in value.items():
        text = setting if isinstance(setting, str) else json.dumps(setting)
        pairs.append(f"{key}={text}")
    return " ".join(pairs)


def _row(name: str, text: str) -> str:
    return f"  {name:<{_NAME_WIDTH}} {text}"
