"""Opening what a model reads: stores, histograms, images and video."""

from collections.abc import Sequence
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.features import Features, Readable, is_features, kinds_in, open_stores
from engage_cli.learning.picture_sets import ImageFolder, VideoClips, raw_kind
from engage_cli.runner.runner import Runner
from engage_cli.runtime.errors import UsageError, some
from engage_cli.runtime.files import StrPath
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import FURTHER, part
from engage_cli.video.find import recorded_sources

_MAKERS = {
    **{kind: f"extract --with {kind}" for kind in FURTHER},
    "face": "extract --with face` or `engage import",
    "crops": "extract --with crops`, or give a folder of images or clips from `engage normalize",
    "embedding": "import` or `engage extract --with crops --crops-of face",
}


def kinds_given(paths: Sequence[StrPath]) -> set[str]:
    stored = [path for path in paths if is_features(Path(path))]
    return {*kinds_in(stored), *(raw_kind(Path(path)) for path in paths if path not in stored)}


def open_inputs(
    paths: Sequence[StrPath],
    kinds: Sequence[str],
    who: str,
    options: RunOptions,
    settings: Json | None = None,
) -> Features:
    """Open all of `kinds`. Video that is not among the paths comes from the features' sources."""
    pixels = {"images", "video"} & set(kinds)
    raw = [path for path in paths if pixels and not is_features(Path(path))]
    stored, others = [path for path in paths if path not in raw], list[Readable]()
    found = kinds_in(stored)
    missing = [kind for kind in kinds if kind not in found and kind not in pixels]
    if missing:
        open_stores(stored, ())  # It has better words for a path that is no features at all.
        maker = _MAKERS.get(missing[0], "extract")
        raise UsageError(
            f"{who} reads a {missing[0]} store, and {some(paths)} has none. "
            f"Make it with `engage {maker}`."
        )
    if "images" in kinds:
        others.append(ImageFolder(raw, options.reporter))
    elif "video" in kinds:
        sources = None
        if not raw:
            sources = recorded_sources(Features(stored, options.reporter).headers.values())
        cutting = part(settings or next(iter(found.values()), {}))
        others.append(
            VideoClips(Runner("reading", raw or stored, options, sources=sources), cutting)
        )
    return Features(stored, options.reporter, kinds, others)
