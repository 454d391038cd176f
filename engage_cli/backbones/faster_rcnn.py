"""torchvision's Faster R-CNN R50-FPN, with every stage batched.

Its own forward picks proposals and boxes picture by picture, waiting for the device each time, and
pools in float32 from copies of the features. This gives the same people. The constants are its.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.models.detection.image_list import ImageList

from engage_cli.backbones.box_operations import (
    BINS,
    COARSEST_POOLED_LEVEL,
    FINEST_LEVEL,
    decode,
    roi_align,
    suppress,
)
from engage_cli.backbones.checkpoints import load_coco_checkpoint
from engage_cli.backbones.detections import Detections
from engage_cli.backbones.inference import for_inference, normalise
from engage_cli.backbones.pixel_statistics import IMAGENET
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import Weights

# The size of its input, in pixels.
_SHORTER_SIDE = 800
_MOST_LONGER_SIDE = 1333
_SIDE_MULTIPLE = 32

_POOLED_LEVELS = COARSEST_POOLED_LEVEL - FINEST_LEVEL + 1
_LEVELS = _POOLED_LEVELS + 1
"""The coarsest level of the pyramid only makes proposals."""
_PROPOSALS = 1000
"""Of each level before suppression, and of each picture after it."""
_PERSON_LABEL = 1
_LEAST_SIDE = 1e-2
"""Of a person's box, in pixels."""
_MOST_PEOPLE = 100
_BYTES_PER_PICTURE = 220e6


class _Geometry(NamedTuple):
    """What follows from the size of the pictures, on the device."""

    limits: Tensor
    """(4,): the scaled picture's width and height, twice."""
    original_limits: Tensor
    """The same before scaling."""
    anchors: Tensor
    """(anchors, 4), level by level."""
    level_sizes: Tensor
    """(4, 2): the width and height of each pooled level, in cells."""


class _Proposals(NamedTuple):
    boxes: Tensor
    """(B, 1000, 4)"""
    is_real: Tensor
    """(B, 1000), false for padding."""


