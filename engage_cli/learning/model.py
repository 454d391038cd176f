"""A trained model: predicting with it, saving it and loading it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from engage_cli.formats.common import Json
from engage_cli.formats.lines import make_line
from engage_cli.formats.model_file import read_model, write_model
from engage_cli.learning.calibration import Floats, log_softmax
from engage_cli.learning.dataset import Dataset, Rows
from engage_cli.learning.linear import Linear
from engage_cli.learning.novelty import Novelty
from engage_cli.learning.trainer import infer
from engage_cli.models import architecture
from engage_cli.models.base import Architecture
from engage_cli.runtime.errors import EngageError

_MOST_PARTS = 64
"""Of networks and of layers. It keeps a forged description from building without end."""


@dataclass(frozen=True)
class Model:
    """Networks whose logits are averaged, and a linear model whose logits are added to those."""

    description: Json
    networks: list[Architecture]
    linear: Linear | None
    novelty: Novelty

    def predict(self, data: Dataset, rows: Rows | None = None) -> list[Json]:
        """Give a line of predictions for each row."""
        rows = np.arange(len(data)) if rows is None else rows
        classes, scales = self.description["classes"], self.description["calibration"]
        logits, attention, gate = zip(*(infer(n, data, rows) for n in self.networks), strict=True)
        total = scales["network"] * np.mean(logits, 0)
        if self.linear:
            total = total + scales["linear"] * self.linear(data.summary, rows)
        probabilities, gates = np.exp(log_softmax(total)), np.mean(gate, 0)
        novelty = self.novelty(data.summary, rows)
        lines = []
        for i, row in enumerate(rows.tolist()):
            weights = _rounded(np.mean([member[i] for member in attention], 0))
            shares = _rounded(probabilities[i])
            fields = {
                "label": classes[int(np.argmax(shares))],
                "probabilities": dict(zip(classes, shares, strict=True)),
                "students": [
                    {"id": id, "attention": weight}
                    for id, weight in zip(data.students[row], weights, strict=True)
                ],
                "gate": dict(zip(("motion", "scene"), _rounded(gates[i]), strict=True)),
                "novelty": round(float(novelty[i]), 3),
                "unfamiliar": bool(novelty[i] > 1),
            }
            settings = self.description["settings"]
            lines.append(make_line("predictions", data.headers[row], settings, **fields))
        return lines

    def save(self, path: Path) -> None:
        parts = {
            "linear": self.linear.arrays if self.linear else {},
            "novelty": self.novelty.blocks,
        }
        for number, network in enumerate(self.networks):
            parts[f"network{number}"] = {
                k: v.cpu().numpy() for k, v in network.state_dict().items()
            }
        arrays = {
            f"{part}/{name}": np.ascontiguousarray(array)
            for part, own in parts.items()
            for name, array in own.items()
        }
        write_model(path, self.description, arrays)


def _rounded(values: Floats) -> list[float]:
    return [round(float(value), 7) for value in values]


def load_model(path: Path, device: torch.device) -> Model:
    description, arrays = read_model(path)
    parts: dict[str, dict[str, Floats]] = {}
    for key, array in arrays.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = array
    try:
        recipe, networks = description["recipe"], []
        members = sorted(part for part in parts if part.startswith("network"))
        if not members or max(len(members), recipe["layers"]) > _MOST_PARTS:
            raise ValueError("no networks, or too many")
        for member in members:
            with torch.device("meta"):  # Takes no memory until the file's arrays are seen to fit.
                network = architecture(description["arch"])(recipe, description["shapes"])
            state = {name: torch.from_numpy(array) for name, array in parts[member].items()}
            network.load_state_dict(state, assign=True)
            networks.append(network.to(device))
        linear = Linear(parts["linear"]) if "linear" in description["calibration"] else None
        return Model(description, networks, linear, Novelty(parts["novelty"]))
    except (AssertionError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise EngageError(
            f"{path} is damaged: its weights do not fit its description. Train it again."
        ) from error
