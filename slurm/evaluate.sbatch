#!/usr/bin/env bash
# Score a model:
#   sbatch --gpus-per-node=1 slurm/evaluate.sbatch task=fspc model.name=outputs/<run>/model
#SBATCH --job-name=evaluate
#SBATCH --ntasks=1
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
source slurm/job.sh || exit

launch_rpgcm evaluate "run_dir=outputs/evaluate-$job" "$@"