class FasterRcnn:
    """A `detectors.Detector`. It scales its input to 800 px by itself."""

    def __init__(self, weights: Weights, score: float, device: torch.device) -> None:
        model = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None)
        load_coco_checkpoint(model, weights)
        # `roi_align` gives the channels last, so the layer that reads it is put in that order.
        weight = model.roi_heads.box_head.fc6.weight
        weight.data = weight.data.view(len(weight), -1, BINS**2).mT.flatten(1)
        self.model = for_inference(model, device)
        self.least_score = score

    def working_bytes(self, height: int, width: int) -> float:
        return _BYTES_PER_PICTURE

    def __call__(self, pictures: Tensor) -> list[Detections]:
        pixels, geometry = self._prepare(pictures)
        with half_precision(pixels.device):
            levels = list(self.model.backbone(pixels).values())
            anchor_logits, anchor_changes = self.model.rpn.head(levels)
        proposals = self._propose(anchor_logits, anchor_changes, geometry)

        heads = self.model.roi_heads
        pooled = roi_align(levels[:_POOLED_LEVELS], geometry.level_sizes, proposals.boxes)
        with half_precision(pixels.device):
            logits, changes = heads.box_predictor(heads.box_head(pooled))
        return self._pick_people(logits, changes, proposals, geometry)

    def _prepare(self, pictures: Tensor) -> tuple[Tensor, _Geometry]:
        """Scale and pad the pictures, and work out all that depends on their size."""
        original_height, original_width = original_size = pictures.shape[1:3]
        scale = min(_SHORTER_SIDE / min(original_size), _MOST_LONGER_SIDE / max(original_size))
        pixels = normalise(pictures, IMAGENET)
        pixels = F.interpolate(pixels, None, scale, "bilinear", recompute_scale_factor=True)
        height, width = pixels.shape[2:]
        pixels = F.pad(pixels, (0, -width % _SIDE_MULTIPLE, 0, -height % _SIDE_MULTIPLE))

        padded_height, padded_width = pixels.shape[2:]
        level_sizes = []
        empty_levels = []  # The anchors need only their shapes.
        for level in range(FINEST_LEVEL, FINEST_LEVEL + _LEVELS):
            rows = math.ceil(padded_height / 2**level)
            columns = math.ceil(padded_width / 2**level)
            level_sizes.append((columns, rows))
            empty_levels.append(pixels.new_empty(0, 0, rows, columns))

        # All constants go to the device now. Later, each would wait for the backbone to finish.
        limits, original_limits = pixels.new_tensor(
            [[width, height] * 2, [original_width, original_height] * 2]
        )
        images = ImageList(pixels, [(height, width)])
        anchors = self.model.rpn.anchor_generator(images, empty_levels)[0]
        pooled_sizes = pixels.new_tensor(level_sizes[:_POOLED_LEVELS]).long()
        return pixels, _Geometry(limits, original_limits, anchors, pooled_sizes)

    def _propose(
        self, logits: list[Tensor], changes: list[Tensor], geometry: _Geometry
    ) -> _Proposals:
        """Take the best anchors of each level, suppress within each, and keep the best of all."""
        rpn = self.model.rpn
        anchors = geometry.anchors.split([level[0].numel() for level in logits])
        best_scores, best_changes, best_anchors = [], [], []
        for level_logits, level_changes, level_anchors in zip(
            logits, changes, anchors, strict=True
        ):
            scores = level_logits.permute(0, 2, 3, 1).flatten(1).float()
            # A coarse level may have fewer anchors than are taken.
            scores, best = F.pad(scores, (0, _PROPOSALS), value=-torch.inf).topk(_PROPOSALS)
            best = best.clamp_max(len(level_anchors) - 1)
            by_anchor = level_changes.permute(0, 2, 3, 1).reshape(len(level_logits), -1, 4)
            best_scores.append(scores)
            best_changes.append(by_anchor.take_along_dim(best[..., None], 1))
            best_anchors.append(level_anchors[best])

        scores = torch.cat(best_scores, 1)
        boxes = decode(
            rpn.box_coder, torch.cat(best_changes, 1), torch.cat(best_anchors, 1), geometry.limits
        )
        is_candidate = scores.isfinite() & _has_sides_of(boxes, rpn.min_size)
        kept = suppress(
            boxes.view(-1, _PROPOSALS, 4), is_candidate.view(-1, _PROPOSALS), rpn.nms_thresh
        )
        scores, best = scores.masked_fill(~kept.view_as(scores), -torch.inf).topk(_PROPOSALS)
        return _Proposals(boxes.take_along_dim(best[..., None], 1), scores.isfinite())

    def _pick_people(
        self, logits: Tensor, changes: Tensor, proposals: _Proposals, geometry: _Geometry
    ) -> list[Detections]:
        """Turn the head's outputs for every proposal and class into each picture's people."""
        heads = self.model.roi_heads
        person_changes = changes.unflatten(1, (-1, 4))[:, _PERSON_LABEL].view_as(proposals.boxes)
        person_scores = logits.float().softmax(1)[:, _PERSON_LABEL].view_as(proposals.is_real)
        scores, order = (person_scores * proposals.is_real).sort(descending=True)
        boxes = decode(heads.box_coder, person_changes, proposals.boxes, geometry.limits)
        boxes = boxes.take_along_dim(order[..., None], 1)

        is_candidate = (scores > self.least_score) & _has_sides_of(boxes, _LEAST_SIDE)
        kept = suppress(boxes, is_candidate, heads.nms_thresh)
        kept = (kept & (kept.cumsum(1) <= _MOST_PEOPLE)).cpu()

        counts = kept.sum(1).tolist()
        boxes = boxes / geometry.limits * geometry.original_limits
        boxes_by_picture = boxes.cpu()[kept].split(counts)
        scores_by_picture = scores.cpu()[kept].split(counts)
        return list(map(Detections, boxes_by_picture, scores_by_picture))


def _has_sides_of(boxes: Tensor, least: float) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2] >= least).all(2)
