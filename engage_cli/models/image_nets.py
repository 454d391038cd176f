"""Classifiers of pixels: Learning in Focus's transformers, and the domain adaptation paper's nets.

docs/learning-in-focus.md and docs/adaptation.md list the departures.
"""

from collections.abc import Set
from typing import ClassVar

from torch import Tensor, nn

from engage_cli.formats.schema.settings import Settings
from engage_cli.models import pictures
from engage_cli.models.base import TRAINING, Batch, Network, Output, WorkingBytes, make_head
from engage_cli.models.recipe import Recipe, Shapes
from engage_cli.models.standardise import Standardise

_FOCUS_PAPER: Recipe = {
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
ADAPTATION_PAPER: Recipe = {
    "optimiser": "sgd",
    "momentum": 0.5,
    "lr": 0.01,
    "backbone_lr": 0.1,
    "weight_decay": 5e-4,
    "schedule": "annealed",
    "augment": "crop",
}
_FINE_TUNING: Recipe = {
    "schedule": "cosine",
    "warm_up": 0.15,
    "head_lr": 20.0,
    "gradient_norm": 1.0,
    "smoothing": 0.1,
}
"""A gentle start. A new head's first gradients would otherwise undo the pretraining."""
_FROZEN: Recipe = {
    "lr": 1e-3,
    "balance": "weights",
    "linear": True,
    "inner_folds": 3,
    "patience": 5,
}

_BOTTLENECK_DROPOUT = 0.2
_FROZEN_BYTES_PER_CLIP = 1e5
_LEAST_VOTES = 1e-6
"""Keeps the logarithm finite."""


class ImageNet(Network):
    """A pretrained backbone and a head on each frame. A clip's logits are its frames' mean.

    With `freeze` it has no backbone, and reads the embeddings that one made.
    """

    paper: ClassVar[Recipe] = {}
    """What the paper's preset changes in `defaults`."""
    fine_tuning: ClassVar[Recipe] = _FINE_TUNING
    """What the default preset changes, unless the backbone is frozen."""

    def __init__(self, recipe: Recipe, shapes: Shapes) -> None:
        super().__init__(recipe, shapes)
        self.backbone = None if recipe["freeze"] else pictures.make_backbone(recipe)
        width = shapes["embedding"] if self.backbone is None else self.backbone.width
        self.standard = Standardise(width)
        self.neck = nn.Sequential()
        if recipe["bottleneck"]:
            narrowing = nn.Linear(width, recipe["bottleneck"])
            self.neck.extend([narrowing, nn.ReLU(), nn.Dropout(_BOTTLENECK_DROPOUT)])
            width = recipe["bottleneck"]
        self.head = make_head(width, recipe, shapes)

    @classmethod
    def inputs(cls, choices: Recipe, found: Set[str]) -> list[str]:
        return pictures.picture_input(found)

    @classmethod
    def complete(cls, choices: Recipe, settings: Settings, inputs: list[str]) -> Recipe:
        return pictures.with_backbone(choices, cls.defaults)

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Recipe) -> list[Recipe]:
        if preset == "paper":
            changes = cls.paper
        elif choices.get("freeze"):
            changes = _FROZEN
        else:
            changes = cls.fine_tuning
        return [{**cls.defaults, **changes, **choices}]

    def prepare(self, sample: Batch) -> None:
        if self.backbone is None:
            frames = self._frames(sample)
            self.standard.fit(frames.embeddings[frames.is_real])
            return
        self.backbone.load_pretrained(pictures.model_name(self.recipe))
        if self.recipe["warm_up"]:
            nn.init.zeros_(self.head.weight)

    def working_bytes(self) -> WorkingBytes:
        if self.backbone is None:
            return WorkingBytes(per_clip=_FROZEN_BYTES_PER_CLIP)
        return WorkingBytes(per_clip=self.backbone.working_bytes(self.recipe["frames"]))

    def forward(self, batch: Batch) -> Output:
        embeddings, is_real = self._frames(batch)
        hidden = self.neck(self.standard(embeddings))
        frame_logits = self.head(hidden).float()
        logits = pictures.frame_mean(frame_logits, is_real)
        if self.recipe["vote"] and not self.training and not self.recipe["regress"]:
            has_one_frame = is_real.sum(1, keepdim=True) == 1
            logits = logits.where(has_one_frame, _logits_by_vote(frame_logits, is_real))
        return Output(logits, pictures.frame_mean(hidden, is_real))

    def _frames(self, batch: Batch) -> pictures.Frames:
        if self.backbone is None:
            is_real = pictures.real_frames(batch, "embedding")
            return pictures.Frames(batch.arrays["embedding"], is_real)
        return pictures.embed_frames(self.backbone, batch, self.recipe["augment"])


def _logits_by_vote(frame_logits: Tensor, is_real: Tensor) -> Tensor:
    """From (B, F, classes) to (B, classes). The frames' mean probability breaks a tie of votes."""
    classes = frame_logits.shape[2]
    votes = nn.functional.one_hot(frame_logits.argmax(2), classes) * is_real[..., None]
    tally = votes.sum(1) + pictures.frame_mean(frame_logits.softmax(2), is_real)
    return tally.clamp_min(_LEAST_VOTES).log()


class Vit(ImageNet):
    """The Vision Transformer of Learning in Focus."""

    defaults: ClassVar[Recipe] = {**_FOCUS_PAPER, "model": "google/vit-base-patch16-224"}


class Deit(ImageNet):
    """The DeiT of Learning in Focus."""

    defaults: ClassVar[Recipe] = {**_FOCUS_PAPER, "model": "timm/deit_base_patch16_224.fb_in1k"}


class Swin(ImageNet):
    """The Swin Transformer of Learning in Focus."""

    defaults: ClassVar[Recipe] = {**_FOCUS_PAPER, "model": "microsoft/swin-base-patch4-window7-224"}


class ResNet18(ImageNet):
    """The adaptation paper's ResNet-18, with a bottleneck and a vote of the frames."""

    defaults: ClassVar[Recipe] = {
        **_FOCUS_PAPER,
        "model": "timm/resnet18.a1_in1k",
        "lr": 1e-3,
        "schedule": "cosine",
        "bottleneck": 256,
        "vote": True,
    }
    paper = ADAPTATION_PAPER
    fine_tuning: ClassVar[Recipe] = {**_FINE_TUNING, "head_lr": 1.0}


class ResNet50(ResNet18):
    """The adaptation paper's ResNet-50."""

    defaults: ClassVar[Recipe] = {**ResNet18.defaults, "model": "timm/resnet50.a1_in1k"}


class I3d(ResNet18):
    """The adaptation paper's video network, which sees a clip's frames together."""

    defaults: ClassVar[Recipe] = {**ResNet18.defaults, "model": "i3d-inflated", "batch_size": 8}
