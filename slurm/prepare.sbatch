#!/usr/bin/env bash
# Prepare the corpus and the tokenizer, alone or as an array with a shard for each index:
#   sbatch --array=0-15 --cpus-per-task=16 slurm/prepare.sbatch experiment=rpgcm_large
#SBATCH --job-name=prepare
#SBATCH --ntasks=1
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
source slurm/job.sh || exit

# SLURM tells only of the indices in this submission, which may be a few failed ones of a larger array.
count=${SLURM_ARRAY_TASK_COUNT:-1}
if ((${SLURM_ARRAY_TASK_MAX:-0} != count - 1)) && [[ " $*" != *" shards="* ]]; then
    echo "error: this array is not 0-$((count - 1)): add shards=N, the size of the whole array" >&2
    exit 1
fi

launch_rpgcm prepare job=tokenizer "shard=${SLURM_ARRAY_TASK_ID:-0}" "shards=$count" "$@"
