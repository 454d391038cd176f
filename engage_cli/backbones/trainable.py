"""Pretrained image and video networks as the body of a classifier, built from a description."""

import json
import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from engage_cli.backbones import loading
from engage_cli.backbones.scene import load_video_network, video_network
from engage_cli.formats.common import Json
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import Weights, weights_of

# VGGFace2's networks take blue, green and red from 0 to 255, less these means.
_VGGFACE2 = ([m / 255 for m in (91.4953, 103.8827, 131.0912)], [1 / 255] * 3)
_NUMPY = {"_reconstruct", "ndarray", "dtype", "OrderedDict", "encode"}


def describe(weights: Weights) -> Json:
    """Give all that `Backbone` needs besides the weights, and their hash."""
    path, family = weights.fetch(), weights.name.partition(":")[0]
    if weights.video or family == "vggface2":
        own: Json = {"family": family}
    elif weights.file:
        raise EngageError(f"{weights.name} is no image model. `engage models` lists the models.")
    elif "architecture" in (config := json.loads((path / "config.json").read_bytes())):
        statistics = [config["pretrained_cfg"][key] for key in ("mean", "std")]
        own = {"family": "timm", "name": config["architecture"], "statistics": statistics}
    else:
        file = path / "preprocessor_config.json"
        given = json.loads(file.read_bytes()) if file.exists() else {}
        statistics = [
            given.get(k, v)
            for k, v in zip(("image_mean", "image_std"), loading.IMAGENET, strict=True)
        ]
        config = {
            k: v for k, v in config.items() if not k.startswith(("id2", "label2", "_", "auto_"))
        }
        own = {"family": "transformers", "config": config, "statistics": statistics}
    return {**own, "video": weights.video, "weights": weights.digest()}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (
            module.partition(".")[0] not in ("numpy", "collections", "_codecs")
            or name not in _NUMPY
        ):
            raise pickle.UnpicklingError(f"{module}.{name} is no array")
        return super().find_class(module, name)


def _vggface2() -> Any:
    """ResNet-50 as Caffe has it, with the stride in each block's first convolution."""
    from torchvision.models import resnet50

    model = resnet50()
    model.fc, model.maxpool = nn.Identity(), nn.MaxPool2d(3, 2, ceil_mode=True)
    for block in (model.layer2[0], model.layer3[0], model.layer4[0]):
        block.conv1.stride, block.conv2.stride = (2, 2), (1, 1)
    return model


def _load_vggface2(model: nn.Module, weights: Weights) -> None:
    def convert(state: loading.State) -> loading.State:
        return {k: torch.as_tensor(v) for k, v in state.items() if not k.startswith("fc.")}

    def read(path: Path) -> Any:
        with path.open("rb") as file:
            return _ArraysOnly(file, encoding="latin1").load()

    loading.load_checkpoint(model, weights, convert, {".pkl": read})


def _keep_windows(swin: Any, size: int) -> None:
    """Pad a stage that is smaller than a window. transformers would shrink the window and fail."""
    for number, stage in enumerate(swin.encoder.layers):
        if -(-size // (swin.config.patch_size << number)) < swin.config.window_size:
            for block in stage.blocks:
                block.shift_size, block.set_shift_and_window_size = 0, lambda _: None


class Backbone(nn.Module):
    """Takes (B, H, W, 3) from 0 to 1, or as a video network (B, T, H, W, 3). Gives (B, `width`)."""

    def __init__(self, described: Json, size: int) -> None:
        super().__init__()
        self.described, self.size, self.video = described, size, described["video"]
        self.family, self.statistics = described["family"], described.get("statistics")
        self.model: Any
        if self.video:
            self.model, self.width, self.statistics = video_network(self.family)
        elif self.family == "vggface2":
            self.model, self.width, self.statistics = _vggface2(), 2048, _VGGFACE2
        elif self.family == "timm":
            self.model = self._timm()
            self.width = self.model.head_hidden_size
        else:
            import transformers

            config = transformers.AutoConfig.for_model(
                **loading.with_backbone_config(described["config"])
            )
            self.model = self._without_pooler(
                transformers.AutoModel.from_config(config, dtype=torch.float32)
            )
            self.width = getattr(self.model.config, "hidden_size", None) or config.hidden_sizes[-1]
            if config.model_type == "swin":
                _keep_windows(self.model, size)

    def _timm(self, **more: Any) -> Any:
        import timm

        name = self.described["name"]
        if ":" in name:  # timm would take it for an address.
            raise ValueError(name)
        if timm.get_pretrained_cfg_value(name, "fixed_input_size"):
            more["img_size"] = self.size
        return timm.create_model(name, num_classes=0, **more)

    @staticmethod
    def _without_pooler(model: Any) -> Any:
        """A classifier's checkpoint has no weights for it."""
        model = getattr(model, "vision_model", model)
        if any(name.startswith("pooler.dense") for name, _ in model.named_parameters()):
            model.pooler = None
        return model

    def load_pretrained(self, name: str) -> None:
        weights = weights_of(name)
        if weights.digest() != self.described["weights"]:
            raise EngageError(
                f"The weights of {name} here ({weights.fetch()}) are not those that the model was "
                "trained with. Put those in $ENGAGE_MODELS, or train again."
            )
        if self.video:
            load_video_network(self.model, weights)
        elif self.family == "vggface2":
            _load_vggface2(self.model, weights)
        elif self.family == "timm":
            file = {"file": str(weights.fetch() / "model.safetensors"), "custom_load": False}
            self.model.load_state_dict(
                self._timm(pretrained=True, pretrained_cfg_overlay=file).state_dict()
            )
        else:
            model = self._without_pooler(loading.load_hub_model(weights, "AutoModel")[0])
            self.model.load_state_dict(model.state_dict())

    def working_bytes(self, frames: int) -> float:
        """For training on one picture, or on one clip if it is a video network."""
        return 3000.0 * self.size**2 * (frames / 2 if self.video else 1)

    def forward(self, pixels: Tensor) -> Tensor:
        mean, std = pixels.new_tensor(self.statistics)
        pixels = pixels.flip(-1) if self.family == "vggface2" else pixels
        pixels = ((pixels - mean) / std).movedim(-1, 1)
        if self.family != "transformers":
            found: Tensor = self.model(pixels)
            return found
        resized = self.model.config.model_type in ("vit", "deit", "beit")
        outputs = self.model(
            pixel_values=pixels, **({"interpolate_pos_encoding": True} if resized else {})
        )
        pooled = getattr(outputs, "pooler_output", None)
        whole: Tensor = outputs.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
        return whole
