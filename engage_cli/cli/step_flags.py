"""The flags of each step, which `extract` takes too, with a prefix where names would clash."""

from typing import Annotated, Any

from engage_cli.cli.shared import option
from engage_cli.steps.settings import PRESETS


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
