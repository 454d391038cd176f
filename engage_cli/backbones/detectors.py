"""Person detectors. Each takes uint8 (B, H, W, 3) and gives boxes in those pixels, with scores."""

from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import nms

from engage_cli.backbones import loading
from engage_cli.backbones.faster_rcnn import FasterRcnn
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import Weights

People = list[tuple[Tensor, Tensor]]
_DUPLICATE_IOU = 0.6


class Detector(Protocol):
    def working_bytes(self, height: int, width: int) -> float: ...

    def __call__(self, pictures: Tensor) -> People: ...


class HubDetector:
    """Any object detector of the transformers library that knows the class "person"."""

    def __init__(self, weights: Weights, score: float, device: torch.device) -> None:
        model, self.processor = loading.load_hub_model(weights, "AutoModelForObjectDetection")
        names = {name.casefold(): number for number, name in model.config.id2label.items()}
        if "person" not in names:
            raise EngageError(f"{weights.name} has no class 'person'. Choose another detector.")
        self.person = int(names["person"])
        self.score = score
        self.model = loading.for_inference(model, device)

    def working_bytes(self, height: int, width: int) -> float:
        return 400.0 * height * width

    def __call__(self, pictures: Tensor) -> People:
        height, width = pictures.shape[1:3]
        pixels = loading.normalise(pictures, loading.statistics_of(self.processor))
        size = self.processor.size
        if size.get("height"):  # A network with one input size, such as RT-DETR.
            pixels = F.interpolate(pixels, (size["height"], size["width"]), mode="bilinear")
        with half_precision(pixels.device):
            outputs = self.model(pixel_values=pixels)
        # One copy for the batch: picking boxes on the device would wait for it at every frame.
        outputs.logits = outputs.logits.float().cpu()
        outputs.pred_boxes = outputs.pred_boxes.float().cpu()
        people = []
        for found in self.processor.post_process_object_detection(
            outputs, threshold=self.score, target_sizes=[(height, width)] * len(pictures)
        ):
            is_person = found["labels"] == self.person
            boxes, scores = found["boxes"][is_person], found["scores"][is_person]
            # DETR has no suppression of its own, and doubles some boxes in crowded rooms.
            kept = nms(boxes, scores, _DUPLICATE_IOU)
            people.append((boxes[kept], scores[kept]))
        return people


def load_detector(weights: Weights, score: float, device: torch.device) -> Detector:
    if (weights.file or weights.video) and weights.name != "faster-rcnn":
        raise EngageError(f"{weights.name} is no detector. `engage models` lists the models.")
    return (FasterRcnn if weights.file else HubDetector)(weights, score, device)
