#!/usr/bin/env bash
# From labelled videos to a score that keeps groups apart, and a model.
#
#   cross-validate.sh VIDEOS LABELS GROUP OUTPUT [flags for cv and train]
set -euo pipefail
[ $# -ge 4 ] || { echo "usage: $0 VIDEOS LABELS GROUP OUTPUT [flags for cv and train]" >&2; exit 2; }
videos=$1 labels=$2 group=$3 out=$4
shift 4

engage extract "$videos" -o "$out/features" --skip-bad
engage audit "$out/features" --labels "$labels" --group "$group" -o "$out/groups.csv"
engage cv "$out/features" --labels "$labels" --group "$group" -o "$out/cv" "$@"
engage train "$out/features" --labels "$labels" --group "$group" -o "$out/model.engage" "$@"
engage show "$out/model.engage"
