"""DualEngage: a motion stream over students and a scene stream, fused by a gate.

Equation numbers are the paper's. docs/dualengage.md lists the departures.
"""

from collections.abc import Set
from typing import ClassVar

import torch
from torch import Tensor, nn

from engage_cli.backbones.trainable import Backbone
from engage_cli.formats.common import Json
from engage_cli.models import pictures
from engage_cli.models.base import TRAINING, Batch, Network, Output, Standardise, make_head
from engage_cli.models.temporal import ENCODERS
from engage_cli.runtime.errors import UsageError, some

_PAPER: Json = {
    **TRAINING,
    **pictures.PICTURE_SETTINGS,
    "finetune_scene": False,
    "width": 512,
    "layers": 3,
    "heads": 8,
    "dropout": 0.1,
    "streams": "both",
    "temporal": "transformer",
    "pooling": "attention",
    "fusion": "gated",
    "appearance": False,
    "standardise": False,
    "lr": 1e-4,
    "batch_size": 16,
}
_DEFAULT: Json = {
    **_PAPER,
    "appearance": True,
    "standardise": True,
    "linear": True,
    "weight_decay": 0.05,
}
# The fewest training clips with which each size is worth trying.
_SIZES = [
    (0, {"width": 32, "layers": 1, "heads": 2, "lr": 3e-3}),
    (250, {"width": 64, "layers": 2, "heads": 4, "lr": 1e-3}),
    (2500, {"width": 192, "layers": 3, "heads": 6, "lr": 5e-4}),
]
_MANY_CLIPS = 1500
_BACKBONE_RATE = 3e-5
_OPTIONS = {
    "streams": ("both", "motion", "scene"),
    "temporal": tuple(ENCODERS),
    "pooling": ("attention", "mean"),
    "fusion": ("gated", "concat"),
}
_STILL = 0.03
"""In box heights a second. Faster motion is compressed, so that fidgets count beside walks."""


def _mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, outputs)
    )


