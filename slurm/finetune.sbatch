#!/usr/bin/env bash
# Fine-tune, with one task for each GPU:
#   sbatch --gpus-per-node=1 slurm/finetune.sbatch task=fspc model.name=outputs/<run>/model
#SBATCH --job-name=finetune
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
source slurm/job.sh || exit

launch_rpgcm train experiment=finetune trainer=ddp "run_dir=outputs/finetune-$job" "$@"
