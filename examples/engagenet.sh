#!/usr/bin/env bash
# EngageNet's five networks on the toolkit's own face features, scored by subject.
#
#   examples/engagenet.sh VIDEOS LABELS OUTPUT [FLAGS OF THE MODELS]
#
# LABELS is a table of clip, label and subject.
set -euo pipefail
videos=$1 labels=$2 out=$3
shift 3
given=("$out/features" --labels "$labels" --group subject "$@")

engage extract "$videos" -o "$out/features" --with face,crops --crops-of face --crops-size 112
engage cv "${given[@]}" --arch lstm,cnn-lstm,tcn,transformer,fusion --size 112 --folds 3 -o "$out/cv"
engage train "${given[@]}" --arch transformer -o "$out/model.engage"
engage predict "$out/model.engage" "$out/features" -o "$out/predictions.jsonl"
