#!/usr/bin/env bash
# From clips with action labels to engagement by the histogram of actions, scored by subject.
#
#   examples/histogram-of-actions.sh VIDEOS ACTIONS OUTPUT MAP [FLAGS OF THE ACTION MODEL]
#
# ACTIONS is a table of clip, label and subject. MAP turns its actions into levels of engagement,
# as in writing=engaged,phone=disengaged. With engagement labels of your own, give those instead.
set -euo pipefail
videos=$1 table=$2 out=$3 map=$4
shift 4
actions=("$out/features" --labels "$table" --group subject --arch posec3d "$@")
levels=(--labels "$table" --group subject --map "$map")
gaze=(--features "$out/features" --target camera)

engage extract "$videos" -o "$out/features" --with pose,face
echo "Actions:"
engage cv "${actions[@]}" --split subject-out -o "$out/actions-cv"

# Out of fold, since the action model is too often right on the clips that it was trained on.
engage histogram "$out/actions-cv/predictions.jsonl" "${gaze[@]}" -o "$out/histogram.jsonl"
echo "Engagement:"
engage cv "$out/histogram.jsonl" "${levels[@]}" --arch forest,tree,svm,mlp --split subject-out \
    --ablate -o "$out/engagement-cv"

engage train "${actions[@]}" -o "$out/actions.engage"
engage train "$out/histogram.jsonl" "${levels[@]}" --arch forest -o "$out/engagement.engage"
engage predict "$out/actions.engage" "$out/features" |
    engage histogram "${gaze[@]}" -o "$out/new.jsonl"
engage predict "$out/engagement.engage" "$out/new.jsonl" -o "$out/predictions.jsonl"
