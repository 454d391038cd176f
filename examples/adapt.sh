#!/usr/bin/env bash
# Adapts from a labelled source to an unlabelled target in each way.
#
#   examples/adapt.sh SOURCE LABELS TARGET OUTPUT [FLAGS]
#
# Both are features, or with --arch resnet18 both are images or clips. --target-labels adds scores.
set -euo pipefail
source=$1 labels=$2 target=$3 out=$4
shift 4
for method in standardise coral jan wasserstein; do
    echo "$method:"
    engage adapt "$source" --labels "$labels" --target "$target" --method "$method" "$@" \
        -o "$out/$method.engage"
done
