#!/usr/bin/env bash
#SBATCH --job-name=engage-extract
#SBATCH --gpus=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --requeue
#
# One shard of `extract` for each task of a Slurm array, and then a job that merges them:
#
#   export SHARDS=64
#   job=$(sbatch --parsable --array=0-$((SHARDS - 1)) slurm-extract.sh VIDEOS OUTPUT [flags])
#   sbatch --dependency=afterok:$job --gpus=0 --wrap 'engage merge OUTPUT/parts/* -o OUTPUT/features'
#
# A task that is run again goes on where it stopped, so after a failure submit only that one, as
# with --array=17. That is why the number of shards is $SHARDS, and not the size of the array.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: sbatch --array=0-N $0 VIDEOS OUTPUT [flags for extract]" >&2; exit 2; }
videos=$1 out=$2
shift 2
task=${SLURM_ARRAY_TASK_ID:?is not set. Submit this with sbatch --array}
shards=${SHARDS:?is not set. Export the number of shards}

# Locks do not reach other machines, so each task has its own folder. A damaged video is named in
# the task's log, and does not hold up the merge.
engage extract "$videos" -o "$out/parts/$task" --shard "$task/$shards" --skip-bad "$@"
