"""Stores from what other tools measured: OpenFace's CSVs, and embeddings such as MARLIN's."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from engage_cli.formats import cues
from engage_cli.formats.common import IMPORTED, VIDEO_EXTENSIONS, Json
from engage_cli.formats.openface import ACTION_UNITS, read_openface
from engage_cli.formats.store import Entry
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.measures.head_pose import gaze_angles
from engage_cli.runtime import limits
from engage_cli.runtime.errors import InputError, UsageError, count
from engage_cli.runtime.files import StrPath, digest
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve
from engage_cli.video.clips import ONE_CLIP_SECONDS, window_edges, window_id
from engage_cli.video.find import Source, find_files
from engage_cli.video.timeline import length_of

_KINDS = {".csv": "face", ".npy": "embedding", ".pt": "embedding"}
_AXES = ["student", "step", "channel"]


def _id(source: Source) -> str:
    # EngageNet names its features after the whole file, as in clip.mp4.pt.
    stem = Path(source.id)
    id = str(stem.with_suffix("")) if stem.suffix.casefold() in VIDEO_EXTENSIONS else source.id
    return unicodedata.normalize("NFC", id)


def _header(source: Source) -> Json:
    id, footage = _id(source), IMPORTED + digest(source.path)
    return {
        "clip": id,
        "recording": id,
        "source": str(source.path),
        "footage": footage,
        "size": None,
    }


def _faces(path: Path, header: Json, window: int) -> Iterator[Entry]:
    table = read_openface(path)
    if "gaze_angle_x" not in table:  # OpenFace 1
        vectors = np.column_stack([table[name] for name in cues.GAZE[:6]])
        table.update(zip(cues.GAZE[6:], gaze_angles(vectors).T, strict=True))
    channels = [*cues.GAZE, *cues.HEAD, *ACTION_UNITS, "confidence"]
    values, stamps = np.column_stack([table[name] for name in channels]), table["timestamp"]
    # A row that failed holds the numbers of a face that is not there.
    found = (table["success"] > 0) & np.isfinite(values).all(1)
    rows = np.c_[np.where(found[:, None], values, 0), found, np.ones(len(found))]
    faces = table.get("face_id", np.zeros(len(rows))).astype(int) + 1
    if (
        len(np.unique(stamps)) < 2
        or not 0 <= stamps.min() <= stamps.max() < limits.RECORDING_HOURS * 3600
    ):
        raise InputError(path, "its timestamps are not the seconds of a video")
    if len(np.unique(np.c_[stamps, faces], axis=0)) < len(rows):
        raise InputError(path, "has two rows for one face at one timestamp. Keep a file a video")
    seconds = length_of(np.unique(stamps))
    single = seconds <= ONE_CLIP_SECONDS
    edges = [0.0, seconds] if single else window_edges(seconds, window)
    order = np.argsort(stamps, kind="stable")
    parts = np.split(order, np.searchsorted(stamps[order], edges[1:-1]))
    for start, end, own in zip(edges, edges[1:], parts, strict=False):
        if not len(own):
            continue
        times, step = np.unique(stamps[own], return_inverse=True)
        ids, student = np.unique(faces[own], return_inverse=True)
        if len(ids) > limits.STUDENTS:
            raise InputError(path, f"has over the limit of {limits.STUDENTS} faces in a window")
        data = np.zeros((len(ids), len(times), rows.shape[1]), np.float32)
        data[student, step] = rows[own]
        attrs = {
            **header,
            "clip": header["clip"] if single else window_id(header["clip"], start),
            "start": start,
            "seconds": round(end - start, 3),
            "axes": _AXES,
            "units": "OpenFace's",
            "channels": [*channels, *cues.LAST],
            "cues": cues.cue_spans(len(ACTION_UNITS)),
            "students": ids.tolist(),
            "prominence": data[..., -2].mean(1).round(4).tolist(),
            "times": (times - start).round(4).tolist(),
        }
        yield Entry(attrs, data)


def _embedding(path: Path, header: Json, window: int) -> Iterator[Entry]:
    try:
        if path.suffix.casefold() == ".npy":
            array = np.load(path, mmap_mode="r")
        else:
            import torch

            array = torch.load(path, "cpu", weights_only=True).detach().float().numpy()
        array = np.atleast_2d(np.squeeze(array)).astype(np.float32)
    except Exception as error:  # Each format has its own kinds.
        raise InputError(path, "does not hold one array of numbers") from error
    if array.ndim != 2 or not array.size or not np.isfinite(array).all():
        raise InputError(path, f"must be finite, as (features) or (steps, features): {array.shape}")
    attrs = {"start": 0.0, "seconds": float(window), "axes": _AXES, "units": "as imported"}
    yield Entry({**header, **attrs, "students": [1], "prominence": [1.0]}, array[None])


def import_files(
    inputs: Sequence[StrPath],
    output: StrPath,
    settings: Json | None = None,
    options: RunOptions | None = None,
    name: str = "embedding",
) -> None:
    """Write a face store of CSVs, or an embedding store of arrays. `name` says whose they are."""
    options, settings = options or RunOptions(), resolve(settings)
    sources = find_files(inputs, options.reporter, set(_KINDS), "files ending .csv, .npy or .pt")
    kinds = {_KINDS.get(source.path.suffix.casefold()): source.path for source in sources}
    if None in kinds or len(kinds) != 1:
        raise UsageError(
            f"{' and '.join(map(str, kinds.values()))}: give either OpenFace's .csv files, or "
            "embeddings as .npy or .pt. Each kind has a store of its own."
        )
    kind = str(next(iter(kinds)))
    settings[kind] = {"imported": "openface" if kind == "face" else name}
    read, done, width = _faces if kind == "face" else _embedding, 0, None
    job = inputs, options.shard, options.overwrite
    store = StoreWriter(Path(output), kind, settings, *job, reporter=options.reporter)
    with store, options.reporter.progress("import", len(sources)) as advance:
        for source in (source for source in sources if options.holds(_id(source))):
            with options.reporter.catching():
                header = _header(source)
                store.claim(header)
                for entry in read(source.path, header, settings["window"]):
                    width = width or entry.data.shape[2]
                    if entry.data.shape[2] != width:
                        cause = f"has {entry.data.shape[2]} features, and the files before {width}"
                        raise InputError(source.path, cause)
                    if not store.has(entry.attrs):
                        store.write(entry)
                    done += 1
            advance(1, count(done, "clip"))
    options.reporter.note(f"import: {count(done, 'clip')}")
