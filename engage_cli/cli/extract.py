from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage extract clips/ -o features/
engage extract clips/ -o part0/ --shard 0/4
"""


@shared.command("device", "shard", "overwrite", "skip_bad")
def extract(
    run: RunOptions,
    videos: shared.Videos,
    output: Annotated[Path, shared.output("FOLDER", "The folder to write or to continue.")],
    preset: shared.Preset = None,
    window: shared.Window = None,
    detect_model: step_flags.Detector = None,
    detect_rate: step_flags.DetectRate = None,
    detect_size: step_flags.DetectSize = None,
    score: step_flags.Score = None,
    start_score: step_flags.StartScore = None,
    n_init: step_flags.NInit = None,
    max_age: step_flags.MaxAge = None,
    max_gap: step_flags.MaxGap = None,
    max_cosine: step_flags.MaxCosine = None,
    flow_method: step_flags.Method = None,
    flow_rate: step_flags.FlowRate = None,
    flow_size: step_flags.FlowSize = None,
    tokens: step_flags.Tokens = None,
    grid: step_flags.Grid = None,
    full: step_flags.Full = False,
    scene_model: step_flags.SceneModel = None,
    scene_frames: step_flags.SceneFrames = None,
    scene_size: step_flags.SceneSize = None,
) -> None:
    """Make every feature from one decode.

    Writes tracks.jsonl, tubes.zarr and scene.zarr, as detect, track, flow, tubes and embed-scene
    would. cv, train and predict take the folder. Running again skips the clips that are done.
    """
    from engage_cli.steps.extract import extract

    track = {"start_score": start_score, "n_init": n_init, "max_age": max_age, "max_gap": max_gap}
    settings = {
        "preset": preset,
        "window": window,
        "detect": {"model": detect_model, "rate": detect_rate, "size": detect_size, "score": score},
        "track": {**track, "max_cosine": max_cosine},
        "flow": {"method": flow_method, "rate": flow_rate, "size": flow_size},
        "tubes": {"tokens": tokens, "grid": grid, "full": full},
        "scene": {"model": scene_model, "frames": scene_frames, "size": scene_size},
    }
    extract(videos, output, settings, run)
