#!/usr/bin/env bash
# Fine-tunes image transformers, and scores them by subject beside the paper's random folds.
#
#   examples/learning-in-focus.sh IMAGES LABELS OUTPUT [FLAGS]
#
# LABELS is a table of image, label and subject. Without a GPU, try --freeze or --size 64.
set -euo pipefail
images=$1 labels=$2 out=$3
shift 3
for split in grouped random; do
    engage cv "$images" --labels "$labels" --group subject --arch vit,deit,swin "$@" \
        --split "$split" -o "$out/$split"
done
