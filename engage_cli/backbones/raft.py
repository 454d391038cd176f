"""torchvision's RAFT, run so that no work is done twice."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models import optical_flow
from torchvision.models.optical_flow._utils import make_coords_grid, upsample_flow

from engage_cli.backbones import loading
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import Weights

_UPDATES = 12


class Raft:
    """Gives the last of torchvision's 12 estimates.

    Its `forward` encodes each frame twice, once in each of its pairs, and upsamples all twelve.
    """

    def __init__(self, weights: Weights, device: torch.device) -> None:
        small = weights.name == "raft-small"
        model = optical_flow.raft_small() if small else optical_flow.raft_large()
        loading.load_checkpoint(model, weights)
        self.model = loading.for_inference(model, device)

    def working_bytes(self, height: int, width: int) -> float:
        return 1500.0 * height * width + 12 * (height * width / 64) ** 2

    def __call__(self, pictures: Tensor, pairs: Tensor, size: tuple[int, int]) -> Tensor:
        """Take uint8 (F, H, W, 3) and (P, 2) indices. Give (P, 2, *size) in pixels of `size`."""
        model, (first, second) = self.model, pairs.T
        pixels = loading.normalise(pictures, ((0.5,) * 3, (0.5,) * 3))
        if pixels.shape[2:] != size:
            pixels = F.interpolate(pixels, size, mode="bilinear")
        with half_precision(pixels.device):
            features = model.feature_encoder(pixels)
            context = model.context_encoder(pixels[first])
        # Correlations and coordinates stay in float32: small motions are lost in float16.
        features = features.float().contiguous()
        model.corr_block.build_pyramid(features[first], features[second])
        split = model.update_block.hidden_state_size
        hidden, context = context[:, :split].tanh(), context[:, split:].relu()
        grid = make_coords_grid(len(pairs), size[0] // 8, size[1] // 8).to(pixels.device)
        flow = torch.zeros_like(grid)
        for _ in range(_UPDATES):
            correlation = model.corr_block.index_pyramid(grid + flow)
            with half_precision(pixels.device):
                hidden, change = model.update_block(hidden, context, correlation, flow)
            flow = flow + change.float()
        model.corr_block.corr_pyramid = []
        mask = model.mask_predictor and model.mask_predictor(hidden.float()).contiguous()
        upsampled: Tensor = upsample_flow(flow.contiguous(), mask)
        return upsampled
