"""Stores from what other tools measured: OpenFace's CSVs, and embeddings such as MARLIN's."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from engage_cli.formats.extensions import VIDEO_EXTENSIONS
from engage_cli.formats.footage import IMPORTED
from engage_cli.formats.schema.header import ClipAttributes, Header, start_attributes
from engage_cli.formats.schema.settings import GivenSettings
from engage_cli.formats.store import Entry
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runtime.errors import InputError, UsageError
from engage_cli.runtime.files import Paths, StrPath, as_paths, digest
from engage_cli.runtime.wording import count
from engage_cli.steps.import_faces import face_entries
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import resolve
from engage_cli.video.find import find_files
from engage_cli.video.source import Source

_KINDS = {".csv": "face", ".npy": "embedding", ".pt": "embedding"}
"""The kind of store, by the extension of the files."""


def import_files(
    inputs: Paths,
    output: StrPath,
    settings: GivenSettings | None = None,
    options: RunOptions | None = None,
    name: str = "embedding",
) -> None:
    """Write a face store of OpenFace's CSVs, or an embedding store of arrays.

    Args:
        inputs: One or more files or folders: either all .csv, or all .npy and .pt.
        output: The store to write or to continue.
        settings: The preset and the window, where they differ from the default.
        options: How the job runs. Unusable files are left out, and kept in its reporter.
        name: Whose embeddings they are, such as "marlin". The store records it.

    Raises:
        UsageError: An input does not exist, the files are of mixed kinds, or a setting is invalid.
        EngageError: An input has no such files, or the store cannot be continued or written.
    """
    paths = as_paths(inputs)
    options = options or RunOptions()
    reporter = options.reporter
    resolved = resolve(settings)
    sources = find_files(paths, reporter, set(_KINDS), "files ending .csv, .npy or .pt")
    kind = _kind_of(sources)
    if kind == "face":
        resolved["face"] = {"imported": "openface"}
    else:
        resolved["embedding"] = {"imported": name}
    store = StoreWriter(
        Path(output), kind, resolved, paths, options.shard, options.overwrite, reporter=reporter
    )
    importer = _Importer(store, resolved["window"])
    with store, reporter.progress("import", len(sources)) as advance:
        for source in sources:
            if options.holds(_recording_id(source)):
                with reporter.catching():
                    importer.add(source)
                advance(1, count(importer.clips, "clip"))
    reporter.note(f"import: {count(importer.clips, 'clip')}")


def _kind_of(sources: list[Source]) -> str:
    """Give the one kind of store that the files belong in."""
    examples = {_KINDS.get(source.path.suffix.casefold()): source.path for source in sources}
    kind = next(iter(examples), None)
    if kind is None or len(examples) > 1:
        raise UsageError(
            f"{' and '.join(map(str, examples.values()))}: give either OpenFace's .csv files, or "
            "embeddings as .npy or .pt. Each kind has a store of its own."
        )
    return kind


def _recording_id(source: Source) -> str:
    recording = source.id
    # EngageNet names its features after the whole file, as in clip.mp4.pt.
    if Path(recording).suffix.casefold() in VIDEO_EXTENSIONS:
        recording = str(Path(recording).with_suffix(""))
    return unicodedata.normalize("NFC", recording)


class _Importer:
    """Adds files to an open store, and sees that all have the same number of features."""

    def __init__(self, store: StoreWriter, window: int) -> None:
        self.clips = 0
        self._store = store
        self._window = window
        self._features: int | None = None

    def add(self, source: Source) -> None:
        header = self._header(source)
        self._store.claim(header)
        entries: Iterable[Entry]
        if self._store.kind == "face":
            entries = face_entries(source.path, header, self._window)
        else:
            entries = [_embedding_entry(source.path, header)]
        for entry in entries:
            self._check_features(entry, source.path)
            if not self._store.has(entry.attrs):
                self._store.write(entry)
            self.clips += 1

    def _header(self, source: Source) -> Header:
        """Describe a file as one window, since an embedding says nothing of its length."""
        recording = _recording_id(source)
        return Header(
            clip=recording,
            recording=recording,
            source=str(source.path),
            footage=IMPORTED + digest(source.path),
            size=None,
            start=0.0,
            seconds=float(self._window),
        )

    def _check_features(self, entry: Entry, path: Path) -> None:
        _, _, features = entry.data.shape
        if self._features is None:
            self._features = features
        elif features != self._features:
            cause = f"has {features} features, and the files before {self._features}"
            raise InputError(path, cause)


def _embedding_entry(path: Path, header: Header) -> Entry:
    """Read an array of (features) or (steps, features), as that of a clip's one student."""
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
    attrs: ClipAttributes = {
        **start_attributes(header),
        "axes": ["student", "step", "channel"],
        "units": "as imported",
        "students": [1],
        "prominence": [1.0],
    }
    return Entry(attrs, array[None])
