"""Does the audit find the clips that were cut from one recording?

    python benchmarks/leaks.py OUTPUT [--consecutive] [--scores]

Cuts every video of people/ and behaviours/ into overlapping clips, or with --consecutive into ones
that share no frame. The clips get random names, and half are shrunk and compressed hard. With
--scores, each recording gets an arbitrary label and `cv` runs with random and with default folds.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
from footage import read_video, shared_data, write_video
from PIL import Image

from engage_cli.formats.labels import LabelSource
from engage_cli.learning.study import Design
from engage_cli.report.score_text import with_interval
from engage_cli.steps.scene import embed_scene
from engage_cli.workflows.audit import audit
from engage_cli.workflows.crossval import cross_validate


def cut(videos, folder, consecutive=False, seed=0):
    """Give the video behind each new clip, by the clip's id."""
    random, origins = np.random.default_rng(seed), {}
    for video in videos:
        frames, rate = read_video(video)
        hop = max(2, min(len(frames) // 4, round(8 * rate)))
        length = hop if consecutive else hop + max(1, hop // 3)
        for start in range(0, len(frames) - length + 1, hop):
            name, piece = f"{random.integers(2**48):012x}", frames[start : start + length]
            options = {"crf": "20"}
            if random.random() < 0.5:
                size = [2 * round(side * 0.3) for side in piece[0].shape[1::-1]]
                piece = [np.array(Image.fromarray(frame).resize(size)) for frame in piece]
                options = {"crf": "32"}
            write_video(folder / f"{name}.mp4", piece, rate, options=options)
            origins[name] = video
    return origins


def pair_shares(origins, groups):
    """Give the shares of same-recording and of unrelated pairs that are in one group."""

    def scene(video):  # The behaviours are named after the person, who stays in one room.
        return video.stem.split("_")[0]

    same, unrelated = [], []
    for a, b in combinations(origins, 2):
        if origins[a] == origins[b]:
            same.append(groups[a] == groups[b])
        elif scene(origins[a]) != scene(origins[b]):
            unrelated.append(groups[a] == groups[b])
    return np.mean(same), np.mean(unrelated)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--consecutive", action="store_true")
    parser.add_argument("--scores", action="store_true")
    arguments, data = parser.parse_args(), shared_data()
    videos = sorted([*data.glob("people/*.mp4"), *data.glob("behaviours/*/*.mp4")])
    clips, labels, scene = (arguments.output / n for n in ("clips", "labels.csv", "scene.zarr"))
    origins = cut(videos, clips, arguments.consecutive)
    groups = audit([clips]).groups
    same, unrelated = pair_shares(origins, groups)
    print(
        f"{len(origins)} clips of {len(videos)} recordings, in {len(set(groups.values()))} groups"
    )
    print(f"In one group: {same:.1%} of same-recording pairs, {unrelated:.2%} of unrelated ones")
    if arguments.scores:
        label = dict(
            zip(videos, np.random.default_rng(0).permutation(len(videos)) % 3, strict=True)
        )
        labels.write_text("clip,label\n" + "".join(f"{c},{label[v]}\n" for c, v in origins.items()))
        embed_scene([clips], scene)
        for split in ("random", "grouped"):
            design = Design(LabelSource([labels]), split=split)
            metrics = cross_validate([scene], arguments.output / split, design)
            score = with_interval(metrics["balanced_accuracy"])
            print(f"{split}: balanced accuracy {score}, where chance is 0.333")


if __name__ == "__main__":
    main()
