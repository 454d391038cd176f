from dataclasses import replace
from pathlib import Path
from typing import Annotated

from engage_cli.cli import shared, step_flags
from engage_cli.steps.options import RunOptions

EXAMPLES = """
engage extract clips/ -o features/
engage extract clips/ -o part0/ --shard 0/4
engage extract clips/ -o features/ --with pose,face
engage extract clips/ -o features/ --ray local
"""


@shared.command("device", "shard", "overwrite", "skip_bad")
def extract(
    run: RunOptions,
    videos: shared.Videos,
    output: Annotated[Path, shared.output("FOLDER", "The folder to write or to continue.")],
    with_: step_flags.With = None,
    ray: shared.Ray = None,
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
    pose_model: step_flags.PoseModel = None,
    pose_rate: step_flags.PoseRate = None,
    face_rate: step_flags.FaceRate = None,
    crops_of: step_flags.CropsOf = None,
    crops_rate: step_flags.CropsRate = None,
    crops_size: step_flags.CropsSize = None,
) -> None:
    """Make every feature from one decode.

    Writes tracks.jsonl, tubes.zarr and scene.zarr, as detect, track, flow, tubes and embed-scene
    would. cv, train and predict take the folder. Running again skips the clips that are done.
    The steps of --with share a second decode, once the tracks are known.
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
        "pose": {"model": pose_model, "rate": pose_rate},
        "face": {"rate": face_rate},
        "crops": {"of": crops_of, "rate": crops_rate, "size": crops_size},
    }
    kinds = ["tubes", "scene", *step_flags.further_steps(with_)]
    extract(videos, output, settings, replace(run, ray=ray), kinds)
