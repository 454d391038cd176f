"""DualEngage's encoders over time, by the name that `--temporal` takes.

Each is built from a recipe. It takes the tokens of S students, (S, T, d), and where each student is
present, (S, T). It gives (S, T, d).
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from engage_cli.models.recipe import Recipe

_KERNEL_STEPS = 5


class Transformer(nn.Module):
    """Equation 9. Steps at which the student is absent are not attended to."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        for _ in range(recipe["layers"]):
            layer = nn.TransformerEncoderLayer(
                d_model=recipe["width"],
                nhead=recipe["heads"],
                dim_feedforward=2 * recipe["width"],
                dropout=recipe["dropout"],
                batch_first=True,
            )
            self.layers.append(layer)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=~present)
        return tokens


class Lstm(nn.Module):
    """An LSTM. It runs forwards only, so padding at the end changes nothing before it."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.lstm = nn.LSTM(recipe["width"], recipe["width"], recipe["layers"], batch_first=True)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        encoded: Tensor = self.lstm(tokens * present[..., None])[0]  # Without its last state.
        return encoded


class Convolution(nn.Module):
    """Convolutions over time. Each sees zeros where the student is absent."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        width = recipe["width"]
        self.layers = nn.ModuleList()
        for _ in range(recipe["layers"]):
            self.layers.append(nn.Conv1d(width, width, _KERNEL_STEPS, padding=_KERNEL_STEPS // 2))

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        channels_first = tokens.mT
        for layer in self.layers:
            channels_first = torch.relu(layer(channels_first * present[:, None]))
        return channels_first.mT


class Nothing(nn.Module):
    """No encoder, for the ablation."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        return tokens


ENCODERS: dict[str, Callable[[Recipe], nn.Module]] = {
    "transformer": Transformer,
    "lstm": Lstm,
    "cnn": Convolution,
    "none": Nothing,
}
