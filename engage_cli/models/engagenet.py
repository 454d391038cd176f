"""EngageNet's baselines (its Table 2), on the means and deviations of a face's segments.

The widths of the layers are those of that table. docs/engagenet.md lists the departures. Layers
draw their first weights as they are created, so the order of creation is part of what a seed means.
"""

import math
from collections.abc import Set
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from engage_cli.formats import cues
from engage_cli.formats.schema.settings import Settings
from engage_cli.formats.store import Entries
from engage_cli.models import pictures
from engage_cli.models.base import TRAINING, Arrays, Batch, Network, Output, WorkingBytes, make_head
from engage_cli.models.face_segments import segment_features
from engage_cli.models.recipe import Recipe, Shapes
from engage_cli.models.standardise import Standardise

_DEFAULTS: Recipe = {**TRAINING, "cues": list(cues.FACE_CUES), "segments": 10}
_MANY_CLIPS = 1500
_FOR_FEW_CLIPS: Recipe = {"inner_folds": 3, "batch_size": 16}
_MOST_DEVIATIONS = 8
"""A standardised feature is cut off here."""
_DROPOUT = 0.5

_TCN_FILTERS = 24
_TCN_KERNEL = 3
_TCN_DILATIONS = (1, 2, 4, 8, 1, 2, 4, 8)

_ENCODER_DROPOUT = 0.3
_ENCODED_WIDTH = 128
"""Of a transformer's feed-forward layers and of its output."""
_POSITION_BASE = 10000
"""Of the wavelengths of the sinusoidal positions."""
_BYTES_PER_UNIT = 40.0
"""The memory of training, for one unit of one attention head at one segment."""
_EMBEDDING_TOKENS = 8
"""How many of a clip's embeddings `Fusion` reads."""


class Body(NamedTuple):
    """The layers between the tokens and the head."""

    layers: nn.Module
    """From (B, segments, features) to (B, width)."""
    width: int


class SegmentNetwork(Network):
    """What the baselines share. A subclass has only `make_body`."""

    defaults: ClassVar[Recipe] = _DEFAULTS

    def __init__(self, recipe: Recipe, shapes: Shapes) -> None:
        super().__init__(recipe, shapes)
        self.standard = Standardise(shapes["segments"])
        body = self.make_body(shapes["segments"] + 1, recipe)  # One more marks a missing face.
        self.body = body.layers
        self.head = make_head(body.width, recipe, shapes)

    def make_body(self, features: int, recipe: Recipe) -> Body:
        """Make the layers that read `tokens`.

        Args:
            features: The width of a token.
            recipe: It gives the number of segments, and a transformer's size.

        Returns:
            The layers, and the width of their output.
        """
        raise NotImplementedError

    @classmethod
    def inputs(cls, choices: Recipe, found: Set[str]) -> list[str]:
        return ["face"]

    @classmethod
    def recipes(cls, preset: str, clips: int, choices: Recipe) -> list[Recipe]:
        if preset != "paper" and clips < _MANY_CLIPS:
            return [{**cls.defaults, **_FOR_FEW_CLIPS, **choices}]
        return [{**cls.defaults, **choices}]

    @classmethod
    def arrays(cls, entries: Entries, choices: Recipe) -> Arrays:
        recipe: Recipe = {**cls.defaults, **choices}
        names = recipe["cues"] or list(cues.FACE_CUES)
        return {"segments": segment_features(entries["face"], names, recipe["segments"])}

    def prepare(self, sample: Batch) -> None:
        rows = sample.arrays["segments"].flatten(0, 1)
        means = rows.nanmean(0).nan_to_num()
        self.standard.fit(rows.where(rows.isfinite(), means), alike=False)

    def tokens(self, batch: Batch) -> Tensor:
        """Standardise the segments' features, and mark the segments that lack some.

        Args:
            batch: With the array `segments`, (B, segments, features).

        Returns:
            (B, segments, features + 1). What is missing is 0, and the last feature is then 1.
        """
        segments = batch.arrays["segments"]
        is_missing = segments.isnan().any(2, keepdim=True)
        features = self.standard(segments).nan_to_num().clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return torch.cat([features, is_missing], 2)

    def forward(self, batch: Batch) -> Output:
        hidden = self.body(self.tokens(batch))
        return Output(self.head(hidden).float(), hidden)


class _LstmWithoutState(nn.LSTM):
    """Gives its output alone, unlike its base, so that it can stand in a `Sequential`."""

    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        outputs, _last_state = super().forward(tokens)
        return outputs


