"""EngageNet's baselines (its Table 2), on the means and deviations of a face's segments.

docs/engagenet.md lists the departures.
"""

import math
from collections.abc import Set
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from engage_cli.formats import cues
from engage_cli.formats.common import Json
from engage_cli.formats.store import Entries, Entry
from engage_cli.models import pictures
from engage_cli.models.base import TRAINING, Arrays, Batch, Network, Output, Standardise, make_head
from engage_cli.runtime.errors import UsageError, some

_SURE = 0.95
_EMBEDDING_TOKENS = 8
_DEFAULTS: Json = {**TRAINING, "cues": list(cues.FACE_CUES), "segments": 10}
_FEW_CLIPS = 1500


def segment_features(face: Entry, names: list[str], segments: int) -> np.ndarray:
    """Give (segments, 2 x channels) for the first student: means, then deviations. NaN if unseen.

    A segment uses its frames of confidence above 0.95, or if it has none, those that did not fail.
    """
    if unknown := set(names) - set(cues.FACE_CUES):
        raise UsageError(f"--cues takes {some(cues.FACE_CUES)} here, not {some(sorted(unknown))}.")
    values = np.concatenate([cues.face_cue(face, name)[0] for name in names], 1)
    times = np.array(face.attrs["times"]) / max(face.attrs["seconds"], face.attrs["times"][-1])
    inside = np.minimum(times * segments + 1e-6, segments - 1).astype(int) == np.c_[:segments]
    # A short or slow clip has fewer frames than segments, and then the nearest stands in.
    nearest = np.abs(times - (np.c_[:segments] + 0.5) / segments).argmin(1)
    inside[np.arange(segments), nearest] |= ~inside.any(1)
    sure = inside & cues.is_found(face)[0] & (face.data[0, :, -3] > _SURE)
    used, known = np.where(sure.any(1, keepdims=True), sure, inside) * 1.0, np.isfinite(values)
    values = np.nan_to_num(values).astype(float)
    with np.errstate(invalid="ignore"):
        mean, square = (used @ x / (used @ known) for x in (values, values**2))
    return np.asarray(np.c_[mean, np.sqrt((square - mean**2).clip(0))], np.float32)


class SegmentNetwork(Network):
    """Takes (B, segments, features), standardised, and a feature that marks a missing face."""

    defaults: ClassVar[Json] = _DEFAULTS
    body: nn.Module

    def __init__(self, recipe: Json, shapes: Json) -> None:
        super().__init__(recipe, shapes)
        self.standard = Standardise(shapes["segments"])
        self.body, width = self.layers(shapes["segments"] + 1, recipe)
        self.head = make_head(width, recipe, shapes)

    def layers(self, features: int, recipe: Json) -> tuple[nn.Module, int]:
        raise NotImplementedError

    @classmethod
    def inputs(cls, choices: Json, found: Set[str]) -> list[str]:
        return ["face"]

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Json) -> list[Json]:
        few = (
            {"inner_folds": 3, "batch_size": 16} if clips < _FEW_CLIPS and preset != "paper" else {}
        )
        return [{**cls.defaults, **few, **choices}]

    @classmethod
    def arrays(cls, entries: Entries, choices: Json) -> Arrays:
        own = {**cls.defaults, **choices}
        return {"segments": segment_features(entries["face"], own["cues"], own["segments"])}

    def prepare(self, sample: Batch) -> None:
        rows = sample.arrays["segments"].flatten(0, 1)
        self.standard.fit(rows.where(rows.isfinite(), rows.nanmean(0).nan_to_num()), alike=False)

    def tokens(self, batch: Batch) -> Tensor:
        segments = batch.arrays["segments"]
        missing = segments.isnan().any(2, keepdim=True)
        return torch.cat([self.standard(segments).nan_to_num().clamp(-8, 8), missing], 2)

    def forward(self, batch: Batch) -> Output:
        hidden = self.body(self.tokens(batch))
        return Output(self.head(hidden).float(), hidden)


class _Recurrent(nn.LSTM):
    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(tokens)[0]


class _Transposed(nn.Sequential):
    """Its layers take the channels first."""

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.mT
        for layer in self:
            tokens = layer(tokens)
        return tokens.mT


def _lstms(*widths: int) -> list[nn.Module]:
    return [_Recurrent(a, b, batch_first=True) for a, b in pairwise(widths)]


def _dense(*widths: int) -> list[nn.Module]:
    pairs = pairwise(widths)
    return [layer for a, b in pairs for layer in (nn.Linear(a, b), nn.ReLU())]


class Lstm(SegmentNetwork):
    def layers(self, features: int, recipe: Json) -> tuple[nn.Module, int]:
        flat = nn.Dropout(0.5), nn.Flatten(), *_dense(128 * recipe["segments"], 128, 64)
        return nn.Sequential(*_lstms(features, 256, 128), *flat), 64


class CnnLstm(SegmentNetwork):
    def layers(self, features: int, recipe: Json) -> tuple[nn.Module, int]:
        convolutions = _Transposed()
        for inputs, filters in ((features, 128), (128, 64)):
            convolutions.extend([nn.ZeroPad1d((3, 4)), nn.Conv1d(inputs, filters, 8), nn.ReLU()])
        convolutions.append(nn.MaxPool1d(4, ceil_mode=True))
        body = nn.Sequential(convolutions, *_lstms(64, 128, 64), nn.Dropout(0.5), nn.Flatten())
        return body, 64 * math.ceil(recipe["segments"] / 4)


