"""Encoders over one student's tokens: (S, T, d) and a presence mask (S, T) to (S, T, d)."""

import torch
from torch import Tensor, nn

from engage_cli.formats.common import Json


class Transformer(nn.Module):
    """Equation 9. Steps at which the student is absent are not attended to."""

    def __init__(self, recipe: Json) -> None:
        super().__init__()
        width = recipe["width"]
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, recipe["heads"], 2 * width, recipe["dropout"], batch_first=True
            )
            for _ in range(recipe["layers"])
        )

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=~present)
        return tokens


class Lstm(nn.Module):
    """Runs forwards only, so padding at the end changes nothing before it."""

    def __init__(self, recipe: Json) -> None:
        super().__init__()
        self.lstm = nn.LSTM(recipe["width"], recipe["width"], recipe["layers"], batch_first=True)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        encoded: Tensor = self.lstm(tokens * present[..., None])[0]
        return encoded


class Convolution(nn.Module):
    def __init__(self, recipe: Json) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv1d(recipe["width"], recipe["width"], 5, padding=2)
            for _ in range(recipe["layers"])
        )

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        tokens = tokens.mT
        for layer in self.layers:
            tokens = torch.relu(layer(tokens * present[:, None]))
        return tokens.mT


class Nothing(nn.Module):
    def __init__(self, recipe: Json) -> None:
        super().__init__()

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        return tokens


ENCODERS = {"transformer": Transformer, "lstm": Lstm, "cnn": Convolution, "none": Nothing}
