"""torchvision's Keypoint R-CNN on crops whose person is known, so without its proposals."""

import torch
from torch import Tensor

from engage_cli.backbones.checkpoints import load_coco_checkpoint
from engage_cli.backbones.inference import for_inference, normalise
from engage_cli.backbones.pixel_statistics import IMAGENET
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import KNOWN

PIXELS = 256
"""A crop's side."""
SCALE = 1.25
"""What a crop covers, in the longer side of its box."""
_HEAT_ENLARGEMENT = 4
"""For all maps at once. torchvision scales each to its own box, one after another."""


class KeypointRcnn:
    """Finds COCO's 17 keypoints.

    Args:
        device: Where it will run.

    Raises:
        EngageError: Its weights cannot be had.
    """

    def __init__(self, device: torch.device) -> None:
        from torchvision.models.detection import keypointrcnn_resnet50_fpn

        model = keypointrcnn_resnet50_fpn(weights=None, weights_backbone=None)
        load_coco_checkpoint(model, KNOWN["keypoint-rcnn"])
        self.model = for_inference(model, device)

    def __call__(self, crops: Tensor, boxes: Tensor) -> Tensor:
        """Find the keypoints of one person in each crop.

        Args:
            crops: uint8 (B, 256, 256, 3).
            boxes: (B, 4), the person's box in the pixels of each crop.

        Returns:
            (B, 17, 3): x and y in those pixels, and a confidence.
        """
        heads = self.model.roi_heads
        crop_sizes = [(PIXELS, PIXELS)] * len(crops)
        with half_precision(crops.device):
            features = self.model.backbone(normalise(crops, IMAGENET))
            pooled = heads.keypoint_roi_pool(features, list(boxes[:, None]), crop_sizes)
            heat = heads.keypoint_predictor(heads.keypoint_head(pooled)).float()
        heat = torch.nn.functional.interpolate(heat, scale_factor=_HEAT_ENLARGEMENT, mode="bicubic")

        # A keypoint is at the peak of its map, which covers the box.
        peak_logits, peak_cells = heat.flatten(2).max(2)
        side = heat.shape[3]
        shares_of_box = (torch.stack([peak_cells % side, peak_cells // side], 2) + 0.5) / side
        top_left, bottom_right = boxes[:, None, :2], boxes[:, None, 2:]
        points = top_left + shares_of_box * (bottom_right - top_left)
        return torch.cat([points, peak_logits.sigmoid()[..., None]], 2)
