"""The stores that a model reads, given one by one or as the folder that `extract` wrote."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from engage_cli.formats.common import Json, differences, kind_of
from engage_cli.formats.store import Entry, Store, is_store, read_attributes
from engage_cli.runtime.errors import EngageError, InputError, UsageError, count, some
from engage_cli.runtime.files import StrPath
from engage_cli.runtime.reporter import Reporter

KINDS = ("tubes", "scene", "pose", "face", "crops", "embedding")


def stores_in(path: Path) -> list[Path]:
    if is_store(path):
        return [path]
    return [path / f"{kind}.zarr" for kind in KINDS if is_store(path / f"{kind}.zarr")]


def is_features(path: Path) -> bool:
    return any(kind_of(read_attributes(store)) != "frames" for store in stores_in(path))


class Features:
    """The clips that every kind of store has. Several stores of a kind are read as one."""

    def __init__(
        self, paths: Sequence[StrPath], reporter: Reporter, kinds: Collection[str] = KINDS
    ) -> None:
        self.stores = [store for store in open_stores(paths) if store.kind in kinds]
        if not self.stores:
            raise UsageError(f"{some(paths)} holds no {' or '.join(kinds)} store. Give that too.")
        self.kinds = [kind for kind in KINDS if any(store.kind == kind for store in self.stores)]
        self.settings: Json = {}
        for store in self.stores:
            self.require(store, self.settings, "the other stores")
            self.settings.update(store.settings)
        self._held: dict[str, dict[str, tuple[Store, Json]]] = defaultdict(dict)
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
    def require(store: Store, settings: Json, whose: str) -> None:
        """Refuse a store whose settings differ from `settings`, where both have one."""
        both = [key for key in store.settings if key in settings]
        found, wanted = ({key: side[key] for key in both} for side in (store.settings, settings))
        if change := differences(found, wanted):
            raise EngageError(
                f"{store.path} was made with other settings than {whose} ({change}). "
                "Make it again with the same ones."
            )

    def _complete(self, reporter: Reporter) -> dict[str, Json]:
        headers, lacking = {}, defaultdict(list)
        for clip, held in sorted(self._held.items()):
            if len({attrs["footage"] for _, attrs in held.values()}) > 1:
                raise EngageError(
                    f"{' and '.join(str(store.path) for store, _ in held.values())} hold other "
                    f"footage under the id {clip}. Make them from the same files."
                )
            for kind in self.kinds:
                if kind not in held:
                    lacking[kind].append(clip)
            if len(held) == len(self.kinds):
                headers[clip] = {k: v for _, attrs in held.values() for k, v in attrs.items()}
        for kind, clips in lacking.items():
            where = some(store.path for store in self.stores if store.kind == kind)
            cause = (
                f"lacks {count(len(clips), 'clip')} of the other stores, left out: {some(clips)}"
            )
            reporter.problem(InputError(where, cause))
        return headers

    def read(self, clip: str) -> dict[str, Entry]:
        return {kind: store.read(clip, attrs) for kind, (store, attrs) in self._held[clip].items()}


def open_stores(paths: Sequence[StrPath]) -> list[Store]:
    stores: dict[Path, Store] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise UsageError(f"{path}: no such store or folder.")
        if not stores_in(path):
            raise UsageError(
                f"{path} is not a store or a folder of features. Make those with `engage extract`."
            )
        stores.update({found.resolve(): Store(found, *KINDS) for found in stores_in(path)})
    return list(stores.values())