class _Causal(nn.Module):
    """A residual block of two dilated convolutions that see only the past."""

    def __init__(self, inputs: int, filters: int, dilation: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for width in (inputs, filters):
            conv = nn.Conv1d(width, filters, 3, dilation=dilation)
            self.layers.extend([nn.ZeroPad1d((2 * dilation, 0)), conv, nn.ReLU()])
        self.skip = nn.Conv1d(inputs, filters, 1) if inputs != filters else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.layers(x) + self.skip(x))


class Tcn(SegmentNetwork):
    def layers(self, features: int, recipe: Json) -> tuple[nn.Module, int]:
        blocks = (_Causal(24 if n else features, 24, d) for n, d in enumerate((1, 2, 4, 8) * 2))
        flat = nn.Dropout(0.5), nn.Flatten(), *_dense(24 * recipe["segments"], 128)
        return nn.Sequential(_Transposed(*blocks), *flat), 128


class _Block(nn.Module):
    """Attention whose heads have a size of their own, as in Keras, and a feed-forward layer."""

    def __init__(self, width: int, heads: int, size: int) -> None:
        super().__init__()
        self.heads = heads
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * heads * size))
        self.join = nn.Sequential(nn.Linear(heads * size, width), nn.Dropout(0.3))
        inner = nn.LayerNorm(width), *_dense(width, 128), nn.Dropout(0.3), nn.Linear(128, width)
        self.feed = nn.Sequential(*inner)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.ask(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.join(
            nn.functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        )
        fed: Tensor = x + self.feed(x)
        return fed


class _Encoder(nn.Module):
    def __init__(self, width: int, recipe: Json) -> None:
        super().__init__()
        blocks = (_Block(width, recipe["heads"], recipe["width"]) for _ in range(recipe["layers"]))
        self.blocks = nn.Sequential(*blocks)
        self.dense = nn.Sequential(*_dense(width, 128), nn.Dropout(0.3))

    def forward(self, x: Tensor) -> Tensor:
        steps, features = (torch.arange(n, device=x.device) for n in x.shape[1:])
        angles = steps[:, None] / 10000 ** (features // 2 * 2 / len(features))
        x = x + (angles + features % 2 * math.pi / 2).sin()
        hidden: Tensor = self.dense(self.blocks(x).mean(1))
        return hidden


class Transformer(SegmentNetwork):
    defaults: ClassVar[Json] = {
        **_DEFAULTS,
        "segments": 20,
        "heads": 8,
        "width": 256,
        "layers": 4,
        "lr": 3e-4,
    }

    def layers(self, features: int, recipe: Json) -> tuple[nn.Module, int]:
        return _Encoder(features, recipe), 128

    def working_bytes(self) -> tuple[float, float]:
        own = self.recipe
        return 1.0, 40.0 * own["segments"] * own["heads"] * own["width"] * own["layers"]


class Fusion(Transformer):
    """A second transformer reads embeddings, and an MLP joins the two."""

    defaults: ClassVar[Json] = {
        **Transformer.defaults,
        **pictures.PICTURE_SETTINGS,
        "model": "facebook/dinov2-small",
        "freeze": True,
    }

    def __init__(self, recipe: Json, shapes: Json) -> None:
        super().__init__(recipe, shapes)
        self.other_standard = Standardise(shapes["embedding"])
        self.other = _Encoder(shapes["embedding"], recipe)
        self.fuse = nn.Sequential(*_dense(256, 128), nn.Dropout(0.3))

    @classmethod
    def inputs(cls, choices: Json, found: Set[str]) -> list[str]:
        return ["face", "crops" if "crops" in found and "embedding" not in found else "embedding"]

    @classmethod
    def complete(cls, choices: Json, settings: Json, inputs: list[str]) -> Json:
        if "crops" not in inputs:
            return choices
        return pictures.with_backbone({**choices, "freeze": True}, cls.defaults)

    @classmethod
    def arrays(cls, entries: Entries, choices: Json) -> Arrays:
        found = super().arrays(entries, choices)
        if "embedding" in entries:
            parts = np.array_split(
                entries["embedding"].data[0].repeat(_EMBEDDING_TOKENS, 0), _EMBEDDING_TOKENS
            )
            found["embedding"] = np.stack([part.mean(0) for part in parts])
            found["count"] = np.array(_EMBEDDING_TOKENS)
        return found

    def _embeddings(self, batch: Batch) -> Tensor:
        """Spread a clip's own embeddings over a fixed number of tokens."""
        embedding, count = batch.arrays["embedding"], batch.arrays["count"]
        places = torch.arange(_EMBEDDING_TOKENS, device=count.device) * count[:, None]
        return embedding.take_along_dim(places[..., None] // _EMBEDDING_TOKENS, 1)

    def prepare(self, sample: Batch) -> None:
        super().prepare(sample)
        self.other_standard.fit(self._embeddings(sample).flatten(0, 1))

    def forward(self, batch: Batch) -> Output:
        other = self.other(self.other_standard(self._embeddings(batch)))
        hidden = self.fuse(torch.cat([self.body(self.tokens(batch)), other], 1))
        return Output(self.head(hidden).float(), hidden)
