"""torchvision's Faster R-CNN R50-FPN, with every stage batched.

Its own forward picks proposals and boxes picture by picture, waiting for the device each time, and
pools in float32 from copies of the features. This gives the same people.
"""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import nms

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
        for _ in range(4):
            before, kept = kept, alive & ((kept[:, None].to(beats.dtype) @ beats)[:, 0] == 0)
        if torch.equal(before, kept):
            return kept


def pool(levels: list[Tensor], boxes: Tensor) -> Tensor:
    """Multi-scale RoIAlign of boxes (B, N, 4), as weighted sums of rows. Gives (B N, 7 x 7 x C)."""
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp_min(1e-6)
    level = (4 + (sides.prod(2).sqrt() / 224).log2() + 1e-6).floor().clamp(2, 5).long() - 2
    shapes = torch.tensor([own.shape[:1:-1] for own in levels], device=boxes.device)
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
        return 350e6

    def __call__(self, pictures: Tensor) -> list[tuple[Tensor, Tensor]]:
        heads, own = self.model.roi_heads, pictures.shape[1:3]
        pixels = loading.normalise(pictures, loading.IMAGENET)
        scale = min(800 / min(own), 1333 / max(own))
        pixels = F.interpolate(pixels, None, scale, "bilinear", recompute_scale_factor=True)
        height, width = pixels.shape[2:]
        limits = pixels.new_tensor([width, height] * 2)
        pixels = F.pad(pixels, (0, -width % 32, 0, -height % 32))
        with half_precision(pixels.device):
            levels = list(self.model.backbone(pixels).values())
            found = self.model.rpn.head(levels)
        proposals, real = self._propose(
            ImageList(pixels, [(height, width)]), levels, *found, limits
        )
        pooled = pool(levels[:4], proposals)
        with half_precision(pixels.device):
            logits, changes = heads.box_predictor(heads.box_head(pooled))
        changes = changes[:, 4 * _PERSON : 4 * _PERSON + 4].float()
        boxes = heads.box_coder.decode_single(changes, proposals.flatten(0, 1))
        boxes = torch.minimum(boxes.clamp_min(0), limits).view_as(proposals)
        scores = logits.float().softmax(1)[:, _PERSON].view_as(real) * real
        scores = scores * (boxes[..., 2:] - boxes[..., :2] >= 1e-2).all(2)
        people = []
        for one, sure in zip(
            (boxes / limits * limits.new_tensor(own[::-1] * 2)).cpu(), scores.cpu(), strict=True
        ):
            one, sure = one[sure > self.score], sure[sure > self.score]
            kept = nms(one, sure, heads.nms_thresh)[:_MOST_PEOPLE]
            people.append((one[kept], sure[kept]))
        return people

    def _propose(
        self,
        images: ImageList,
        levels: list[Tensor],
        logits: list[Tensor],
        changes: list[Tensor],
        limits: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Give the best 1,000 proposals of each picture, and which of them are no padding."""
        rpn, parts = self.model.rpn, []
        # In float32, which the generator takes from the features that it is given.
        shapes = [limits.new_empty(0, 0, *own.shape[2:]) for own in levels]
        anchors = rpn.anchor_generator(images, shapes)[0].split([own[0].numel() for own in logits])
        for own, change, anchor in zip(logits, changes, anchors, strict=True):
            scores, best = (
                own.permute(0, 2, 3, 1).flatten(1).float().topk(min(_PROPOSALS, len(anchor)))
            )
            change = (
                change.permute(0, 2, 3, 1)
                .reshape(len(own), -1, 4)
                .take_along_dim(best[..., None], 1)
            )
            boxes = rpn.box_coder.decode_single(
                change.flatten(0, 1).float(), anchor[best.flatten()]
            )
            boxes = torch.minimum(boxes.clamp_min(0), limits).view_as(change)
            kept = suppress(
                boxes, (boxes[..., 2:] - boxes[..., :2] >= rpn.min_size).all(2), rpn.nms_thresh
            )
            parts.append((boxes, scores.masked_fill(~kept, -torch.inf)))
        boxes, scores = (torch.cat(part, 1) for part in zip(*parts, strict=True))
        scores, best = scores.topk(_PROPOSALS)
        return boxes.take_along_dim(best[..., None], 1), scores.isfinite()
