"""The architecture, the trainer and the model file, on synthetic features."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import feature_entries, write_features
from safetensors.numpy import load_file, save_file

from engage_cli.evaluation.folds import Fold
from engage_cli.formats.model_file import read_description
from engage_cli.learning import trainer
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import make_example
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.models.base import Batch
from engage_cli.models.dualengage import DualEngage
from engage_cli.runtime.device import Batcher
from engage_cli.runtime.errors import EngageError

CPU = torch.device("cpu")
SHAPES = {"motion": 2, "looks": 4, "scene": 6, "steps": 8, "classes": 3}


def network(preset="default", **choices):
    torch.manual_seed(0)
    built = (
        DualEngage(DualEngage.recipes(preset, 50, choices)[0], SHAPES).eval().requires_grad_(False)
    )
    for parameter in built.parameters():
        parameter += 0.02 * torch.randn_like(parameter)  # Some layers start at zero.
    return built


def batch(students, steps):
    present = torch.rand(1, students, steps) > 0.3
    motion = torch.randn(1, students, steps, 2) * present[..., None]
    return Batch(
        motion, present, torch.tensor([steps]), torch.randn(1, students, 4), torch.randn(1, 6)
    )


def joined(batches, students, steps):
    def padded(tensor, *shape):
        out = tensor.new_zeros(1, *shape, *tensor.shape[1 + len(shape) :])
        out[tuple(map(slice, tensor.shape))] = tensor
        return out

    parts = [
        (
            padded(b.motion, students, steps),
            padded(b.present, students, steps),
            b.steps,
            padded(b.looks, students),
            b.scene,
        )
        for b in batches
    ]
    return Batch(*map(torch.cat, zip(*(part[:5] for part in parts), strict=True)))


VARIANTS = [{"temporal": name} for name in ("transformer", "lstm", "cnn", "none")]
VARIANTS += [{"pooling": "mean", "fusion": "concat"}, {"preset": "paper"}]


@pytest.mark.parametrize("choices", VARIANTS, ids=str)
def test_output_ignores_student_order_padding_and_batch_mates(choices):
    model = network(**choices)
    clips = [batch(3, 5), batch(0, 4), batch(6, 20), batch(1, 1)]
    together = model(joined(clips, 9, 25))
    for n, clip in enumerate(clips):
        order = torch.randperm(clip.motion.shape[1])
        shuffled = clip._replace(
            **{k: getattr(clip, k)[:, order] for k in ("motion", "present", "looks")}
        )
        alone = model(joined([shuffled], max(1, len(order)), int(clip.steps)))
        torch.testing.assert_close(alone.logits[0], together.logits[n], atol=1e-4, rtol=0)
        torch.testing.assert_close(alone.gate[0], together.gate[n], atol=1e-4, rtol=0)
        torch.testing.assert_close(
            alone.attention[0, : len(order)], together.attention[n, order], atol=1e-4, rtol=0
        )
        assert float(together.attention[n].sum()) == pytest.approx(
            float(clip.present.any()), abs=1e-5
        )


def test_the_paper_preset_is_equations_8_to_15():
    model, clip = network("paper"), batch(3, 8)._replace(present=torch.ones(1, 3, 8, dtype=bool))
    stream = model.motion
    x = (
        torch.relu(clip.motion[0] @ stream.project.weight.T + stream.project.bias)
        + stream.positions
    )
    for layer in stream.temporal.layers:
        assert (layer.self_attn.num_heads, layer.linear1.out_features, layer.dropout.p) == (
            8,
            1024,
            0.1,
        )
        x = layer(x)
    z = stream.student(x.mean(1))
    a = torch.softmax(z @ stream.score.weight[0], 0)
    m, g = stream.group(a @ z), model.scene(clip.scene[0])
    alpha, beta = model.gate(torch.cat([m, g])).softmax(0)
    assert (len(stream.temporal.layers), z.shape, m.shape, g.shape) == (3, (3, 256), (512,), (512,))
    torch.testing.assert_close(
        model(clip).logits[0], model.head(alpha * m + beta * g), atol=1e-4, rtol=0
    )


def one_mover(clips, seed=0):
    """Give features in which one student of several drifts up, down or right, by class."""
    random, made, movers = np.random.default_rng(seed), {}, []
    for n in range(clips):
        motion = random.normal(0, 0.05, (random.integers(3, 8), 10, 2))
        movers.append(random.integers(len(motion)))
        motion[movers[-1]] += [(0, 0.3), (0, -0.3), (0.3, 0)][n % 3]
        made[f"{n % 3}/{n:04d}"] = (motion, random.normal(size=32))
    return made, np.array(movers)


def task_of(made, grid=True):
    examples = [make_example(feature_entries(clip, *arrays, grid)) for clip, arrays in made.items()]
    data = Dataset(examples, CPU)
    targets = np.array([int(clip[0]) for clip in made])
    return Task(
        data, targets, np.arange(len(made)), list("012"), ["tubes", "scene"], {"preset": "default"}
    )


@pytest.mark.parametrize(
    "method",
    [Method(), Method(preset="paper", choices={"width": 64, "layers": 1, "lr": 1e-3})],
    ids=["default", "paper"],
)
def test_it_learns_from_one_student_and_attends_to_them(method):
    made, movers = one_mover(240)
    task, rows = task_of(made, grid=method.preset != "paper"), np.arange(240)
    model, _ = fit(task, Fold(rows[:150], rows[:0]), method)
    lines = model.predict(task.data, rows[150:])
    attended = [np.argmax([s["weight"] for s in line["students"]]) for line in lines]
    assert np.mean([line["label"] == line["clip"][0] for line in lines]) > 0.95
    assert np.mean(attended == movers[150:]) > 0.9


def test_a_batch_summed_from_pieces_takes_the_same_step(monkeypatch):
    task, rows = task_of(one_mover(30)[0]), np.arange(30)
    method = Method(choices={"epochs": 1, "dropout": 0.0})
    whole = fit(task, Fold(rows, rows[:0]), method)[1]
    plain = DualEngage.forward

    def small_memory(self, clips):
        if len(clips.steps) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return plain(self, clips)

    monkeypatch.setattr(DualEngage, "forward", small_memory)
    assert fit(task, Fold(rows, rows[:0]), method)[1] == [pytest.approx(whole[0], abs=1e-4)]


def test_out_of_memory_shrinks_the_batch():
    def double(items, most=3):
        if len(items) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return [2 * item for item in items]

    assert Batcher(CPU).map(double, range(50), 1e6) == list(range(0, 100, 2))
    with pytest.raises(EngageError, match="out of memory even for the smallest batch"):
        Batcher(CPU).map(lambda items: double(items, 0), range(5), 1e6)


def test_early_stopping_follows_macro_f1_then_loss(monkeypatch):
    scores = iter([0.5, 0.7, 0.7, 0.7, 0.6, 0.9])
    losses = iter([1.0, 0.9, 0.5, 0.6, 0.1, 0.1])
    monkeypatch.setattr(trainer, "matrix_scores", lambda _: {"macro_f1": next(scores)})
    monkeypatch.setattr(trainer, "log_loss", lambda *_: next(losses))
    rows = np.arange(30)
    model, history = fit(
        task_of(one_mover(30)[0]), Fold(rows, rows[:0]), Method(choices={"patience": 3})
    )
    assert (len(history), model.description["training"]["epoch"]) == (5, 3)


@pytest.fixture
def trained(engage):
    write_features(Path("features"), one_mover(30)[0], grid=True)
    engage("train", "features", "-o", "m.engage", "--epochs", 2)
    return Path("m.engage")


def test_a_seed_reproduces_a_model(engage, trained):
    for seed in (0, 1):
        engage("train", "features", "-o", "again.engage", "--epochs", 2, "--seed", seed)
        assert (Path("again.engage").read_bytes() == trained.read_bytes()) == (seed == 0)


def test_prediction_takes_any_number_of_students_and_marks_the_unfamiliar(engage, trained):
    random = np.random.default_rng(1)
    usual = random.normal(0, 0.05, (4, 10, 2)) + np.outer([1, 0, 0, 0], [0, 0.3])[:, None]
    clips = {
        "crowd": (random.normal(size=(60, 75, 2)), random.normal(size=32)),
        "nobody": (np.zeros((0, 1, 2)), random.normal(size=32)),
        "outdoors": (usual, random.normal(5, size=32)),
        "usual": (usual, random.normal(size=32)),
    }
    lines = engage("predict", trained, write_features(Path("new"), clips, grid=True)).lines
    assert [len(line["students"]) for line in lines] == [60, 0, 4, 4]
    assert [line["unfamiliar"] for line in lines[2:]] == [True, False]
    assert [sum(line["probabilities"].values()) for line in lines] == pytest.approx([1, 0, 1, 1])


def test_loading_a_model_runs_no_code(engage, trained):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    torch.save(Trap(), "pickle.engage")
    assert "is not a model" in engage("predict", "pickle.engage", "features", status=1).err
    assert not Path("ran").exists()
    forged = read_description(trained)
    forged["recipe"]["width"] = 2**20
    save_file(load_file(trained), "forged.engage", {"engage": json.dumps(forged)})
    assert "is damaged" in engage("predict", "forged.engage", "features", status=1).err


@pytest.mark.parametrize("classes", [2, 11])
def test_any_number_of_classes_even_of_one_clip(engage, classes):
    clips = {
        f"c{n % classes}/{n}": (np.ones((1 + n % 2, 3, 2)), np.eye(11)[n % classes])
        for n in range(classes + 1)
    }
    engage("train", write_features(Path("f"), clips), "-o", "m.engage", "--epochs", 2)
    assert {len(line["probabilities"]) for line in engage("predict", "m.engage", "f").lines} == {
        classes
    }
