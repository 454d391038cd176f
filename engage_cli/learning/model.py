"""A trained model: predicting with it, saving it and loading it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch

from engage_cli.evaluation.expectation import ADJUSTED
from engage_cli.formats.common import HEADER, Json
from engage_cli.formats.lines import make_line
from engage_cli.formats.model_file import read_model, write_model
from engage_cli.learning.calibration import log_softmax
from engage_cli.learning.classical import Classifier, load_classifier
from engage_cli.learning.dataset import Dataset
from engage_cli.learning.linear import Linear
from engage_cli.learning.novelty import Novelty
from engage_cli.learning.trainer import infer
from engage_cli.models import architecture
from engage_cli.models.base import Network, value_of
from engage_cli.runtime.arrays import Floats, Rows
from engage_cli.runtime.errors import EngageError

_MOST_PARTS = 64
"""Of networks and of layers. It keeps a forged description from building without end."""


@dataclass(frozen=True)
class Model:
    """Networks whose logits are averaged, and a model of summaries whose logits are added."""

    description: Json
    networks: list[Network]
    summary_model: Linear | Classifier | None
    novelty: Novelty

    def predict(self, data: Dataset, rows: Rows | None = None) -> list[Json]:
        """Give a line of predictions for each row."""
        rows, about = np.arange(len(data)) if rows is None else rows, self.description
        classes, scales = about["classes"], about["calibration"]
        members = [infer(network, data, rows) for network in self.networks]

        def mean(name: str, number: int) -> Floats:
            return np.asarray(np.mean([member[name][number] for member in members], 0))

        logits = np.mean([member["logits"] for member in members], 0) if members else np.zeros(1)
        total = scales.get("network", 0.0) * logits
        if self.summary_model:
            total = total + scales["linear"] * self.summary_model(data.summary, rows)
        probabilities, novelty = np.exp(log_softmax(total)), self.novelty(data.summary, rows)
        offsets = about.get("class_offsets")  # Models of 0.1.0 have none, and no scale.
        adjusted = np.exp(log_softmax(total + offsets)) if offsets else None
        lines = []
        for i, row in enumerate(rows.tolist()):
            shares, header, ids = _rounded(probabilities[i]), data.headers[row], data.students[row]
            attends = bool(members) and "attention" in members[0]
            weights = _rounded(mean("attention", i)) if attends else [1 / len(ids) for _ in ids]
            fields = {
                "label": classes[int(np.argmax(shares))],
                "probabilities": dict(zip(classes, shares, strict=True)),
                "students": [{"id": id, "weight": w} for id, w in zip(ids, weights, strict=False)],
                "novelty": round(float(novelty[i]), 3),
                "unfamiliar": bool(novelty[i] > 1),
                **{key: value for key, value in header.items() if key not in HEADER},
            }
            if adjusted is not None:
                fields[ADJUSTED] = dict(zip(classes, _rounded(adjusted[i]), strict=True))
            if about.get("scale"):
                fields["scale"] = about["scale"]
            if attends:
                fields["gate"] = dict(
                    zip(("motion", "scene"), _rounded(mean("gate", i)), strict=True)
                )
            if about["recipe"].get("regress"):
                value = value_of(logits[i : i + 1], about["shapes"]["levels"])
                fields["value"] = _rounded(value.clip(0, 1))[0]
            lines.append(make_line("predictions", header, about["settings"], **fields))
        return lines

    def save(self, path: Path) -> None:
        parts = {
            "linear": self.summary_model.arrays if self.summary_model else {},
            "novelty": self.novelty.blocks,
        }
        for number, network in enumerate(self.networks):
            parts[f"network{number}"] = {
                k: v.cpu().numpy() for k, v in network.state_dict().items()
            }
        arrays = {
            f"{part}/{name}": np.array(array, order="C")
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
        kind, recipe = architecture(description["arch"]), description["recipe"]
        members = sorted(part for part in parts if part.startswith("network"))
        depths = [len(members), recipe.get("layers", 0), *recipe.get("blocks", [])]
        if issubclass(kind, Network) != bool(members) or max(depths) > _MOST_PARTS:
            raise ValueError("no networks, or too many")
        networks = [_network(kind, description, parts[name]).to(device) for name in members]
        linear: Linear | Classifier | None = None
        if "linear" in description["calibration"]:
            own, classes = parts["linear"], len(description["classes"])
            linear = Linear(own) if members else load_classifier(own, classes)
        return Model(description, networks, linear, Novelty(parts.get("novelty", {})))
    except (AssertionError, BadZipFile, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise EngageError(
            f"{path} is damaged: its weights do not fit its description. Train it again."
        ) from error


def _network(kind: Any, description: Json, arrays: dict[str, Floats]) -> Network:
    state = {name: torch.from_numpy(array) for name, array in arrays.items()}
    # The first takes no memory until the file's arrays are seen to fit. The second is for
    # networks that compute some buffers themselves.
    for device in ("meta", "cpu"):
        with torch.device(device):
            network: Network = kind(description["recipe"], description["shapes"])
        network.load_state_dict(state, assign=True)
        if not any(buffer.is_meta for buffer in network.buffers()):
            break
    return network
