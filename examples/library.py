"""The whole job from Python: python library.py VIDEOS LABELS GROUP OUTPUT NEW_VIDEO"""

import sys
from pathlib import Path

import zarr

from engage_cli.formats.labels import LabelSource
from engage_cli.learning.study import Design
from engage_cli.steps.extract import extract
from engage_cli.workflows.crossval import cross_validate
from engage_cli.workflows.predict import predict
from engage_cli.workflows.train import train


def main(videos, labels, group, output, new_video):
    features, model = Path(output, "features"), Path(output, "model.engage")
    extract([videos], features)

    design = Design(LabelSource([Path(labels)]), group=group)
    metrics = cross_validate([features], Path(output, "cv"), design)
    print("balanced accuracy", metrics["balanced_accuracy"]["pooled"])

    train([features], model, design)
    for line in predict(model, [new_video]):
        print(line["clip"], line["label"], line["probabilities"])

    # The stores are plain zarr.
    for name, node in zarr.open(features / "tubes.zarr", mode="r").members(max_depth=None):
        if isinstance(node, zarr.Array):
            print(name, dict(zip(node.attrs["axes"], node.shape, strict=True)))
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
