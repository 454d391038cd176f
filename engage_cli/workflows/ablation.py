"""The rows of the paper's Table 5, each as the flags of `train` that give it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.features import open_stores
from engage_cli.runtime.errors import UsageError
from engage_cli.runtime.files import StrPath

_CHOICES: dict[str, Json] = {
    "motion only": {"streams": "motion"},
    "scene only": {"streams": "scene"},
    "no temporal encoder": {"temporal": "none"},
    "LSTM": {"temporal": "lstm"},
    "1D CNN": {"temporal": "cnn"},
    "mean pooling, concatenation": {"pooling": "mean", "fusion": "concat"},
}
_BACKBONES = {
    "r2plus1d-18": "R(2+1)D backbone",
    "i3d": "I3D backbone",
    "i3d-inflated": "I3D backbone (ResNet-50 inflated from ImageNet, not trained on video)",
}


@dataclass(frozen=True)
class Variant:
    name: str
    choices: Json
    paths: Sequence[Path]

    @property
    def flags(self) -> str:
        own = [f"--{name} {value}" for name, value in self.choices.items()]
        return " ".join(own or map(str, self.paths))


def split_variants(paths: Sequence[StrPath]) -> tuple[list[Path], list[Variant]]:
    """Give the full model's stores, and its variants. Scene models after the first are variants."""
    stores = open_stores(paths)
    tubes = [store.path for store in stores if store.kind == "tubes"]
    scenes: dict[str, list[Path]] = {}
    for store in stores:
        if store.kind == "scene":
            scenes.setdefault(store.settings["scene"]["model"], []).append(store.path)
    if not tubes or not scenes:
        raise UsageError("--ablate compares the two streams. Give both a tubes and a scene store.")
    (_, first), *others = scenes.items()
    variants = [Variant(name, choices, tubes + first) for name, choices in _CHOICES.items()]
    variants[-1:-1] = [
        Variant(_BACKBONES.get(model.partition(":")[0], f"{model} backbone"), {}, tubes + own)
        for model, own in others
    ]
    return tubes + first, variants
