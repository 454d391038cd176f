"""`cv` on 6,000 synthetic clips of 9 students, and an epoch of the paper's model.

python benchmarks/training.py [--clips 6000]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from scale import write_many
from timing import timed

from engage_cli.evaluation.folds import Fold
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.examples import Example
from engage_cli.learning.fit import Method, Task, fit
from engage_cli.runtime.device import choose_device


def paper_epochs(clips, steps=300):
    """Give the seconds of a further epoch in the trainer, and in a plain float32 loop."""
    device, random = choose_device(), np.random.default_rng(0)
    seen, none = np.ones((9, steps), bool), np.zeros((9, 0), np.float32)
    header = dict.fromkeys(("clip", "recording", "source", "footage"), "synthetic")
    header.update(start=0, seconds=10, size=[1280, 720])
    examples = [
        Example(
            header,
            [0] * 9,
            random.random((9, steps, 2), "f"),
            seen,
            none,
            scene,
            scene,
            {},
        )
        for scene in random.random((clips, 512), "f")
    ]
    rows = np.arange(clips)
    task = Task(Dataset(examples, device), rows % 3, rows, [*"abc"], [], {"preset": "paper"})
    seconds = []
    for epochs in (1, 1, 5):  # The first warms up.
        began = time.perf_counter()
        model, _ = fit(task, Fold(rows, rows[:0], rows[:16]), Method(choices={"epochs": epochs}))
        seconds.append(time.perf_counter() - began)
    network = model.networks[0].train()
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)
    for _ in range(2):
        began = time.perf_counter()
        for batch_rows in np.array_split(rows, clips // 16):
            logits = network(task.data.batch(batch_rows)).logits
            loss = torch.nn.functional.cross_entropy(
                logits, torch.from_numpy(batch_rows % 3).to(device)
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()
    return (seconds[2] - seconds[1]) / 4, time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clips", type=int, default=6000)
    clips = parser.parse_args().clips
    with tempfile.TemporaryDirectory() as folder:
        write_many(Path(folder), clips)
        seconds, memory = timed("engage cv . -o cv -q", folder)
        metrics = json.loads(Path(folder, "cv/metrics.json").read_text())
        epochs, score = [len(f["history"]) for f in metrics["fits"]], metrics["accuracy"]["pooled"]
        print(f"cv: {seconds:.0f} s, {memory:.0f} MB; epochs {epochs}, accuracy {score:.2f}")
    if torch.cuda.is_available():
        print("an epoch of 640 clips: {:.2f} s, plain float32 {:.2f} s".format(*paper_epochs(640)))


if __name__ == "__main__":
    main()