class MotionStream(nn.Module):
    """Section 3.3: from each student's tokens to one vector for the group."""

    def __init__(self, recipe: Json, shapes: Json) -> None:
        super().__init__()
        self.recipe = recipe
        width, dropout = recipe["width"], recipe["dropout"]
        self.standard = Standardise(shapes["motion"])
        self.project = nn.Linear(shapes["motion"], width)
        self.positions = nn.Parameter(torch.randn(shapes["steps"], width) * 0.02)
        self.temporal = ENCODERS[recipe["temporal"]](recipe)
        self.student = _mlp(width, width, width // 2, dropout)
        self.score = nn.Linear(width // 2, 1, bias=False)
        self.group = _mlp(width // 2, width, width, dropout)
        self.with_looks = bool(recipe["appearance"] and shapes["looks"])
        if self.with_looks:
            self.look_standard = Standardise(shapes["looks"])
            self.look = nn.Sequential(nn.Dropout(0.5), _mlp(shapes["looks"], width, width // 2, 0))
            # Silent at first: hundreds of appearance features would drown a few of motion.
            nn.init.zeros_(self.look[1][-1].weight)  # type: ignore[index]

    def _compress(self, motion: Tensor) -> Tensor:
        return torch.asinh(motion / _STILL) if self.recipe["standardise"] else motion

    def prepare(self, sample: Batch) -> None:
        self.standard.fit(self._compress(sample.motion[sample.present]))
        if self.with_looks:
            self.look_standard.fit(sample.looks[sample.present.any(2)])

    def embed(self, motion: Tensor, present: Tensor, steps: Tensor) -> Tensor:
        """Take S students, (S, T, C). Give (S, d/2)."""
        tokens = torch.relu(self.project(self.standard(self._compress(motion))))
        # A clip longer than any in training is spread over the positions that were learnt.
        known = len(self.positions)
        places = torch.arange(motion.shape[1], device=motion.device)
        places = (places * known // steps.clamp_min(known)[:, None]).clamp_max(known - 1)
        tokens = tokens + nn.functional.embedding(places, self.positions)  # Equation 8.
        encoded = self.temporal(tokens, present)
        pooled = (encoded * present[..., None]).sum(1) / present.sum(1, keepdim=True)
        embedding: Tensor = self.student(pooled)  # Equation 10.
        return embedding

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Give M, (B, d), and the attention, (B, N)."""
        seen = batch.present.any(2)
        clip, place = seen.nonzero(as_tuple=True)
        students = batch.motion.new_zeros(*seen.shape, self.score.in_features)
        if len(clip):
            own = self.embed(
                batch.motion[clip, place], batch.present[clip, place], batch.steps[clip]
            )
            if self.with_looks:
                own = own + self.look(self.look_standard(batch.looks[clip, place]))
            students[clip, place] = own.to(students.dtype)
        scores = self.score(students)[..., 0].float() * (self.recipe["pooling"] == "attention")
        # Equation 11. A clip without students gets no weights, and so a pooled vector of zeros.
        attention = scores.masked_fill(~seen, -1e9).softmax(1) * seen
        return self.group((attention[..., None] * students).sum(1)), attention  # Equation 12.


class DualEngage(Network):
    defaults: ClassVar[Json] = _PAPER

    def __init__(self, recipe: Json, shapes: Json) -> None:
        super().__init__(recipe, shapes)
        width, dropout = recipe["width"], recipe["dropout"]
        self.motion = MotionStream(recipe, shapes) if shapes["motion"] else None
        self.backbone = None
        if recipe["finetune_scene"]:
            self.backbone = Backbone(recipe["backbone"], recipe["size"])
            shapes = {**shapes, "scene": self.backbone.width}
        self.scene_standard = Standardise(shapes["scene"])
        self.scene = _mlp(shapes["scene"], width, width, dropout) if shapes["scene"] else None
        both = self.motion is not None and self.scene is not None
        gated = both and recipe["fusion"] == "gated"
        self.gate = _mlp(2 * width, width // 4, 2, 0) if gated else None
        self.head = make_head(2 * width if both and not gated else width, recipe, shapes)
        if both and self.scene is not None and recipe["standardise"]:
            nn.init.zeros_(self.scene[-1].weight)  # type: ignore[arg-type]

    @classmethod
    def inputs(cls, choices: Json, found: Set[str]) -> list[str]:
        streams = {"motion": ["tubes", "pose", "face"], "scene": ["scene"]}
        wanted = streams.get(choices.get("streams", "both"), ["tubes", "scene", "pose", "face"])
        if choices.get("finetune_scene"):
            return [
                *(kind for kind in wanted if kind in found and kind != "scene"),
                "scene",
                "video",
            ]
        return [kind for kind in wanted if kind in found] or wanted[:1]

    @classmethod
    def is_solo(cls, inputs: list[str]) -> bool:
        return False

    @classmethod
    def complete(cls, choices: Json, settings: Json, inputs: list[str]) -> Json:
        if choices.get("finetune_scene"):
            own = {key: settings["scene"][key] for key in ("model", "frames", "size")}
            return pictures.with_backbone({**choices, "freeze": False}, {**_PAPER, **own})
        if unused := sorted(set(choices) & set(pictures.PICTURE_SETTINGS)):
            raise UsageError(f"dualengage takes --{unused[0]} only with --finetune-scene.")
        return choices

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Json) -> list[Json]:
        for name, allowed in _OPTIONS.items():
            if choices.get(name, allowed[0]) not in allowed:
                raise UsageError(f"--{name} must be one of {some(allowed)}.")
        many = clips >= _MANY_CLIPS
        default = {**_DEFAULT, "inner_folds": 1 if many else 3, "batch_size": 64 if many else 16}
        sizes = [size for least, size in _SIZES if clips >= least][-2:]
        sizes = sizes[:1] if "width" in choices else sizes
        if choices.get("finetune_scene"):
            # One network, and no linear model, which knows only the frozen embedding.
            default.update(inner_folds=1, batch_size=16, linear=False)
            sizes = [{**sizes[-1], "backbone_lr": _BACKBONE_RATE / sizes[-1]["lr"]}]
        bases = [_PAPER] if preset == "paper" else [{**default, **size} for size in sizes]
        recipes = [{**base, **choices} for base in bases]
        for recipe in recipes:
            if recipe["width"] % recipe["heads"] or recipe["width"] < 4:
                raise UsageError(
                    f"--width must be 4 or more, and a multiple of {recipe['heads']} heads."
                )
        return recipes

    def prepare(self, sample: Batch) -> None:
        if self.backbone is not None:
            self.backbone.load_pretrained(self.recipe["model"])
        if self.recipe["standardise"] and self.backbone is None:
            self.scene_standard.fit(sample.scene)
        if self.recipe["standardise"] and self.motion is not None:
            self.motion.prepare(sample)

    def working_bytes(self) -> tuple[float, float]:
        own = self.recipe
        clip = self.backbone.working_bytes(own["frames"]) if self.backbone is not None else 1.0
        return 100.0 * own["width"] * own["layers"], clip

    def forward(self, batch: Batch) -> Output:
        streams, attention = [], batch.motion.new_zeros(batch.motion.shape[:2])
        if self.motion is not None:
            motion, attention = self.motion(batch)
            streams.append(motion)
        if self.scene is not None:
            scene = batch.scene
            if self.backbone is not None:
                scene = pictures.frame_mean(*pictures.embed_frames(self.backbone, batch, None))
            streams.append(self.scene(self.scene_standard(scene)))  # Section 3.4.
        fused = torch.cat(streams, 1)
        if self.gate is not None:
            gate = self.gate(fused).float().softmax(1)  # Equation 13.
            fused = gate[:, :1] * streams[0] + gate[:, 1:] * streams[1]  # Equation 14.
        else:
            used = attention.new_tensor([self.motion is not None, self.scene is not None])
            gate = (used / used.sum()).expand(len(fused), 2)
        return Output(self.head(fused).float(), fused, attention, gate)  # Equation 15.
