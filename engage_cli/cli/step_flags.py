"""The flags of each step, which `extract` takes too, with a prefix where names would clash."""

from pathlib import Path
from typing import Annotated, Any

from engage_cli.cli.shared import option
from engage_cli.runtime.errors import UsageError, some
from engage_cli.steps.options import RunOptions
from engage_cli.steps.settings import PER_TRACK, PRESETS


def _flag(step: str, key: str, metavar: str, help: str) -> Any:
    default, paper = (PRESETS[preset][step][key] for preset in ("default", "paper"))
    default, paper = (f"{v:g}" if isinstance(v, float) else v for v in (default, paper))
    values = f"{default}" if default == paper else f"{default}; paper: {paper}"
    return option(metavar=metavar, help=f"{help} Default: {values}.")


Detector = Annotated[
    str | None,
    _flag("detect", "model", "NAME", "A Hugging Face detector, by name or folder, or faster-rcnn."),
]
DetectRate = Annotated[float | None, _flag("detect", "rate", "FPS", "Frames a second to look at.")]
DetectSize = Annotated[
    int | None, _flag("detect", "size", "PIXELS", "The longer side of the detector's picture.")
]
Score = Annotated[float | None, _flag("detect", "score", "0..1", "Keep boxes above this score.")]
StartScore = Annotated[
    float | None,
    _flag("track", "start_score", "0..1", "Weaker boxes continue a track but never start one."),
]
NInit = Annotated[
    int | None, _flag("track", "n_init", "N", "Detections in a row that confirm a track.")
]
MaxAge = Annotated[
    float | None, _flag("track", "max_age", "SECONDS", "How long an unseen track keeps its id.")
]
MaxGap = Annotated[
    float | None, _flag("track", "max_gap", "SECONDS", "Interpolate gaps up to this long.")
]
MaxCosine = Annotated[
    float | None, _flag("track", "max_cosine", "0..2", "The gate on appearance distance.")
]
Method = Annotated[
    str | None, _flag("flow", "method", "NAME", "The flow: lucas-kanade, raft or raft-small.")
]
FlowRate = Annotated[float | None, _flag("flow", "rate", "FPS", "Flow fields a second.")]
FlowSize = Annotated[
    int | None, _flag("flow", "size", "PIXELS", "The longer side of the flow's picture.")
]
Tokens = Annotated[
    str | None,
    _flag("tubes", "tokens", "KIND", "grid (flow and speed by cell) or mean (the paper's u, v)."),
]
Grid = Annotated[int | None, _flag("tubes", "grid", "N", "Cells along each side of a box.")]
Full = Annotated[bool, option("--full", help="Also store the paper's 128x128 flow tubes.")]
SceneModel = Annotated[
    str | None,
    _flag(
        "scene",
        "model",
        "NAME",
        "A Hugging Face image model, r3d-18, r2plus1d-18, i3d:FILE or i3d-inflated.",
    ),
]
SceneFrames = Annotated[int | None, _flag("scene", "frames", "N", "Frames of a clip to embed.")]
SceneSize = Annotated[
    int | None, _flag("scene", "size", "PIXELS", "The longer side of the scene picture.")
]
PoseModel = Annotated[
    str | None, _flag("pose", "model", "NAME", "blazepose, or for a GPU keypoint-rcnn.")
]
PoseRate = Annotated[float | None, _flag("pose", "rate", "FPS", "Poses a second.")]
FaceRate = Annotated[float | None, _flag("face", "rate", "FPS", "Faces a second.")]
CropsOf = Annotated[str | None, _flag("crops", "of", "KIND", "What to cut out: person or face.")]
CropsRate = Annotated[float | None, _flag("crops", "rate", "FPS", "Crops a second.")]
CropsSize = Annotated[int | None, _flag("crops", "size", "PIXELS", "The side of a crop.")]
TrackedVideo = Annotated[
    list[Path] | None,
    option(metavar="PATH", help="The videos that detect read. Default: each line's source."),
]
With = Annotated[
    list[str] | None,
    option("--with", metavar="STEP,...", help="Also run pose, face or crops on the tracks."),
]


def further_steps(texts: list[str] | None) -> list[str]:
    names = [name for text in texts or [] for name in text.casefold().replace(",", " ").split()]
    if unknown := set(names) - set(PER_TRACK):
        raise UsageError(f"--with takes {some(PER_TRACK)}, not {some(sorted(unknown))}.")
    return names


def run_track_step(
    name: str,
    own: dict[str, Any],
    files: list[Path] | None,
    videos: list[Path] | None,
    output: Path,
    run: RunOptions,
) -> None:
    from engage_cli.formats.lines import read_lines
    from engage_cli.steps.per_track import run_on_tracks, track_step
    from engage_cli.video.find import find_sources

    lines = read_lines(files or [], "tracks", allow_empty=bool(run.shard))
    sources = find_sources(videos or [], run.reporter)
    run_on_tracks({track_step(name): output}, lines, {name: own}, run, sources, files or ["-"])
