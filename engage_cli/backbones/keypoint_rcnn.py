"""torchvision's Keypoint R-CNN on crops whose person is known, so without its proposals."""

import torch
from torch import Tensor

from engage_cli.backbones import loading
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import KNOWN

PIXELS = 256
SCALE = 1.25
"""A crop's side, in the longer side of its box."""


class KeypointRcnn:
    def __init__(self, device: torch.device) -> None:
        from torchvision.models.detection import keypointrcnn_resnet50_fpn

        model = keypointrcnn_resnet50_fpn(weights=None, weights_backbone=None)
        loading.load_coco_checkpoint(model, KNOWN["keypoint-rcnn"])
        self.model = loading.for_inference(model, device)

    def __call__(self, crops: Tensor, boxes: Tensor) -> Tensor:
        """Take uint8 (B, 256, 256, 3) and a box in each. Give (B, 17, 3) in those pixels."""
        heads, shapes = self.model.roi_heads, [(PIXELS, PIXELS)] * len(crops)
        with half_precision(crops.device):
            features = self.model.backbone(loading.normalise(crops, loading.IMAGENET))
            pooled = heads.keypoint_roi_pool(features, list(boxes[:, None]), shapes)
            heat = heads.keypoint_predictor(heads.keypoint_head(pooled)).float()
        # torchvision scales each map to its own box, one after another.
        heat = torch.nn.functional.interpolate(heat, scale_factor=4, mode="bicubic")
        best, place = heat.flatten(2).max(2)
        side = heat.shape[3]
        shares = (torch.stack([place % side, place // side], 2) + 0.5) / side
        points = boxes[:, None, :2] + shares * (boxes[:, None, 2:] - boxes[:, None, :2])
        return torch.cat([points, best.sigmoid()[..., None]], 2)
