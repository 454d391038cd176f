"""DualEngage's feature extraction on plain torchvision: the baseline of speed.py.

    python benchmarks/recipe.py CLIPS OUTPUT [FRAMES]

It has decord in loader workers, full batches and float16 autocast on a GPU. Its tracker is only
greedy overlap, which costs less than Deep SORT. FRAMES cuts each clip short, for timing on a CPU.
"""

import os
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torchvision import models, ops

from engage_cli.runtime.weights import weights_of

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = {"cuda": (50, 300), "cpu": (2, 8)}[DEVICE]


class Clips(torch.utils.data.Dataset):
    def __init__(self, folder, frames):
        self.paths, self.frames = sorted(Path(folder).glob("*.mp4")), frames

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, number):
        import decord

        reader = decord.VideoReader(str(self.paths[number]), width=224, height=126, num_threads=2)
        pictures = reader.get_batch(np.arange(self.frames) % len(reader)).asnumpy()
        return self.paths[number].stem, F.pad(torch.from_numpy(pictures), (0, 0, 0, 0, 49, 49))


def load(network, name):
    network.load_state_dict(torch.load(weights_of(name).fetch(), weights_only=True))
    return network.eval().to(DEVICE)


def link(found):
    """Give each frame's track ids."""
    before, ids, last = torch.empty(0, 4), [], 0
    for boxes in found:
        overlap, frame_ids = ops.box_iou(boxes, before).numpy(), []
        for row in overlap:
            known = len(row) and row.max() > 0.3
            last += not known
            frame_ids.append(ids[-1][row.argmax()] if known else last)
        before = boxes
        ids.append(frame_ids)
    return ids


@torch.inference_mode()
def main(folder, output, frames=300):
    torch.backends.cudnn.benchmark = True
    detector = models.detection.fasterrcnn_resnet50_fpn(
        weights=None, weights_backbone=None, box_score_thresh=0.8
    )
    detector = load(detector, "faster-rcnn")
    raft, scene = (
        load(models.optical_flow.raft_large(), "raft"),
        load(models.video.r3d_18(), "r3d-18"),
    )
    scene.fc = torch.nn.Identity()
    mean, std = torch.tensor([(0.432, 0.395, 0.376), (0.228, 0.221, 0.217)], device=DEVICE)
    workers = min(4, len(os.sched_getaffinity(0)) // 2)
    loader = torch.utils.data.DataLoader(
        Clips(folder, int(frames)), None, num_workers=workers, pin_memory=DEVICE == "cuda"
    )
    Path(output).mkdir()
    for name, pictures in loader:
        clip = pictures.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2) / 255
        small = F.interpolate(clip, 128, mode="bilinear").contiguous() * 2 - 1
        with torch.autocast("cuda", torch.float16, enabled=DEVICE == "cuda"):
            found = [one for part in clip.split(BATCH[0]) for one in detector(list(part))]
            pairs = zip(small[:-1].split(BATCH[1]), small[1:].split(BATCH[1]), strict=True)
            flow = torch.cat([raft(first, second)[-1] for first, second in pairs]).float()
            embedding = scene(((clip.permute(0, 2, 3, 1) - mean) / std).permute(3, 0, 1, 2)[None])
        boxes = [one["boxes"][one["labels"] == 1].float() for one in found[:-1]]
        tokens = ops.roi_align(flow, boxes, 1, spatial_scale=128 / 224)
        ids = np.concatenate(link([one.cpu() for one in boxes]))
        np.savez(Path(output, name), ids=ids, tokens=tokens.cpu(), scene=embedding.float().cpu())


if __name__ == "__main__":
    main(*sys.argv[1:])
