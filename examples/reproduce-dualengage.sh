#!/usr/bin/env bash
# From the OUC-CGE dataset to Tables 4 and 5 of DualEngage, beside the published figures: once with
# the paper's random folds, and once with folds that keep shared footage apart.
#
#   reproduce-dualengage.sh OUC-CGE OUTPUT [flags for cv]
#
# OUC-CGE holds videos/{low,mid,high}/ in any letter case. The full set needs a GPU.
#   I3D           i3d:FILE for a Kinetics checkpoint. Default: ResNet-50 inflated from ImageNet.
#   PRESET        paper, unless set
#   EXTRACT, SCENE  further flags for extract, and for the two other backbones
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 OUC-CGE OUTPUT [flags for cv]" >&2; exit 2; }
videos=$1/videos out=$2 preset=${PRESET:-paper}
shift 2

# The paper too leaves out the clips that fail its quality control.
engage extract "$videos" -o "$out/features" --preset "$preset" --skip-bad ${EXTRACT:-}
engage embed-scene "$videos" -o "$out/r2plus1d.zarr" --preset "$preset" --skip-bad \
    --model r2plus1d-18 ${SCENE:-}
engage embed-scene "$videos" -o "$out/i3d.zarr" --preset "$preset" --skip-bad \
    --model "${I3D:-i3d-inflated}" ${SCENE:-}

# Folders are the labels. The dataset's folder "anonymity" is no class.
drop=
[ ! -d "$videos/anonymity" ] || drop="--map anonymity="
for split in random grouped; do
    engage cv "$out/features" "$out/r2plus1d.zarr" "$out/i3d.zarr" $drop --split $split --ablate \
        -o "$out/$split" "$@" >&2
done

python3 - "$out" <<'PYTHON'
import json, sys

KEYS = ("accuracy", "macro_precision", "macro_recall", "macro_f1")
FOLDS = [
    (0.9704, 0.9591, 0.9762, 0.9670),
    (0.9488, 0.9240, 0.9420, 0.9318),
    (0.9800, 0.9838, 0.9682, 0.9752),
    (0.9696, 0.9640, 0.9565, 0.9600),
    (0.9416, 0.9266, 0.9378, 0.9311),
]
MEAN, STD = (0.9621, 0.9515, 0.9561, 0.9530), (0.0161, 0.0257, 0.0165, 0.0204)
ABLATION = {
    "motion only": (0.5321, 0.5257, 0.4920, 0.5083),
    "scene only": (0.6214, 0.6075, 0.5894, 0.5983),
    "no temporal encoder": (0.5167, 0.5257, 0.5167, 0.5043),
    "LSTM": (0.6017, 0.7157, 0.6017, 0.5747),
    "1D CNN": (0.4950, 0.5066, 0.4950, 0.4949),
    "R(2+1)D": (0.9012, 0.9145, 0.8824, 0.8982),
    "I3D": (0.8945, 0.9021, 0.8910, 0.8965),
    "mean pooling": (0.8823, 0.8866, 0.8634, 0.8706),
}
runs = [json.load(open(f"{sys.argv[1]}/{split}/metrics.json")) for split in ("random", "grouped")]


def row(name, published, pick):
    sets = [published, *([pick(run, key) for key in KEYS] for run in runs)]
    print(*(" ".join(f"{value:.4f}" for value in own).ljust(27) for own in sets), name, sep=" | ")


titles = ["published"] + [f"{r['split']['kind']}, {r['split']['leak']:.0%} leak" for r in runs]
for table in (4, 5):
    print(f"\nTable {table}: accuracy, and macro precision, recall and F1")
    print(*(title.ljust(27) for title in titles), "", sep=" | ")
    if table == 4:
        for n in range(runs[0]["split"]["folds"]):
            row(f"fold {n + 1}", FOLDS[n] if n < 5 else (), lambda run, key: run[key]["folds"][n])
        row("mean", MEAN, lambda run, key: run[key]["mean"])
        row("deviation", STD, lambda run, key: run[key]["std"])
    else:
        for name in runs[0]["ablation"]:
            published = next((own for start, own in ABLATION.items() if name.startswith(start)), ())
            row(name, published, lambda run, key: run["ablation"][name][key]["mean"])
        row("full model", MEAN, lambda run, key: run[key]["mean"])
PYTHON
