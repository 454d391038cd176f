"""The stores that a model reads, given one by one or as the folder that `extract` wrote."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

from engage_cli.formats import shards
from engage_cli.formats.common import (
    IMPORTED,
    kind_of,
    original_of,
    shared_differences,
    unlike_settings,
)
from engage_cli.formats.histograms import Histograms, histograms_in
from engage_cli.formats.schema.header import ClipAttributes
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.store import Entry, Store, is_store, read_attributes
from engage_cli.runtime.errors import EngageError, InputError, UsageError, count, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.reporter import Reporter

TRACKS = "tracks.jsonl"
_ORDER = ("tubes", "scene", "pose", "face", "crops", "embedding", "histogram", "images", "video")
"""A clip's header is taken from the first kind that it has."""
_NO_FEATURES = ("flow", "frames")


class Readable(Protocol):
    """A store, or something that is read like one."""

    path: Path
    kind: str
    settings: Settings

    def clips(self) -> dict[str, ClipAttributes]: ...

    def read(self, clip: str, attrs: ClipAttributes) -> Entry: ...


def _rank(kind: str) -> tuple[int, str]:
    return _ORDER.index(kind) if kind in _ORDER else len(_ORDER), kind


def stores_in(path: Path) -> list[Path]:
    """Give a store itself, or a folder's stores that are named after their kind."""
    if is_store(path):
        return [path]
    named = sorted(path.glob("*.zarr"), key=lambda store: _rank(store.stem))
    return [
        store
        for store in named
        if is_store(store)
        and store.stem not in _NO_FEATURES
        and store.stem in (*_ORDER, kind_of(read_attributes(store)))
    ]


def is_features(path: Path) -> bool:
    stored = any(kind_of(read_attributes(store)) != "frames" for store in stores_in(path))
    return stored or bool(histograms_in(path))


class Features:
    """The clips that every kind of store has. Several stores of a kind are read as one."""

    def __init__(
        self,
        paths: Sequence[StrPath],
        reporter: Reporter,
        kinds: Collection[str] = ("tubes", "scene", "pose", "face"),
        others: Sequence[Readable] = (),
    ) -> None:
        self.stores = sorted([*open_stores(paths, kinds), *others], key=lambda s: _rank(s.kind))
        if not self.stores:
            raise UsageError(f"{some(paths)} holds no {' or '.join(kinds)} store. Give that too.")
        self.kinds = list(dict.fromkeys(store.kind for store in self.stores))
        self.settings: Settings = {}
        for store in self.stores:
            self.require(store, self.settings, "the other stores")
            self.settings.update(store.settings)
        self._held: dict[str, dict[str, tuple[Readable, ClipAttributes]]] = defaultdict(dict)
        for store in self.stores:
            for clip, attrs in store.clips().items():
                other, _ = self._held[clip].setdefault(store.kind, (store, attrs))
                if other is not store:
                    raise EngageError(
                        f"{other.path} and {store.path} both hold {clip}. Give one of them."
                    )
        self.headers = self._complete(reporter)
        """Each clip's attributes from all its stores, by id."""

    @staticmethod
    def require(store: Readable, settings: Settings, whose: str) -> None:
        """Refuse a store whose settings differ from `settings`, where both have one."""
        if change := shared_differences(store.settings, settings):
            raise unlike_settings(store.path, whose, change)

    def _complete(self, reporter: Reporter) -> dict[str, ClipAttributes]:
        headers, lacking = {}, defaultdict(list)
        for clip, held in sorted(self._held.items()):
            _check_alike(clip, list(held.values()))
            for kind in self.kinds:
                if kind not in held:
                    lacking[kind].append(clip)
            if len(held) == len(self.kinds):
                headers[clip] = {
                    k: v for _, attrs in reversed(held.values()) for k, v in attrs.items()
                }
        for kind, clips in lacking.items():
            where = some(store.path for store in self.stores if store.kind == kind)
            cause = (
                f"lacks {count(len(clips), 'clip')} of the other stores, left out: {some(clips)}"
            )
            reporter.problem(InputError(where, cause))
        return headers

    def missing_shards(self) -> str | None:
        """Say in a sentence which shards the stores are without, if any."""
        for kind in self.kinds:
            own = [s for s in self.stores if isinstance(s, Store) and s.kind == kind]
            if gaps := shards.missing(store.shards for store in own):
                return (
                    f"Only part of the data is used: {count(len(gaps), 'shard')} of "
                    f"{some((store.path for store in own), 3)} not found: {some(gaps, 12)}."
                )
        return None

    def read(self, clip: str) -> dict[str, Entry]:
        return {kind: store.read(clip, attrs) for kind, (store, attrs) in self._held[clip].items()}


def _check_alike(clip: str, held: list[tuple[Readable, ClipAttributes]]) -> None:
    """An import is of unknown footage, and pixels may come from a normalised copy."""
    held = [(store, attrs) for store, attrs in held if attrs["footage"] is not None]
    own = [(store, attrs) for store, attrs in held if not attrs["footage"].startswith(IMPORTED)]
    exact = {attrs["footage"] for store, attrs in own if store.kind != "video"}
    originals = {original_of(attrs["footage"]) for _, attrs in own}
    bases = {attrs["basis"] for _, attrs in own if "basis" in attrs}
    if max(len(exact), len(originals), len(bases)) > 1:
        what = "footage" if max(len(exact), len(originals)) > 1 else "tracks"
        raise EngageError(
            f"{' and '.join(str(store.path) for store, _ in own)} hold other {what} under the id "
            f"{clip}. Make them from the same {'files' if what == 'footage' else what}."
        )


def kinds_in(paths: Sequence[StrPath]) -> dict[str, Settings]:
    """Give the settings of each kind of store that the paths hold, finished or not."""
    roots = [read_attributes(store) or {} for path in paths for store in stores_in(Path(path))]
    found: dict[str, Settings] = {}
    for root in roots:
        found.setdefault(str(kind_of(root)), {}).update(root.get("settings", {}))
    return {**found, "histogram": {}} if any(histograms_in(Path(p)) for p in paths) else found


def open_stores(paths: Sequence[StrPath], kinds: Collection[str]) -> list[Readable]:
    """A store of another kind is passed over, even while it is unfinished."""
    stores: dict[Path, Readable] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise UsageError(f"{path}: no such store or folder.")
        if not stores_in(path) and not histograms_in(path):
            raise UsageError(
                f"{path} is not a store or a folder of features. Make those with `engage extract`."
            )
        for found in stores_in(path):
            kind = Store(found, allow_unfinished=True).kind
            if kind in _NO_FEATURES:
                raise EngageError(
                    f"{found} holds {kind}, but features belong here. Give the folder from "
                    "`engage extract`, or the stores from `engage tubes` and `engage embed-scene`."
                )
            if kind in kinds:
                stores[found.resolve()] = Store(found)
        if "histogram" in kinds:
            stores.update({found.resolve(): Histograms(found) for found in histograms_in(path)})
    return list(stores.values())
