"""Levels keep their scale and are unbiased on unbalanced labels, on synthetic features."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import feature_entries, header, make_line, write_features
from sklearn.metrics import cohen_kappa_score
from test_cv import results

from engage_cli.evaluation.expectation import level_in
from engage_cli.evaluation.folds import Fold
from engage_cli.formats.lines import dumps
from engage_cli.labels.classes import scale_of
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import make_example
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.steps.options import RunOptions
from engage_cli.workflows.levels import with_levels

THREE = {"low": 0, "mid": 0.5, "high": 1}


@pytest.mark.parametrize(
    ("found", "given", "levels"),
    [
        ("low,mid", "low,mid,high", [0, 0.5]),
        ("b,c", "a,b,c,d,e", [0.25, 0.5]),
        ("low,mid", "", [0, 0.5]),
        ("medium,high", "", [0.5, 1]),
        ("low,high", "", [0, 1]),
        ("low,high,very_high", "", [1 / 3, 2 / 3, 1]),
        ("very low,mid,high", "", [0, 0.5, 0.75]),
        ("not engaged,engaged", "", [0, 1]),
        ("disengaged,partially engaged,engaged", "", [0, 0.5, 1]),
        ("not-engaged,barely-engaged,engaged", "", [0, 1 / 3, 2 / 3]),
        ("1,2,4,5", "", [0, 0.25, 0.75, 1]),
        ("2,3", "1,2,3,4,5", [0.25, 0.5]),
        ("5,4,1", "5,4,1", [0, 0.25, 1]),
        ("0,1", "", [0, 1]),
        ("0,1", "0,1,2", [0, 0.5]),
        ("0,50,100", "", [0, 0.5, 1]),
        ("-2,1,2", "", [0, 0.75, 1]),
        ("0.33,0.66", "", [0.33, 0.66]),
    ],
)
def test_each_class_has_its_place_on_the_whole_scale(found, given, levels):
    names = found.split(",")
    scale = scale_of(set(names), given.split(",") if given else ())
    assert [scale[name] for name in names] == pytest.approx(levels)


def labelled_set(labels, signal, folder="features", seed=0):
    """Write features in ten groups, whose scene tells the label by `signal`, and their table."""
    random, clips, rows = np.random.default_rng(seed), {}, ["clip,label,subject"]
    names = sorted(set(labels))
    for number, label in enumerate(labels):
        scene = signal * np.eye(4)[names.index(label)] + random.normal(size=4)
        clips[f"c{number:03d}"] = (random.normal(size=(2, 2, 2)), scene)
        rows.append(f"c{number:03d},{label},s{number * 10 // len(labels)}")
    Path(f"{folder}.csv").write_text("\n".join(rows))
    return write_features(Path(folder), clips), "--labels", f"{folder}.csv"


def levels_in_timeline(model, features, clips):
    tracks = [{"id": 1, "joined": [1]}]
    fields = {"settings": {"measure": {"exclude": []}}, "camera": "still", "tracks": tracks}
    return with_levels([{"clip": c, **fields} for c in clips], model, [features], RunOptions())


@pytest.mark.parametrize("flags", [(), ("--regress", "--epochs", 30, "--lr", 0.01)], ids=str)
def test_a_class_without_labels_leaves_the_others_in_place(engage, flags):
    given = (*labelled_set(["poor", "fair"] * 30, 12), "--classes", "poor,fair,good")
    engage("train", *given, "--epochs", 2, *flags, "-o", "m")
    poor, fair = levels_in_timeline("m", "features", ["c000", "c001"])
    assert [poor["level"], fair["level"]] == pytest.approx([0, 0.5], abs=0.1)
    assert fair["scale"] == {"poor": 0, "fair": 0.5, "good": 1}
    engage("predict", "m", "features", "-o", "p.jsonl")
    for classes in (given[3:], ()):
        scores = json.loads(engage("score", "p.jsonl", *given[1:3], *classes).out)
        assert scores["mse_of_mean"] == 0.25**2 and scores["mse"]["pooled"] < 0.01


def test_kappa_keeps_a_gap_in_cv_score_and_agree(engage):
    given = labelled_set(["1", "2", "4", "5"] * 15, 1.5)
    engage("cv", *given, "--arch", "logistic", "-o", "cv")
    metrics, lines = results()
    truth, said = ([int(line[key]) for line in lines] for key in ("truth", "label"))
    wanted = cohen_kappa_score(truth, said, labels=range(1, 6), weights="quadratic")
    assert abs(wanted - cohen_kappa_score(truth, said, weights="quadratic")) > 1e-3
    scores = json.loads(engage("score", "cv/predictions.jsonl", *given[1:]).out)
    rows = [f"{x['clip']},{x[key]},{key}" for x in lines for key in ("truth", "label")]
    Path("rated.csv").write_text("\n".join(["clip,label,rater", *rows]))
    (agreed,) = engage("agree", "rated.csv", "--json", "-").lines
    kappas = [found["quadratic_kappa"]["pooled"] for found in (metrics, scores)]
    assert [*kappas, agreed["pairs"][0]["kappa"]] == pytest.approx([wanted] * 3, abs=1e-5)
    assert scores["mse"]["pooled"] == metrics["mse"]["pooled"]


UNBALANCED = (["high"] * 16 + ["mid"] * 3 + ["low"]) * 15
MEAN_LEVEL = 0.875


@pytest.mark.slow
def test_a_model_without_information_says_the_mean(engage):
    engage("cv", *labelled_set(UNBALANCED, 0), "--group", "subject", "--epochs", 2, "-o", "cv")
    metrics, lines = results()
    assert np.mean([level_in(x, THREE) for x in lines]) == pytest.approx(MEAN_LEVEL, abs=0.015)
    assert metrics["mse"]["pooled"] == pytest.approx(metrics["mse_of_mean"], rel=0.08)
    assert metrics["calibration_error"]["pooled"] < 0.1  # Of 300 clips, chance alone gives 0.03.
    assert np.mean([x["adjusted_probabilities"]["high"] for x in lines]) == pytest.approx(
        0.8, abs=0.02
    )
    plain = np.mean([list(line["probabilities"].values()) for line in lines], 0)
    assert plain == pytest.approx([1 / 3] * 3, abs=0.05)


@pytest.mark.parametrize("arch", ["logistic", "naive-bayes", "forest", "svm", "mlp"])
def test_the_mean_level_is_unbiased_whether_or_not_a_classifier_weighs_classes(arch):
    random, classes = np.random.default_rng(0), list(THREE)
    targets = np.array([classes.index(label) for label in UNBALANCED * 4])
    scenes = 2 * np.eye(3)[targets] + random.normal(size=(len(targets), 3))
    examples = [make_example(feature_entries("a", np.ones((1, 1, 2)), scene)) for scene in scenes]
    rows = np.arange(len(targets))
    data = Dataset(examples, torch.device("cpu"))
    task = Task(data, targets, rows, classes, ["tubes", "scene"], {"preset": "default"}, THREE)
    model, _ = fit(task, Fold(rows[:600], rows[:0]), Method(arch))
    levels = [level_in(line, THREE) for line in model.predict(data, rows[600:])]
    assert np.mean(levels) == pytest.approx(MEAN_LEVEL, abs=0.02)
    assert model.description["class_shares"] == [0.05, 0.15, 0.8]


def test_the_students_and_their_average_have_unbiased_levels(engage):
    features, *_ = labelled_set(UNBALANCED[:100], 0)
    rows = [f"c{n:03d},{track},{UNBALANCED[n]}" for n in range(100) for track in (1, 2)]
    Path("tracks.csv").write_text("\n".join(["clip,track,label", *rows]))
    engage("train", features, "--labels", "tracks.csv", "--arch", "logistic", "-o", "m")
    lines = engage("predict", "m", features).lines
    students = [[level_in(student, THREE) for student in line["students"]] for line in lines]
    assert np.mean(students) == pytest.approx(MEAN_LEVEL, abs=0.02)
    assert [level_in(x, THREE) for x in lines] == pytest.approx(np.mean(students, 1), abs=1e-5)


def score_of(engage, said, labels, *flags):
    lines = (make_line("predictions", header(f"{x}/a"), {}, students=[], **said) for x in labels)
    Path("p.jsonl").write_text("".join(map(dumps, lines)))
    return json.loads(engage("score", "p.jsonl", *flags).out)


def test_lines_without_a_scale_are_spaced_evenly_unless_one_is_given(engage):
    said = {"label": "mid", "probabilities": {"low": 0.0, "mid": 1.0}}
    assert score_of(engage, said, ["low", "mid"])["mse"]["pooled"] == 0.5
    given = "--classes", "low,mid,high"
    assert score_of(engage, said, ["low", "mid"], *given)["mse"]["pooled"] == 0.125


def test_labels_may_have_a_step_that_training_lacked(engage):
    said = {"label": "mid", "probabilities": {"low": 0.0, "mid": 1.0}, "scale": THREE}
    scores = score_of(engage, said, ["mid", "high"])
    assert (scores["accuracy"]["pooled"], scores["mse"]["pooled"]) == (0.5, 0.125)
