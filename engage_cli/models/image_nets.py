"""Classifiers of pixels: Learning in Focus's transformers, and the domain adaptation paper's nets.

docs/learning-in-focus.md and docs/adaptation.md list the departures.
"""

from collections.abc import Set
from typing import ClassVar

from torch import nn

from engage_cli.backbones.trainable import Backbone
from engage_cli.formats.common import Json
from engage_cli.models import pictures
from engage_cli.models.base import TRAINING, Batch, Network, Output, Standardise, make_head

_FOCUS: Json = {
    **TRAINING,
    **pictures.PICTURE_SETTINGS,
    "lr": 2e-4,
    "weight_decay": 1e-2,
    "epochs": 20,
    "schedule": "constant",
    "balance": "oversample",
    "augment": "focus",
    "bottleneck": 0,
    "vote": False,
}
_GENTLE: Json = {
    "schedule": "cosine",
    "warm_up": 0.15,
    "head_lr": 20.0,
    "gradient_norm": 1.0,
    "smoothing": 0.1,
}
"""For fine-tuning. A new head's first gradients would otherwise undo the pretraining."""
_FROZEN: Json = {"lr": 1e-3, "balance": "weights", "linear": True, "inner_folds": 3, "patience": 5}
ADAPTATION_PAPER: Json = {
    "optimiser": "sgd",
    "momentum": 0.5,
    "lr": 0.01,
    "backbone_lr": 0.1,
    "weight_decay": 5e-4,
    "schedule": "annealed",
    "augment": "crop",
}


class ImageNet(Network):
    paper: ClassVar[Json] = {}
    gentle: ClassVar[Json] = _GENTLE

    def __init__(self, recipe: Json, shapes: Json) -> None:
        super().__init__(recipe, shapes)
        self.backbone = None if recipe["freeze"] else Backbone(recipe["backbone"], recipe["size"])
        width = self.backbone.width if self.backbone else shapes["embedding"]
        self.standard, self.neck = Standardise(width), nn.Sequential()
        if narrow := recipe["bottleneck"]:
            self.neck.extend([nn.Linear(width, narrow), nn.ReLU(), nn.Dropout(0.2)])
        self.head = make_head(narrow or width, recipe, shapes)

    @classmethod
    def inputs(cls, choices: Json, found: Set[str]) -> list[str]:
        return pictures.picture_input(found)

    @classmethod
    def complete(cls, choices: Json, settings: Json, inputs: list[str]) -> Json:
        return pictures.with_backbone(choices, cls.defaults)

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Json) -> list[Json]:
        own = cls.paper if preset == "paper" else _FROZEN if choices.get("freeze") else cls.gentle
        return [{**cls.defaults, **own, **choices}]

    def prepare(self, sample: Batch) -> None:
        if self.backbone:
            self.backbone.load_pretrained(self.recipe["model"])
            if self.recipe["warm_up"]:
                nn.init.zeros_(self.head.weight)
        else:
            self.standard.fit(sample.arrays["embedding"][pictures.own_frames(sample, "embedding")])

    def working_bytes(self) -> tuple[float, float]:
        return 1.0, self.backbone.working_bytes(self.recipe["frames"]) if self.backbone else 1e5

    def forward(self, batch: Batch) -> Output:
        if self.backbone:
            frames, own = pictures.embed_frames(self.backbone, batch, self.recipe["augment"])
        else:
            frames, own = batch.arrays["embedding"], pictures.own_frames(batch, "embedding")
        hidden = self.neck(self.standard(frames))
        each = self.head(hidden).float()
        logits = pictures.frame_mean(each, own)
        if self.recipe["vote"] and not (self.training or self.recipe["regress"]):
            # The majority of the frames. Their mean probability breaks a tie.
            votes = nn.functional.one_hot(each.argmax(2), each.shape[2]) * own[..., None]
            shares = votes.sum(1) + pictures.frame_mean(each.softmax(2), own)
            logits = logits.where(own.sum(1, keepdim=True) == 1, shares.clamp_min(1e-6).log())
        return Output(logits, pictures.frame_mean(hidden, own))


class Vit(ImageNet):
    defaults: ClassVar[Json] = {**_FOCUS, "model": "google/vit-base-patch16-224"}


class Deit(ImageNet):
    defaults: ClassVar[Json] = {**_FOCUS, "model": "timm/deit_base_patch16_224.fb_in1k"}


class Swin(ImageNet):
    defaults: ClassVar[Json] = {**_FOCUS, "model": "microsoft/swin-base-patch4-window7-224"}


class ResNet18(ImageNet):
    defaults: ClassVar[Json] = {
        **_FOCUS,
        "model": "timm/resnet18.a1_in1k",
        "lr": 1e-3,
        "schedule": "cosine",
        "bottleneck": 256,
        "vote": True,
    }
    paper = ADAPTATION_PAPER
    gentle: ClassVar[Json] = {**_GENTLE, "head_lr": 1.0}


class ResNet50(ResNet18):
    defaults: ClassVar[Json] = {**ResNet18.defaults, "model": "timm/resnet50.a1_in1k"}


class I3d(ResNet18):
    defaults: ClassVar[Json] = {**ResNet18.defaults, "model": "i3d-inflated", "batch_size": 8}
