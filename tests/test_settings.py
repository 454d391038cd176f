"""A caller's settings and paths: what is refused, what passes, and that each is read once."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from fakes import blocks

from engage_cli.formats.store import Store
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.reporter import Reporter
from engage_cli.runtime.weights import Weights
from engage_cli.steps import settings
from engage_cli.steps.detect import detect
from engage_cli.steps.extract import extract
from engage_cli.steps.flow import flow
from engage_cli.steps.imports import import_files
from engage_cli.steps.normalize import normalize
from engage_cli.steps.options import RunOptions
from engage_cli.steps.per_track import run_on_tracks
from engage_cli.steps.settings import EXTRACT, FURTHER, PRESETS, resolve
from engage_cli.steps.track import track
from engage_cli.steps.tubes import tubes
from engage_cli.workflows.audit import audit
from engage_cli.workflows.label_windows import Windows

SMALL = {"window": 5, "detect": {"size": 96}, "flow": {"size": 64}, "scene": {"size": 56}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"track": {"start_score": 70}}, "The track start_score must be from 0 to 1, not 70."),
        ({"track": {"max_age": float("nan")}}, "max_age must be from 0 to 3600, not nan."),
        ({"detect": {"crowd_size": 8}}, "The detect crowd_size must be from 32 to"),
        ({"detcet": {"rate": 2}}, "no setting or step detcet. Did you mean detect?"),
        ({"detcet": None}, "Did you mean detect?"),
        ({"start_score": 0.7}, "start_score is a setting of track."),
        ({"track": {"startscore": 0.7}}, "no setting startscore. Did you mean start_score?"),
        ({"detect": "faster-rcnn"}, "The settings of detect must be a dict, not 'faster-rcnn'."),
        ({"detect": {"rate": "2"}}, "The detect rate must be a number from 0.01 to 240, not '2'."),
        ({"detect": {"model": 50}}, "The detect model must be text, not 50."),
        ({"window": 2.5}, "The window must be a whole number from 1 to"),
        ({"track": {"n_init": True}}, "n_init must be a whole number from 1 to 1000, not True."),
        ({"tubes": {"full": "no"}}, "The tubes full must be True or False, not 'no'."),
        ({"preset": "fast"}, "The preset must be one of default, paper, not 'fast'."),
        ({"flow": {"method": "x"}}, "must be one of lucas-kanade, raft, raft-small, not 'x'."),
    ],
)
@pytest.mark.parametrize("steps", [EXTRACT, ()])
def test_a_wrong_setting_is_refused_with_its_cause(given, message, steps):
    with pytest.raises(UsageError) as refusal:
        resolve(given, *steps)
    assert message in str(refusal.value)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_default_fits_its_declaration(preset):
    everything = {"preset": preset, "window": 10, **PRESETS[preset], **FURTHER}
    assert resolve(everything, *PRESETS[preset], *FURTHER) == everything


def test_what_other_steps_recorded_passes_and_is_left_out():
    recorded = {
        "flow": {"rate": 2, "weights": "0123"},
        "face": {"imported": "openface"},
        "embedding": {"imported": "marlin"},
        "measure": {"exclude": ["unseated"], "target": "auto"},
        "scene": None,
    }
    assert resolve(recorded, "track") == resolve(None, "track")
    with pytest.raises(UsageError, match="face has no setting imported"):
        resolve(recorded, "face")


def test_numpy_scalars_and_whole_numbers_pass_as_plain_json():
    given = {"rate": 2, "size": np.int64(96), "score": np.float64(0.25)}
    resolved = resolve({"preset": np.str_("paper"), "detect": given}, "detect")
    assert json.dumps(resolved["detect"]) == (
        '{"model": "faster-rcnn", "rate": 2, "size": 96, "crowd_size": null, '
        '"score": 0.25, "faces": "none"}'
    )


def test_a_step_without_a_declaration_is_checked_by_its_defaults(monkeypatch):
    monkeypatch.setitem(FURTHER, "light", {"rate": 5.0, "gamma": 2.2})
    assert resolve({"light": {"gamma": 1}}, "light")["light"] == {"rate": 5.0, "gamma": 1}
    for wrong, message in [
        ({"rate": 0}, "light rate must be from 0.01 to 240"),
        ({"gamma": "1"}, "light gamma must be a number"),
        ({"gama": 1}, "Did you mean gamma"),
    ]:
        with pytest.raises(UsageError, match=message):
            resolve({"light": wrong}, "light")


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RunOptions(device="cpu", reporter=Reporter(quiet=True))


@pytest.fixture
def resolutions(monkeypatch):
    """One item for each call of `resolve`, by whichever module."""
    calls = []
    check = settings.checked_settings

    def counted(*arguments):
        calls.append(arguments)
        return check(*arguments)

    monkeypatch.setattr(settings, "checked_settings", counted)
    return calls


@pytest.mark.parametrize("further", [[], ["pose", "crops"]])
def test_extract_resolves_once_and_hashes_each_model_once(
    quick, options, resolutions, monkeypatch, request, further
):
    if further:
        request.getfixturevalue("mediapipe")
    hashed = Counter()
    monkeypatch.setattr(Weights, "digest", lambda self: hashed.update([self.name]) or "quick")
    blocks("clips/lesson.mp4", 21, 2)
    given = {**SMALL, "pose": {"rate": 0.1}, "crops": {"size": 32}}
    extract(["clips"], "features", given, options, ["tubes", "scene", *further])
    assert len(resolutions) == 1
    models = ["facebook/detr-resnet-50", "yunet", "facebook/dinov2-small"]
    assert hashed == Counter([*models, "blazepose"] if further else models)
    for kind in ("tubes", "scene", *further):
        assert len(Store(Path(f"features/{kind}.zarr")).clips()) == 4


def test_track_resolves_once_for_each_preset(quick, options, resolutions):
    blocks("lesson.mp4", 21, 2)
    lines = list(detect(["lesson.mp4"], SMALL, options))
    paper = [{**line, "settings": {**line["settings"], "preset": "paper"}} for line in lines]
    resolutions.clear()
    tracked = list(track([*lines, *paper]))
    assert len(resolutions) == 2
    assert [line["settings"]["track"]["start_score"] for line in tracked] == [0.7] * 4 + [0.8] * 4


@pytest.mark.parametrize("as_given", [str, Path, lambda path: iter([path])])
def test_every_door_takes_one_path_or_many(quick, options, as_given):
    blocks("clips/a.mp4", 1)
    Path("arrays").mkdir()
    np.save("arrays/a.npy", np.ones(3))

    extract(as_given("clips"), "features", SMALL, options)
    assert [line["clip"] for line in normalize(as_given("clips"), "copies", None, options)] == ["a"]
    import_files(as_given("arrays"), "embedding.zarr", None, options)
    lines = list(track(detect(as_given("clips"), SMALL, options)))
    flow(as_given("clips"), "flow.zarr", SMALL, options)
    tubes(lines, "flow.zarr", "tubes.zarr", None, options, inputs=as_given("clips"))
    run_on_tracks({"crops": "crops.zarr"}, lines, None, options, inputs=as_given("clips"))

    for store in ("features/tubes.zarr", "embedding.zarr", "tubes.zarr", "crops.zarr"):
        assert list(Store(Path(store)).clips()) == ["a"]
    for folder in ("clips", "features"):
        assert list(audit(as_given(folder), options=options).groups) == ["a"]
        assert list(Windows(as_given(folder), False, None, options).headers) == ["a"]
    assert not options.reporter.problems
