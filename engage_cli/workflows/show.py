"""Saying what a store, a stream or a model holds. Needs no torch."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from engage_cli.formats.common import Json, kind_of
from engage_cli.formats.features import stores_in
from engage_cli.formats.lines import read_lines
from engage_cli.formats.model_file import is_model, read_description
from engage_cli.formats.store import Store
from engage_cli.runtime.errors import EngageError, clock, count, some


def describe(path: Path, clips: bool = False) -> Iterator[str]:
    """Yield the rows of a summary. With `clips`, a row for each clip follows."""
    if is_model(path):
        yield from _model(path, read_description(path))
    elif path.is_dir():
        streams = sorted(path.glob("*.jsonl"))
        if not stores_in(path) and not streams:
            raise EngageError(f"{path} holds no store and no lines. Give the output of a command.")
        for stream in streams:
            yield from describe(stream, clips)
        for store in stores_in(path):
            yield from _store(Store(store, allow_unfinished=True), clips)
    else:
        lines = read_lines([path])
        first = next(lines)
        yield f"{'stdin' if str(path) == '-' else path}: lines of {first['format']}"
        yield from _summary(chain([first], lines), clips)
        yield from _settings(first["settings"])


def _row(name: str, value: object) -> str:
    return f"  {name:<11} {value}"


def _settings(settings: Json) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            value = " ".join(
                f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in value.items()
            )
        yield _row(name, value)


def _store(store: Store, clips: bool) -> Iterator[str]:
    held = store.clips()
    yield f"{store.path}: store of {store.kind}"
    if store.unfinished:
        yield _row("unfinished", f"run the command that reads {some(store.unfinished)} again")
    yield from _summary(held.values(), clips)
    for clip, attrs in list(held.items())[:1]:
        with store.reading(clip):
            array = store.array(clip)
        shape = ", ".join(f"{a} {n}" for a, n in zip(attrs["axes"], array.shape, strict=True))
        yield _row("first clip", f"{clip}: {array.dtype} ({shape})")
        yield _row("units", attrs["units"])
    yield from _settings(store.settings)


def _people(record: Json) -> int | None:
    if kind_of(record) == "detections":
        return max((len(frame["boxes"]) for frame in record["frames"]), default=0)
    found = record.get("tracks", record.get("students"))
    return None if found is None else len(found)


def _summary(records: Iterable[Json], clips: bool) -> Iterator[str]:
    rows, people, recordings, seconds = [], [], set(), 0.0
    labels: Counter[str] = Counter()
    for record in records:
        recordings.add(record["recording"])
        seconds += record["seconds"]
        details = [f"{record['seconds']:g} s"]
        details += ["{}x{}".format(*record["size"])] if record["size"] else []
        if (number := _people(record)) is not None:
            people.append(number)
            details.append(count(number, "student"))
        if record.get("label") is not None:
            labels[record["label"]] += 1
            details.append(record["label"])
        rows.append(f"    {record['clip']}: {', '.join(details)}")
    yield _row("clips", f"{len(rows)} from {count(len(recordings), 'recording')}, {clock(seconds)}")
    if people:
        mean = sum(people) / len(people)
        yield _row("students", f"{min(people)} to {max(people)} a clip, {mean:.1f} on average")
    if labels:
        yield _row("labels", some((f"{name} {n}" for name, n in labels.most_common()), 20))
    yield from rows if clips else ()


def _model(path: Path, description: Json) -> Iterator[str]:
    yield f"{path}: model of {description['format']}"
    yield _row("arch", description["arch"])
    yield _row("classes", ", ".join(description["classes"]))
    yield _row("inputs", ", ".join(description["inputs"]))
    parts = {name: description[name] for name in ("recipe", "calibration", "training")}
    yield from _settings({**parts, **description["settings"]})
