"""The rows of each paper's ablation, each as the flags of `train` that give it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engage_cli.formats.common import Json
from engage_cli.formats.features import open_stores
from engage_cli.formats.histograms import Histograms, histograms_in
from engage_cli.learning.fit import Method
from engage_cli.models import architecture
from engage_cli.models.base import Estimator
from engage_cli.models.engagenet import SegmentNetwork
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
_FACE_CUES = (["gaze"], ["head"], ["au"], ["gaze", "head"])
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
        own = [f"--{k} {','.join(v) if k == 'cues' else v}" for k, v in self.choices.items()]
        return " ".join(own or map(str, self.paths))


def split_variants(paths: Sequence[StrPath], method: Method) -> tuple[list[Path], list[Variant]]:
    """Give the full model's stores, and its variants. Scene models after the first are variants."""
    given = [Path(path) for path in paths]
    histograms = [file for path in given for file in histograms_in(path)]
    if histograms and issubclass(architecture(method.arch), Estimator):
        if not Histograms(histograms[0]).settings["histogram"]["gaze"]:
            raise UsageError(f"{histograms[0]} has no gaze. Give histogram --features with faces.")
        return given, [
            Variant(f"{cue} only", {"cues": [cue]}, given) for cue in ("actions", "gaze")
        ]
    if issubclass(architecture(method.arch), SegmentNetwork):
        return given, [Variant(" and ".join(own), {"cues": own}, given) for own in _FACE_CUES]
    if method.arch != "dualengage":
        raise UsageError(f"There is no ablation of {method.arch} on these features.")
    stores = open_stores(paths, ("tubes", "scene", "pose", "face"))
    tubes = [store.path for store in stores if store.kind != "scene"]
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
