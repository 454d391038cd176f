"""Person detectors: what they share, those of the hub, and the choice between them."""

from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import nms

from engage_cli.backbones.detections import Detections
from engage_cli.backbones.faster_rcnn import FasterRcnn
from engage_cli.backbones.hub import load_hub_model, statistics_of
from engage_cli.backbones.inference import for_inference, normalise
from engage_cli.runtime.device import half_precision
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import Weights

_SCREENS = ("tv", "tvmonitor")
"""The names of that class of COCO. Laptops are left out: their boxes take in their users."""
_SURE_SCREEN = 0.8
_DUPLICATE_IOU = 0.6
_BYTES_PER_PIXEL = 400.0


class Detector(Protocol):
    """Finds people in pictures."""

    def working_bytes(self, height: int, width: int) -> float:
        """Estimate the memory that one picture takes.

        Args:
            height: In pixels.
            width: In pixels.

        Returns:
            The bytes, by which batches are sized.
        """

    def __call__(self, pictures: Tensor) -> list[Detections]:
        """Find people.

        Args:
            pictures: uint8 (B, H, W, 3), on the detector's device.

        Returns:
            Those whose score is high enough.
        """


class HubDetector:
    """A `Detector` of any object detector of transformers that knows the class "person"."""

    def __init__(self, weights: Weights, score: float, device: torch.device) -> None:
        model, self.processor = load_hub_model(weights, "AutoModelForObjectDetection")
        labels = {name.casefold(): label for label, name in model.config.id2label.items()}
        if "person" not in labels:
            raise EngageError(f"{weights.name} has no class 'person'. Choose another detector.")
        self.person_label = int(labels["person"])
        self.screen_labels = torch.tensor(
            [int(labels[name]) for name in _SCREENS if name in labels]
        )
        self.least_score = score
        self.model = for_inference(model, device)

    def working_bytes(self, height: int, width: int) -> float:
        return _BYTES_PER_PIXEL * height * width

    def __call__(self, pictures: Tensor) -> list[Detections]:
        height, width = pictures.shape[1:3]
        pixels = normalise(pictures, statistics_of(self.processor))
        size = self.processor.size
        if size.get("height"):  # A network with one input size, such as RT-DETR.
            pixels = F.interpolate(pixels, (size["height"], size["width"]), mode="bilinear")
        with half_precision(pixels.device):
            outputs = self.model(pixel_values=pixels)
        # One copy for the batch: picking boxes on the device would wait for it at every frame.
        outputs.logits = outputs.logits.float().cpu()
        outputs.pred_boxes = outputs.pred_boxes.float().cpu()
        objects_by_picture = self.processor.post_process_object_detection(
            outputs, threshold=self.least_score, target_sizes=[(height, width)] * len(pictures)
        )

        people = []
        for objects in objects_by_picture:
            is_person = objects["labels"] == self.person_label
            boxes = objects["boxes"][is_person]
            scores = objects["scores"][is_person]
            # DETR has no suppression of its own, and doubles some boxes in crowded rooms.
            kept = nms(boxes, scores, _DUPLICATE_IOU)
            is_screen = torch.isin(objects["labels"], self.screen_labels)
            screens = objects["boxes"][is_screen & (objects["scores"] > _SURE_SCREEN)]
            people.append(Detections(boxes[kept], scores[kept], screens))
        return people


def load_detector(weights: Weights, score: float, device: torch.device) -> Detector:
    """Load a detector.

    Args:
        weights: Faster R-CNN's, or those of a model of the hub.
        score: It gives the boxes that score higher.
        device: Where it will run.

    Returns:
        The detector.

    Raises:
        EngageError: The weights cannot be had, or are of no detector of people.
    """
    if weights.name == "faster-rcnn":
        return FasterRcnn(weights, score, device)
    if weights.file or weights.video:
        raise EngageError(f"{weights.name} is no detector. `engage models` lists the models.")
    return HubDetector(weights, score, device)