class _ChannelsFirst(nn.Sequential):
    """Takes and gives (B, steps, channels), while its layers take (B, channels, steps)."""

    def forward(self, tokens: Tensor) -> Tensor:
        transposed = tokens.mT
        for layer in self:
            transposed = layer(transposed)
        return transposed.mT


def _lstms(*widths: int) -> list[nn.Module]:
    """Make an LSTM from each width to the next."""
    return [
        _LstmWithoutState(inputs, outputs, batch_first=True) for inputs, outputs in pairwise(widths)
    ]


def _dense(*widths: int) -> list[nn.Module]:
    """Make a linear layer and a ReLU from each width to the next."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return layers


class Lstm(SegmentNetwork):
    """Two LSTMs, and two dense layers over all of their steps."""

    def make_body(self, features: int, recipe: Recipe) -> Body:
        dense = _dense(128 * recipe["segments"], 128, 64)
        lstms = _lstms(features, 256, 128)
        return Body(nn.Sequential(*lstms, nn.Dropout(_DROPOUT), nn.Flatten(), *dense), width=64)


class CnnLstm(SegmentNetwork):
    """Two convolutions, pooling over time, and two LSTMs."""

    def make_body(self, features: int, recipe: Recipe) -> Body:
        kernel = 8
        keep_length = (3, 4)
        pooled_segments = 4
        convolutions = _ChannelsFirst()
        for inputs, filters in pairwise((features, 128, 64)):
            convolutions.extend(
                [nn.ZeroPad1d(keep_length), nn.Conv1d(inputs, filters, kernel), nn.ReLU()]
            )
        convolutions.append(nn.MaxPool1d(pooled_segments, ceil_mode=True))
        lstms = _lstms(64, 128, 64)
        layers = nn.Sequential(convolutions, *lstms, nn.Dropout(_DROPOUT), nn.Flatten())
        return Body(layers, width=64 * math.ceil(recipe["segments"] / pooled_segments))


class _CausalBlock(nn.Module):
    """A residual block of two dilated convolutions that see only the past."""

    def __init__(self, inputs: int, filters: int, dilation: int) -> None:
        super().__init__()
        past_steps = (_TCN_KERNEL - 1) * dilation
        self.layers = nn.Sequential()
        for width in (inputs, filters):
            convolution = nn.Conv1d(width, filters, _TCN_KERNEL, dilation=dilation)
            self.layers.extend([nn.ZeroPad1d((past_steps, 0)), convolution, nn.ReLU()])
        self.skip = nn.Conv1d(inputs, filters, 1) if inputs != filters else nn.Identity()

    def forward(self, tokens: Tensor) -> Tensor:
        """Take (B, inputs, steps) and give (B, filters, steps)."""
        return torch.relu(self.layers(tokens) + self.skip(tokens))


class Tcn(SegmentNetwork):
    """A temporal convolutional network, and a dense layer over all of its steps."""

    def make_body(self, features: int, recipe: Recipe) -> Body:
        dense = _dense(_TCN_FILTERS * recipe["segments"], 128)
        blocks = _ChannelsFirst()
        inputs = features
        for dilation in _TCN_DILATIONS:
            blocks.append(_CausalBlock(inputs, _TCN_FILTERS, dilation))
            inputs = _TCN_FILTERS
        return Body(nn.Sequential(blocks, nn.Dropout(_DROPOUT), nn.Flatten(), *dense), width=128)


class _AttentionBlock(nn.Module):
    """Attention whose heads may have any width, as in Keras, and a feed-forward layer."""

    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * heads * head_width))
        self.join = nn.Sequential(
            nn.Linear(heads * head_width, width), nn.Dropout(_ENCODER_DROPOUT)
        )
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            *_dense(width, _ENCODED_WIDTH),
            nn.Dropout(_ENCODER_DROPOUT),
            nn.Linear(_ENCODED_WIDTH, width),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """Take and give (B, steps, width)."""
        projected = self.ask(tokens).unflatten(2, (3, self.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)  # (B, heads, steps, head width)
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values)
        tokens = tokens + self.join(attended.transpose(1, 2).flatten(2))
        output: Tensor = tokens + self.feed(tokens)
        return output


def _sinusoidal_positions(tokens: Tensor) -> Tensor:
    """Give (steps, width): sines at the even features, and cosines at the odd ones."""
    _, steps, width = tokens.shape
    step_numbers = torch.arange(steps, device=tokens.device)
    feature_numbers = torch.arange(width, device=tokens.device)
    angles = step_numbers[:, None] / _POSITION_BASE ** (feature_numbers // 2 * 2 / width)
    phases = feature_numbers % 2 * math.pi / 2
    positions: Tensor = (angles + phases).sin()
    return positions


class _Encoder(nn.Module):
    """A transformer, the mean over its steps, and a dense layer."""

    def __init__(self, width: int, recipe: Recipe) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for _ in range(recipe["layers"]):
            self.blocks.append(_AttentionBlock(width, recipe["heads"], head_width=recipe["width"]))
        self.dense = nn.Sequential(*_dense(width, _ENCODED_WIDTH), nn.Dropout(_ENCODER_DROPOUT))

    def forward(self, tokens: Tensor) -> Tensor:
        """Take (B, steps, width) and give (B, `_ENCODED_WIDTH`)."""
        encoded = self.blocks(tokens + _sinusoidal_positions(tokens))
        hidden: Tensor = self.dense(encoded.mean(1))
        return hidden


class Transformer(SegmentNetwork):
    """A transformer over the segments. Its recipe's `width` is that of one attention head."""

    defaults: ClassVar[Recipe] = {
        **_DEFAULTS,
        "segments": 20,
        "heads": 8,
        "width": 256,
        "layers": 4,
        "lr": 3e-4,
    }

    def make_body(self, features: int, recipe: Recipe) -> Body:
        return Body(_Encoder(features, recipe), _ENCODED_WIDTH)

    def working_bytes(self) -> WorkingBytes:
        recipe = self.recipe
        units = recipe["segments"] * recipe["heads"] * recipe["width"] * recipe["layers"]
        return WorkingBytes(per_clip=_BYTES_PER_UNIT * units)


