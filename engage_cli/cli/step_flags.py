"""The flags of each step, which `extract` takes too, with a prefix where names would clash."""

from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli.shared import Preset, Window, option
from engage_cli.formats.common import Json
from engage_cli.runtime.errors import UsageError, some
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import FURTHER, PRESETS, defaults_of

_HELP = {
    "detect model": ("NAME", "A Hugging Face detector, by name or folder, or faster-rcnn."),
    "detect rate": ("FPS", "Frames a second to look at."),
    "detect size": ("PIXELS", "The longer side of the detector's picture."),
    "detect score": ("0..1", "Keep boxes above this score."),
    "track start_score": ("0..1", "Weaker boxes continue a track but never start one."),
    "track n_init": ("N", "Detections in a row that confirm a track."),
    "track max_age": ("SECONDS", "How long an unseen track keeps its id."),
    "track max_gap": ("SECONDS", "Interpolate gaps up to this long."),
    "track max_cosine": ("0..2", "The gate on appearance distance."),
    "flow method": ("NAME", "The flow: lucas-kanade, raft or raft-small."),
    "flow rate": ("FPS", "Flow fields a second."),
    "flow size": ("PIXELS", "The longer side of the flow's picture."),
    "tubes tokens": ("KIND", "grid (flow and speed by cell) or mean (the paper's u, v)."),
    "tubes grid": ("N", "Cells along each side of a box."),
    "tubes full": ("", "Also store the paper's 128x128 flow tubes."),
    "scene model": (
        "NAME",
        "A Hugging Face image model, r3d-18, r2plus1d-18, i3d:FILE or i3d-inflated.",
    ),
    "scene frames": ("N", "Frames of a clip to embed."),
    "scene size": ("PIXELS", "The longer side of the scene picture."),
    "pose model": ("NAME", "blazepose, or for a GPU keypoint-rcnn."),
    "pose rate": ("FPS", "Poses a second."),
    "face rate": ("FPS", "Faces a second."),
    "crops of": ("KIND", "What to cut out: person or face."),
    "crops rate": ("FPS", "Crops a second."),
    "crops size": ("PIXELS", "The side of a crop."),
}
_NO_FLAG = ("crowd_size", "confirm_after")
_NO_PREFIX = ("detect score", "track", "tubes")
_CUTTING = {"preset": Preset, "window": Window}


def _annotation(step: str, key: str, name: str) -> Any:
    metavar, help = _HELP.get(f"{step} {key}", (key.upper(), f"The {key} of {step}."))
    values = [defaults_of(step, preset)[key] for preset in PRESETS]
    default, paper = (f"{v:g}" if isinstance(v, float) else v for v in values)
    shown = default if default == paper else f"{default}; paper: {paper}"
    flag = "--" + name.replace("_", "-")
    if isinstance(default, bool):
        return Annotated[bool | None, option(flag, help=help)]
    described = option(flag, metavar=metavar, help=f"{help} Default: {shown}.")
    return Annotated[type(values[0]) | None, described]


def settings_flags(*parts: str, prefix: bool = False) -> Callable[..., Json]:
    """Make the flags of `parts`, each a step, "preset" or "window". They give the settings."""
    places = {}
    for step in (part for part in parts if part not in _CUTTING):
        for key in (key for key in defaults_of(step, "default") if key not in _NO_FLAG):
            bare = not prefix or step in _NO_PREFIX or f"{step} {key}" in _NO_PREFIX
            places[key if bare else f"{step}_{key}"] = step, key

    def settings(**values: Any) -> Json:
        found = {name: value for name, value in values.items() if name in _CUTTING}
        for name, (step, key) in places.items():
            if values[name] is not None:
                found.setdefault(step, {})[key] = values[name]
        return found

    kinds = {part: _CUTTING[part] for part in parts if part in _CUTTING}
    kinds.update({name: _annotation(*place, name) for name, place in places.items()})
    settings.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter(n, Parameter.KEYWORD_ONLY, default=None, annotation=a) for n, a in kinds.items()]
    )
    return settings


TrackedVideo = Annotated[
    list[Path] | None,
    option(metavar="PATH", help="The videos that detect read. Default: each line's source."),
]
With = Annotated[
    list[str] | None,
    option("--with", metavar="STEP,...", help=f"Also run these: {some(FURTHER, 20)}."),
]


def further_steps(texts: list[str] | None) -> list[str]:
    names = [name for text in texts or [] for name in text.casefold().replace(",", " ").split()]
    if unknown := set(names) - set(FURTHER):
        raise UsageError(f"--with takes {some(FURTHER)}, not {some(sorted(unknown))}.")
    return names


def run_track_step(
    name: str,
    settings: Json,
    files: list[Path] | None,
    videos: list[Path] | None,
    output: Path,
    run: RunOptions,
    partial: bool,
) -> None:
    from engage_cli.formats.lines import read_lines
    from engage_cli.steps.per_track import run_on_tracks
    from engage_cli.video.find import find_sources

    lines = read_lines(files or [], "tracks", allow_empty=bool(run.shard))
    sources = find_sources(videos or [], run.reporter)
    run_on_tracks({name: output}, lines, settings, run, sources, files or ["-"], partial=partial)
