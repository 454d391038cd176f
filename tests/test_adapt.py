import json
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import write_features
from safetensors.numpy import load_file
from test_pixels import images

from engage_cli.formats.features import Features
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import make_examples
from engage_cli.learning.model import load_model
from engage_cli.learning.objectives import jmmd, statistics_kept
from engage_cli.runtime.reporter import Reporter

CPU = torch.device("cpu")


def test_jmmd_is_its_definition():
    generator = torch.manual_seed(0)
    hidden = torch.randn(12, 5, generator=generator).double() + (torch.arange(12) >= 6)[:, None]
    shares = torch.randn(12, 3, generator=generator).double().softmax(1)
    usual = np.mean(
        [
            float((a - b).square().sum())
            for i, a in enumerate(hidden)
            for j, b in enumerate(hidden)
            if i != j
        ]
    )

    def kernel(i, j):
        first = sum(
            np.exp(-float((hidden[i] - hidden[j]).square().sum()) / (usual * 2.0**n))
            for n in range(-2, 3)
        )
        return first * np.exp(-float((shares[i] - shares[j]).square().sum()) / 1.68)

    def mean(rows, columns):
        return np.mean([kernel(i, j) for i in rows for j in columns])

    source, target = range(6), range(6, 12)
    wanted = mean(source, source) + mean(target, target) - 2 * mean(source, target)
    found = jmmd([hidden[:6], shares[:6]], [hidden[6:], shares[6:]])
    assert float(found) == pytest.approx(wanted) and wanted > 0.1
    assert float(jmmd([hidden, shares], [hidden, shares])) == pytest.approx(0, abs=1e-9)


def write_domains():
    """The target's scene is shifted along the very direction that tells the classes apart."""
    random = np.random.default_rng(0)
    for name, shift in (("source", 0), ("target", 2.5)):
        clips = {
            f"{'ab'[n % 2]}/{n}": (np.zeros((1, 4, 2)), random.normal(2 * (n % 2) + shift, 0.6, 6))
            for n in range(60)
        }
        write_features(Path(name), clips)
    for name, letters in (("right", "ab"), ("wrong", "ba")):
        rows = (f"{'ab'[n % 2]}/{n},{letters[n % 2]}" for n in range(60))
        Path(f"{name}.csv").write_text("\n".join(["clip,label", *rows]))


@pytest.fixture
def domains(engage, shared_files):
    shared_files(write_domains)
    return "adapt", "source", "--target", "target", "--streams", "scene"


def accuracy(engage, model):
    return np.mean([x["label"] == x["clip"][0] for x in engage("predict", model, "target").lines])


@pytest.mark.parametrize("method", [pytest.param("standardise", marks=pytest.mark.slow), "coral"])
def test_it_undoes_a_shift(engage, domains, method):
    said = engage(
        *domains, "--method", method, "--target-labels", "right.csv", "-o", "m.engage"
    ).out
    before, after, majority = (float(row.split()[-9]) for row in said.splitlines()[1:])
    assert before < 0.6 and after > 0.85 and majority == 0.5
    assert accuracy(engage, "m.engage") == pytest.approx(after, abs=1e-3)
    assert Path("m.html").read_text().count("<circle") == 2 * 120


@pytest.mark.slow
@pytest.mark.parametrize("method", ["standardise", "jan", "wasserstein"])
def test_the_targets_labels_steer_nothing(engage, domains, method):
    for name in ("right", "wrong"):
        flags = "--method", method, "--epochs", 3, "--device", "cpu"
        engage(*domains, *flags, "--target-labels", f"{name}.csv", "-o", name)
    assert Path("right").read_bytes() == Path("wrong").read_bytes()


@pytest.mark.slow
def test_jan_draws_the_domains_together(engage, domains):
    engage("train", "source", "--streams", "scene", "--no-linear", "-o", "plain")
    engage(*domains, "--method", "jan", "-o", "m")

    def discrepancy(model):
        (network, *_), sides = load_model(Path(model), CPU).networks, []
        for features in (Features([name], Reporter(), ["scene"]) for name in ("source", "target")):
            data = Dataset(list(make_examples(features, features.headers.values())), CPU)
            output = network.eval()(data.batch(np.arange(len(data))))
            sides.append([output.hidden.detach(), output.logits.detach().softmax(1)])
        return jmmd(*sides)

    assert discrepancy("m") < 0.9 * discrepancy("plain")


def test_wasserstein_keeps_the_classifier_and_moves_the_features(engage, domains):
    flags = "--streams", "scene", "--epochs", 3, "--no-linear"
    engage("train", "source", *flags, "-o", "plain")
    engage(*domains, "--method", "wasserstein", *flags, "-o", "m")
    before, after = load_file("plain"), load_file("m")
    np.testing.assert_allclose(
        before["network0/head.weight"], after["network0/head.weight"], atol=1e-4
    )
    assert not np.array_equal(before["network0/scene.0.weight"], after["network0/scene.0.weight"])


@pytest.mark.parametrize("method", ["standardise", "jan", "wasserstein"])
def test_on_pixels(engage, tiny, method):
    images("other", 12)
    flags = (
        "--arch",
        f"resnet18={tiny / 'resnet18'}",
        "--epochs",
        6,
        "--batch-size",
        8,
        "--lr",
        0.01,
    )
    engage("adapt", *images(), "--target", "other", *flags, "--method", method, "-o", "m")
    engage("predict", "m", "other", "-o", "p.jsonl")
    assert json.loads(engage("score", "p.jsonl").out)["accuracy"]["pooled"] > 0.9
    assert "Nothing here says" in Path("m.html").read_text()


def test_what_cannot_be_adapted_is_refused(engage, domains):
    write_features(Path("other"), {"a": (np.zeros((1, 4, 2)), np.zeros(6))}, scene_model="another")
    assert (
        "other settings" in engage("adapt", "source", "--target", "other", "-o", "m", status=1).err
    )
    flags = "--target", "target", "--arch", "forest", "--method", "jan", "-o", "m"
    assert "forest is none" in engage("adapt", "source", *flags, status=2).err


def test_batch_norms_keep_the_targets_statistics_alone():
    network = torch.nn.BatchNorm1d(1, momentum=0.5)
    for _ in range(20):
        with statistics_kept(network):
            network(torch.tensor([[9.0], [11.0]]))
        network(torch.tensor([[-2.0], [0.0]]))
    assert network.running_mean.item() == pytest.approx(-1, abs=1e-3)
