#!/usr/bin/env bash
# The default model against the probe and the paper's model, with people kept apart.
#
#   benchmarks/accuracy.sh behaviours|gallery OUTPUT
set -euo pipefail
out=$2
if [ "$1" = gallery ]; then
    [ -f "$out/labels.csv" ] || python "$(dirname "$0")/gallery.py" "$out"
    videos=$out/clips
    set -- --labels "$out/labels.csv" --group pair --folds 3
else
    videos=$ENGAGE_TEST_DATA/behaviours
    set -- --labels "$videos/labels.csv" --split subject-out
fi

engage extract "$videos" -o "$out/features" -q
echo "The default:"
engage cv "$out/features" "$@" -o "$out/default" -q

engage flow "$videos" -o "$out/flow.zarr" -q
engage tubes "$out/features/tracks.jsonl" --flow "$out/flow.zarr" --tokens mean -o "$out/mean.zarr" -q
echo "The paper's tokens and recipe, on the same detections, flow and scene:"
engage cv "$out/mean.zarr" "$out/features/scene.zarr" "$@" --preset paper -o "$out/paper" -q
echo "The paper's tokens in the default's small network, without the linear model:"
engage cv "$out/mean.zarr" "$out/features/scene.zarr" "$@" --no-linear -o "$out/small" -q
