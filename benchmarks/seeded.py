"""Networks with seeded weights, for where trained ones cannot be had. They recognise nothing."""

import shutil
from itertools import pairwise

import torch

from engage_cli.runtime.weights import weights_of

PEOPLE = 9

_YUNET_TRUNK = [16, 16, 16, *[64] * 15]
"""The channels after its first convolution, and after each pair that follows."""
_YUNET_HEADS = [1] * 3 + [4] * 3 + [1] * 3 + [10] * 3
_NO_FACE_LOGIT = -10.0


def seeded_network(name):
    """Build a plain torchvision network with weights that are the same every time."""
    from torchvision import models

    torch.manual_seed(0)
    if name == "faster_rcnn":
        network = models.detection.fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None)
        network.roi_heads.box_predictor.cls_score.bias.data[1] = 6.5  # So that it finds people.
    elif name == "keypoint_rcnn":
        network = models.detection.keypointrcnn_resnet50_fpn(weights=None, weights_backbone=None)
    else:
        family = models.optical_flow if "raft" in name else models.video
        network = getattr(family, {"raft": "raft_large"}.get(name, name))()
    for key, module in network.named_modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.running_mean.normal_(0, 0.05)
            module.running_var.uniform_(0.8, 1.2)
            module.bias.data.normal_(0, 0.05)
            module.weight.data.fill_(0.2 if key.endswith("bn3") else 1)
    return network.eval()


def save_seeded_weights(folder):
    for name in ("faster_rcnn", "keypoint_rcnn", "raft", "r3d_18", "r2plus1d_18"):
        torch.save(seeded_network(name).state_dict(), folder / f"{name}.pth")
    yunet = weights_of("yunet")
    trained = yunet.find()
    if trained is None:
        save_seeded_yunet(folder / yunet.file)
    elif trained.parent != folder:
        shutil.copyfile(trained, folder / yunet.file)
    return folder


def save_seeded_yunet(path):
    """Save YuNet's convolutions, which are all that is read of its graph. They find no face."""
    from onnx import helper, numpy_helper, save

    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, _YUNET_TRUNK[0], 3, stride=2)]
    pairs = [*pairwise(_YUNET_TRUNK), *((_YUNET_TRUNK[-1], outputs) for outputs in _YUNET_HEADS)]
    for inputs, outputs in pairs:
        layers.append(torch.nn.Conv2d(inputs, outputs, 1))
        layers.append(torch.nn.Conv2d(outputs, outputs, 3, groups=outputs))
        if outputs == 1:
            layers[-1].bias.data.fill_(_NO_FACE_LOGIT)
    nodes, arrays = [], []
    for number, layer in enumerate(layers):
        named = {f"{name}{number}": array.numpy() for name, array in layer.state_dict().items()}
        arrays += [numpy_helper.from_array(array, name) for name, array in named.items()]
        options = {"group": layer.groups, "strides": layer.stride}
        nodes.append(helper.make_node("Conv", [f"x{number}", *named], [f"y{number}"], **options))
    save(helper.make_model(helper.make_graph(nodes, "yunet", [], [], arrays)), path)
    return path


def save_for_timing(folder, picture):
    """Save every network of both presets. The detectors find nine boxes in pictures like this."""
    import transformers as hub

    folder.mkdir(parents=True, exist_ok=True)
    save_seeded_weights(folder)
    pixels = torch.from_numpy(picture).permute(2, 0, 1)[None] / 255
    torch.save(_with_nine_people(seeded_network("faster_rcnn"), pixels), folder / "faster_rcnn.pth")
    statistics = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    dino = hub.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    for name, parts in {
        "detr-resnet-50": (_detr(hub, (pixels - 0.5) * 4), hub.DetrImageProcessor(**statistics)),
        "dinov2-small": (hub.Dinov2Model(dino), hub.BitImageProcessor(**statistics)),
    }.items():
        for part in parts:
            part.save_pretrained(folder / name)
    return folder


@torch.no_grad()
def _with_nine_people(network, pixels):
    small = torch.nn.functional.interpolate(pixels, (126, 224), mode="area")
    network.roi_heads.score_thresh = 0.0
    (found,) = network(torch.nn.functional.pad(small, (0, 0, 49, 49)))
    last = found["scores"][found["labels"] == 1][PEOPLE - 1 : PEOPLE + 1].mean()
    network.roi_heads.box_predictor.cls_score.bias[1] += torch.tensor(0.8).logit() - last.logit()
    return network.state_dict()


@torch.no_grad()
def _detr(hub, pixels):
    """Fit the last layers, so that nine of the queries give a person each."""
    torch.manual_seed(0)
    names = {n: "person" if n == 1 else str(n) for n in range(91)}
    network = hub.DetrForObjectDetection(hub.DetrConfig(id2label=names)).eval()
    network.model.query_position_embeddings.weight.normal_(0, 30)
    pixels = torch.nn.functional.interpolate(pixels, (360, 640), mode="area")
    pixels = pixels + 0.05 * torch.randn(4, *pixels.shape[1:])
    hidden = network.model(pixel_values=pixels).last_hidden_state
    boxes, logits = torch.full((100, 4), 0.2), torch.zeros(100, 92)
    boxes[:PEOPLE, :2] = torch.cartesian_prod(*[torch.tensor([0.2, 0.5, 0.8])] * 2)
    logits[:PEOPLE, 1] = logits[PEOPLE:, -1] = 12
    *first, last = network.bbox_predictor.layers
    features = first[1](first[0](hidden).relu()).relu()
    for layer, x, y in (
        (network.class_labels_classifier, hidden, logits),
        (last, features, boxes.logit()),
    ):
        x, y = x.flatten(0, 1).double(), y.repeat(len(x), 1).double()
        centred = x - x.mean(0)
        ridge = 1e-3 * centred.square().sum(0).mean() * torch.eye(x.shape[1])
        weight = torch.linalg.solve(centred.T @ centred + ridge, centred.T @ y)
        layer.weight.copy_(weight.T)
        layer.bias.copy_(y.mean(0) - x.mean(0) @ weight)
    return network
