#!/usr/bin/env bash
# Tune a chat model, with one task for each GPU:
#   sbatch --gpus-per-node=4 --ntasks-per-node=4 --mem=160G slurm/hrtune.sbatch data.path=questions.jsonl
#SBATCH --job-name=hrtune
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
source slurm/job.sh || exit

launch_rpgcm train experiment=hrtune_a2 "run_dir=outputs/\${name}-$job" "$@"
