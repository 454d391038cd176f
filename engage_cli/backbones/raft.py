"""torchvision's RAFT, run so that no work is done twice."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models import optical_flow
from torchvision.models.optical_flow._utils import make_coords_grid, upsample_flow

from engage_cli.backbones.checkpoints import load_checkpoint
from engage_cli.backbones.inference import for_inference, normalise
from engage_cli.backbones.pixel_statistics import RAFT
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import Weights

_UPDATES = 12
_CELL = 8
"""The side, in pixels, of the cells on which it estimates flow."""
_BYTES_PER_PIXEL = 1500.0
_BYTES_PER_CORRELATION = 12
"""Every cell of one frame is correlated with every cell of the other."""


class Raft:
    """Gives the last of torchvision's 12 estimates.

    Its `forward` encodes each frame twice, once in each of its pairs, and upsamples all twelve.

    Args:
        weights: Of "raft" or "raft-small".
        device: Where it will run.

    Raises:
        EngageError: The weights cannot be had.
    """

    def __init__(self, weights: Weights, device: torch.device) -> None:
        is_small = weights.name == "raft-small"
        model = optical_flow.raft_small() if is_small else optical_flow.raft_large()
        load_checkpoint(model, weights)
        self.model = for_inference(model, device)

    def working_bytes(self, height: int, width: int) -> float:
        """Estimate the memory that one pair takes.

        Args:
            height: At which flow is computed, in pixels.
            width: Likewise.

        Returns:
            The bytes, by which batches are sized.
        """
        cells = height * width / _CELL**2
        return _BYTES_PER_PIXEL * height * width + _BYTES_PER_CORRELATION * cells**2

    def __call__(self, pictures: Tensor, pairs: Tensor, size: tuple[int, int]) -> Tensor:
        """Compute the flow of each pair.

        Args:
            pictures: uint8 (F, H, W, 3).
            pairs: (P, 2), the numbers of each pair's first and second picture.
            size: The height h and width w to which the pictures are scaled, multiples of 8.

        Returns:
            (P, 2, h, w): the motion along x and y, in pixels of `size`.
        """
        model = self.model
        first, second = pairs.T
        height, width = size

        # Encode each picture once.
        pixels = normalise(pictures, RAFT)
        if pixels.shape[2:] != size:
            pixels = F.interpolate(pixels, size, mode="bilinear")
        with half_precision(pixels.device):
            features = model.feature_encoder(pixels)
            state_and_context = model.context_encoder(pixels[first])
        # Correlations and coordinates stay in float32: small motions are lost in float16.
        features = features.float().contiguous()
        model.corr_block.build_pyramid(features[first], features[second])
        state_width = model.update_block.hidden_state_size
        state = state_and_context[:, :state_width].tanh()
        context = state_and_context[:, state_width:].relu()

        # Improve the flow of the cells, step by step.
        cells = make_coords_grid(len(pairs), height // _CELL, width // _CELL).to(pixels.device)
        flow = torch.zeros_like(cells)
        for _ in range(_UPDATES):
            correlation = model.corr_block.index_pyramid(cells + flow)
            with half_precision(pixels.device):
                state, change = model.update_block(state, context, correlation, flow)
            flow = flow + change.float()
        model.corr_block.corr_pyramid = []  # It is the largest thing in memory.

        # Spread it over the pixels. The small model has no mask for that, and interpolates.
        mask = None
        if model.mask_predictor is not None:
            mask = model.mask_predictor(state.float()).contiguous()
        upsampled: Tensor = upsample_flow(flow.contiguous(), mask)
        return upsampled
