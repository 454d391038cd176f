"""torchvision's Faster R-CNN R50-FPN, with every stage batched.

Its own forward picks proposals and boxes picture by picture, waiting for the device each time, and
pools in float32 from copies of the features. This gives the same people.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.models.detection.image_list import ImageList

from engage_cli.backbones import loading
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.weights import Weights

_PERSON = 1
_PROPOSALS, _MOST_PEOPLE = 1000, 100
_BINS, _SAMPLES = 7, 2


def suppress(boxes: Tensor, alive: Tensor, overlap: float) -> Tensor:
    """Greedy suppression of sets of boxes (S, N, 4), each sorted by score. Gives those that stay.

    Each round lets only the survivors of the last one suppress, until nothing changes.
    """
    x1, y1, x2, y2 = boxes.unbind(2)

    def shared(low: Tensor, high: Tensor) -> Tensor:
        ends = torch.minimum(high[:, :, None], high[:, None])
        return ends.sub_(torch.maximum(low[:, :, None], low[:, None])).clamp_min_(0)

    # The overlap is above t where the intersection times (1 + t) / t is above the two areas.
    areas = (x2 - x1) * (y2 - y1) * (overlap / (1 + overlap))
    beats = shared(x1, x2).mul_(shared(y1, y2)).sub_(areas[:, :, None]) > areas[:, None]
    beats = beats.triu_(1).to(torch.float16 if boxes.is_cuda else torch.float32)
    kept = alive
    while True:
        for _ in range(8):
            before, kept = kept, alive & ((kept[:, None].to(beats.dtype) @ beats)[:, 0] == 0)
        if torch.equal(before, kept):
            return kept


def pool(levels: list[Tensor], shapes: Tensor, boxes: Tensor) -> Tensor:
    """Multi-scale RoIAlign of boxes (B, N, 4), as weighted sums of rows. Gives (B N, 7 x 7 x C)."""
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp_min(1e-6)
    level = (4 + (sides.prod(2).sqrt() / 224).log2() + 1e-6).floor().clamp(2, 5).long() - 2
    cells = shapes.prod(1)
    first = (cells.cumsum(0) - cells)[level] + cells.sum() * torch.arange(
        len(boxes), device=boxes.device
    )[:, None]
    scale, size = 0.25 / 2 ** level[..., None], shapes[level][..., None]
    steps = (torch.arange(_BINS * _SAMPLES, device=boxes.device) + 0.5) / (_BINS * _SAMPLES)
    places = (boxes[..., :2] * scale)[..., None] + (sides * scale).clamp_min(1)[..., None] * steps
    inside, places = places <= size, torch.minimum(places, size - 1)
    low, share = places.long(), places.frac()
    # Along each axis a bin has two samples, each between two cells.
    shape = (*boxes.shape[:2], 2, _BINS, 2 * _SAMPLES)
    x, y = torch.stack([low, torch.minimum(low + 1, size - 1)], 4).view(shape).int().unbind(2)
    weights = torch.stack([1 - share, share], 4) * inside[..., None] / _SAMPLES
    across, down = weights.view(shape).to(levels[0].dtype).unbind(2)
    starts = (first[..., None, None] + y * size[:, :, :1]).int()
    rows = (starts[:, :, :, None, :, None] + x[:, :, None, :, None]).flatten(4).flatten(0, 3)
    weights = (down[:, :, :, None, :, None] * across[:, :, None, :, None]).view(rows.shape)
    table = torch.cat([own.permute(0, 2, 3, 1).flatten(1, 2) for own in levels], 1).flatten(0, 1)
    pooled = F.embedding_bag(rows, table, per_sample_weights=weights, mode="sum")
    return pooled.view(boxes.shape[0] * boxes.shape[1], -1)


class FasterRcnn:
    """It scales its input to 800 px by itself."""

    def __init__(self, weights: Weights, score: float, device: torch.device) -> None:
        model = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None)
        loading.load_coco_checkpoint(model, weights)
        first = model.roi_heads.box_head.fc6  # `pool` gives the channels last.
        first.weight.data = first.weight.data.view(len(first.weight), -1, _BINS**2).mT.flatten(1)
        self.model, self.score = loading.for_inference(model, device), score

    def working_bytes(self, height: int, width: int) -> float:
        return 220e6

    def __call__(self, pictures: Tensor) -> list[tuple[Tensor, Tensor]]:
        heads, own = self.model.roi_heads, pictures.shape[1:3]
        pixels = loading.normalise(pictures, loading.IMAGENET)
        scale = min(800 / min(own), 1333 / max(own))
        pixels = F.interpolate(pixels, None, scale, "bilinear", recompute_scale_factor=True)
        height, width = pixels.shape[2:]
        pixels = F.pad(pixels, (0, -width % 32, 0, -height % 32))
        # All constants go to the device now. Later, each would wait for the backbone to finish.
        limits, sides = pixels.new_tensor([[width, height] * 2, own[::-1] * 2])
        cells = [[-(-side // (4 << n)) for side in pixels.shape[2:]] for n in range(5)]
        shapes = [pixels.new_empty(0, 0, *shape) for shape in cells]
        anchors = self.model.rpn.anchor_generator(ImageList(pixels, [(height, width)]), shapes)[0]
        grids = pixels.new_tensor(cells[:4]).flip(1).long()
        with half_precision(pixels.device):
            levels = list(self.model.backbone(pixels).values())
            logits, changes = self.model.rpn.head(levels)
        proposals, real = self._propose(anchors, logits, changes, limits)
        pooled = pool(levels[:4], grids, proposals)
        with half_precision(pixels.device):
            logits, changes = heads.box_predictor(heads.box_head(pooled))
        changes = changes[:, 4 * _PERSON : 4 * _PERSON + 4].view_as(proposals)
        scores = logits.float().softmax(1)[:, _PERSON].view_as(real) * real
        scores, order = scores.sort(descending=True)
        boxes = _decode(heads.box_coder, changes, proposals, limits).take_along_dim(
            order[..., None], 1
        )
        alive = (scores > self.score) & (boxes[..., 2:] - boxes[..., :2] >= 1e-2).all(2)
        kept = suppress(boxes, alive, heads.nms_thresh)
        kept = (kept & (kept.cumsum(1) <= _MOST_PEOPLE)).cpu()
        counts, boxes = kept.sum(1).tolist(), boxes / limits * sides
        return list(
            zip(boxes.cpu()[kept].split(counts), scores.cpu()[kept].split(counts), strict=True)
        )

    def _propose(
        self, anchors: Tensor, logits: list[Tensor], changes: list[Tensor], limits: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Give the best 1,000 proposals of each picture, and which of them are no padding."""
        rpn, parts = self.model.rpn, []
        by_level = anchors.split([own[0].numel() for own in logits])
        for own, change, anchor in zip(logits, changes, by_level, strict=True):
            scores = own.permute(0, 2, 3, 1).flatten(1).float()
            scores, best = F.pad(scores, (0, _PROPOSALS), value=-torch.inf).topk(_PROPOSALS)
            best = best.clamp_max(len(anchor) - 1)
            change = change.permute(0, 2, 3, 1).reshape(len(own), -1, 4)
            parts.append((scores, change.take_along_dim(best[..., None], 1), anchor[best]))
        scores, change, anchor = (torch.cat(part, 1) for part in zip(*parts, strict=True))
        boxes = _decode(rpn.box_coder, change, anchor, limits)
        alive = scores.isfinite() & (boxes[..., 2:] - boxes[..., :2] >= rpn.min_size).all(2)
        kept = suppress(boxes.view(-1, _PROPOSALS, 4), alive.view(-1, _PROPOSALS), rpn.nms_thresh)
        scores, best = scores.masked_fill(~kept.view_as(scores), -torch.inf).topk(_PROPOSALS)
        return boxes.take_along_dim(best[..., None], 1), scores.isfinite()


def _decode(coder: Any, changes: Tensor, boxes: Tensor, limits: Tensor) -> Tensor:
    """Move and scale boxes as torchvision's coder does, and clip them to the picture."""
    sides, (shift, _, growth, _) = boxes[..., 2:] - boxes[..., :2], coder.weights
    centres = boxes[..., :2] + sides * (0.5 + changes[..., :2].float() / shift)
    half = sides / 2 * (changes[..., 2:].float() / growth).clamp_max(coder.bbox_xform_clip).exp()
    return torch.minimum(torch.cat([centres - half, centres + half], 2).clamp_min(0), limits)
