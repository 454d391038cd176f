"""The histogram of actions, on synthetic skeletons."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import header, make_line
from safetensors.numpy import load_file

import engage_cli as library
from engage_cli.formats import cues
from engage_cli.formats.lines import dumps
from engage_cli.formats.store import Entry
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.learning import classical
from engage_cli.learning.resampling import edited, rebalance
from engage_cli.models import architecture
from engage_cli.models.base import Batch
from engage_cli.models.posec3d import heat_maps

SETTINGS = {"preset": "default", "window": 10}
FACE = [(0, -60), (8, -68), (-8, -68), (20, -62), (-20, -62)]
BODY = np.c_[[*FACE, (50, 0), (-50, 0), (60, 70), (-60, 70), (20, 90), (-20, 90)], np.ones(11)]


def write_poses(path, clips):
    """Take {clip: (students, steps), true where the hand is up}, at five steps a second."""
    random = np.random.default_rng(0)
    with StoreWriter(Path(path), "pose", SETTINGS) as store:
        for clip, raised in clips.items():
            points = np.tile(BODY, (*np.shape(raised), 1, 1))
            points[np.array(raised, bool), 9, :2] = 80, -90
            points[..., :2] += 300 + random.normal(0, 3, points[..., :2].shape)
            students, steps = np.shape(raised)
            start = float(clip.partition("@")[2] or 0)
            attrs = {
                **header(clip, start, steps / 5),
                "students": list(range(1, students + 1)),
                "prominence": [1] * students,
                "times": ((np.arange(steps) + 0.5) / 5).tolist(),
                "channels": [*cues.POSE, *cues.LAST],
            }
            data = np.dstack([points.reshape(students, steps, 33), np.ones((students, steps, 2))])
            store.write(Entry(attrs, data.astype(np.float32)))


def test_heat_maps_are_equation_1():
    points = torch.tensor([[[[0.25, -0.5, 0.8]]]])
    y, x = np.mgrid[:16, :16]
    wanted = 0.8 * np.exp(-((x - 9.5) ** 2 + (y - 3.5) ** 2) / (2 * 0.6**2))
    np.testing.assert_allclose(heat_maps(points, 16, 0.6)[0, 0, 0], wanted, atol=1e-6)


@pytest.mark.slow
def test_from_labelled_tracks_to_histograms(engage):
    write_poses("short", {f"c{n}": [[n % 2] * 10, [1 - n % 2] * 10] for n in range(12)})
    names = ("writing", "raising hands")
    rows = [f"c{n},{id},{names[(n + id + 1) % 2]}" for n in range(12) for id in (1, 2)]
    Path("labels.csv").write_text("\n".join(["clip,track,label", *rows]))
    given = "short", "--labels", "labels.csv", "--arch", "posec3d"
    engage("train", *given, "--epochs", 25, "-o", "m")
    raised = np.c_[np.arange(50) < 25, np.zeros(50)].T
    write_poses("long", {f"a@{t:06d}": raised for t in range(0, 240, 10)})
    engage("predict", "m", "long", "-o", "p.jsonl")
    first, second = json.loads(Path("p.jsonl").read_text().splitlines()[0])["students"]
    assert [one["label"] for one in first["segments"]][::8] == ["raising hands", "writing"]
    assert second["label"] == "writing"
    lines = engage("histogram", "p.jsonl").lines
    assert [(x["clip"], x["seconds"]) for x in lines] == [("a@000000", 120), ("a@000120", 120)]
    shares = [student["actions"]["raising hands"] for student in lines[1]["students"]]
    assert shares == pytest.approx([0.5, 0], abs=0.1)
    for predictions in ("p.jsonl", ["p.jsonl"], library.predict("m", "long")):
        assert library.histogram(predictions) == lines

    engage("train", *given, "--init", "m", "--epochs", 1, "--seed", 1, "-o", "n")
    before, after = load_file("m"), load_file("n")
    same = {key: np.array_equal(before[key], after[key]) for key in before if "network0/st" in key}
    assert all(kept for key, kept in same.items() if key.split(".")[1] in "01")
    assert not any(kept for key, kept in same.items() if key.split(".")[1] == "3")


@pytest.fixture
def histograms():
    """Disengaged students, who are a fifth, use the phone or look away."""
    random, lines, rows = np.random.default_rng(0), [], ["recording,track,start,end,label"]
    bins = {"actions": ["writing", "<b>phone"], "gaze": ["off_target", "at_target"]}
    for lesson, start in ((f"l{n}", t) for n in range(4) for t in range(0, 1200, 120)):
        students = []
        for id in range(1, 7):
            kind = random.choice(3, p=[0.8, 0.1, 0.1])
            phone, away = random.uniform(0, 0.3, 2) + 0.6 * (np.arange(1, 3) == kind)
            shares = {"actions": [1 - phone, phone], "gaze": [away, 1 - away]}
            by_cue = {cue: dict(zip(bins[cue], shares[cue], strict=True)) for cue in bins}
            students.append({"id": id, "seconds": 120, **by_cue})
            rows.append(f"{lesson},{id},{start},{start + 120},{'dis' * bool(kind)}engaged")
        settings = {**SETTINGS, "window": 120, "histogram": bins}
        lines.append(
            make_line(
                "histogram",
                header(f"{lesson}@{start:06d}", start, 120),
                settings,
                students=students,
            )
        )

    def write():
        Path("h.jsonl").write_text("".join(map(dumps, lines)))
        Path("labels.csv").write_text("\n".join(rows))
        return "h.jsonl", "--labels", "labels.csv"

    return write


@pytest.mark.slow
def test_classifiers_ablation_and_report(engage, histograms, monkeypatch):
    sizes = []

    def watched(x, y, *rest):
        sizes.append(len(y))
        return rebalance(x, y, *rest)

    monkeypatch.setattr(classical, "rebalance", watched)
    engage(
        "cv", *histograms(), "--arch", "forest,tree,svm,mlp", "--ablate", "--folds", 4, "-o", "cv"
    )
    metrics = json.loads(Path("cv/metrics.json").read_text())
    assert max(sizes) == 180 and sum(metrics["split"]["test_clips"]) == 240
    for scores in (metrics, *metrics["compared"].values()):
        assert scores["balanced_accuracy"]["pooled"] > 0.95
    assert [
        scores["balanced_accuracy"]["pooled"] < 0.85 for scores in metrics["ablation"].values()
    ] == [True] * 2
    page = Path("cv/report.html").read_text()
    assert "The class's average" in page and "&lt;b&gt;phone" in page and "<b>phone" not in page


@pytest.mark.parametrize("arch", ["forest", "tree", "svm", "mlp", "logistic", "naive-bayes"])
def test_a_saved_classifier_shows_the_histogram_behind_each_prediction(engage, histograms, arch):
    engage("train", *histograms(), "--arch", arch, "-o", "m")
    for line in engage("predict", "m", "h.jsonl").lines:
        for student in line["students"]:
            off = max(student["histogram"][name] for name in ("<b>phone", "off_target")) > 0.5
            assert student["label"] == ("disengaged" if off else "engaged")
        shares = [student["probabilities"]["engaged"] for student in line["students"]]
        assert line["probabilities"]["engaged"] == pytest.approx(np.mean(shares), abs=1e-5)


def test_undersampling_and_synthesis():
    x, y = np.c_[[0, 1, 2, 3, 4, 5, 20.5, 20, 21, 22]], np.array([0] * 7 + [1] * 3)
    assert edited(x, y, 0).tolist() == [0, 1, 2, 3, 4, 5, 7, 8, 9]
    more, classes = rebalance(x, y, {"undersample": True, "synthesise": 100}, 0)
    assert np.bincount(classes).tolist() == [6, 303]
    assert more[classes == 1].mean() == pytest.approx(21, abs=0.2) and len(np.unique(more)) == 309


def fitted(arch, classes):
    """Give a classifier of overlapping classes, of which the first was absent, and its blocks."""
    random = np.random.default_rng(classes)
    targets = 1 + np.arange(120) % classes
    blocks = {"motion": random.normal(size=(120, 5)) + 0.5 * targets[:, None]}
    kind = architecture(arch)
    rows = np.arange(80)
    classifier = classical.fit_classifier(
        kind, kind.defaults, blocks, rows, targets, classes + 1, 0
    )
    return classifier, blocks


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("arch", ["forest", "tree", "svm", "mlp", "logistic", "naive-bayes"])
def test_a_saved_classifier_predicts_as_scikit_learn_without_it(arch, classes, monkeypatch):
    classifier, blocks = fitted(arch, classes)
    rows = np.arange(1200) % 120
    features, arrays = classifier.features(blocks, rows), classifier.arrays
    if arch == "svm":
        margins = classifier.estimator.decision_function(features)
        wanted = margins if classes > 2 else np.c_[-margins, margins]
    else:
        wanted = np.log(classifier.estimator.predict_proba(features) + 1e-3)
    for name in [name for name in sys.modules if name.startswith(("sklearn", "skops"))]:
        monkeypatch.setitem(sys.modules, name, None)
    loaded = classical.load_classifier(arrays, classes + 1)
    for found in (classifier(blocks, rows), loaded(blocks, rows)):
        np.testing.assert_allclose(found[:, 1:], wanted, atol=1e-8)
        assert (found[:, 0] < found[:, 1:].min(1)).all()


@pytest.mark.parametrize(
    ("field", "value"), [("children_left", 0), ("children_right", 9999), ("feature", 5)]
)
def test_a_tree_that_points_outside_itself_is_refused(field, value):
    classifier, _ = fitted("tree", 2)
    getattr(classifier.estimator.tree_, field)[0] = value
    with pytest.raises(ValueError, match="points outside"):
        classical.load_classifier(classifier.arrays, 3)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_posec3d_trains_on_the_largest_random_offset(preset, monkeypatch):
    kind = architecture("posec3d")
    recipe = kind.recipes(preset, 10, {"size": 8, "width": 2, "blocks": [1]})[0]
    network = kind(recipe, {"classes": 2}).train()
    nothing = torch.zeros(2, 0)
    batch = Batch(*[nothing] * 5, arrays={"keypoints": torch.rand(2, 48, 11, 3)})
    # Added to the last frame's number in float32, this rounds up to the next one.
    largest = 1 - 2**-24
    monkeypatch.setattr(torch, "rand", lambda *shape, **_: torch.full(shape, largest))
    assert network(batch).logits.shape == (2, 2)