class Fusion(Transformer):
    """A second transformer reads embeddings of the student's pictures, and an MLP joins the two."""

    defaults: ClassVar[Recipe] = {
        **Transformer.defaults,
        **pictures.PICTURE_SETTINGS,
        "model": "facebook/dinov2-small",
        "freeze": True,
    }

    def __init__(self, recipe: Recipe, shapes: Shapes) -> None:
        super().__init__(recipe, shapes)
        self.other_standard = Standardise(shapes["embedding"])
        self.other = _Encoder(shapes["embedding"], recipe)
        self.fuse = nn.Sequential(
            *_dense(2 * _ENCODED_WIDTH, _ENCODED_WIDTH), nn.Dropout(_ENCODER_DROPOUT)
        )

    @classmethod
    def inputs(cls, choices: Recipe, found: Set[str]) -> list[str]:
        if "crops" in found and "embedding" not in found:
            return ["face", "crops"]
        return ["face", "embedding"]

    @classmethod
    def complete(cls, choices: Recipe, settings: Settings, inputs: list[str]) -> Recipe:
        if "crops" not in inputs:
            return choices
        return pictures.with_backbone({**choices, "freeze": True}, cls.defaults)

    @classmethod
    def arrays(cls, entries: Entries, choices: Recipe) -> Arrays:
        arrays = super().arrays(entries, choices)
        if "embedding" in entries:
            # Repeated, any number of imported embeddings splits into equal parts.
            repeated = entries["embedding"].data[0].repeat(_EMBEDDING_TOKENS, 0)
            parts = np.array_split(repeated, _EMBEDDING_TOKENS)
            arrays["embedding"] = np.stack([part.mean(0) for part in parts])
            arrays["count"] = np.array(_EMBEDDING_TOKENS)
        return arrays

    def prepare(self, sample: Batch) -> None:
        super().prepare(sample)
        self.other_standard.fit(_embedding_tokens(sample).flatten(0, 1))

    def forward(self, batch: Batch) -> Output:
        from_embeddings = self.other(self.other_standard(_embedding_tokens(batch)))
        from_segments = self.body(self.tokens(batch))
        hidden = self.fuse(torch.cat([from_segments, from_embeddings], 1))
        return Output(self.head(hidden).float(), hidden)


def _embedding_tokens(batch: Batch) -> Tensor:
    """Give (B, `_EMBEDDING_TOKENS`, D), taken evenly from the frames that are no padding."""
    counts = batch.arrays["count"]
    token_numbers = torch.arange(_EMBEDDING_TOKENS, device=counts.device)
    frames = token_numbers * counts[:, None] // _EMBEDDING_TOKENS
    return batch.arrays["embedding"].take_along_dim(frames[..., None], 1)
