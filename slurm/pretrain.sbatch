#!/usr/bin/env bash
# Pretrain, with one task for each GPU:
#   sbatch --nodes=2 --gpus-per-node=8 --ntasks-per-node=8 slurm/pretrain.sbatch experiment=rpgcm_large
#SBATCH --job-name=pretrain
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
source slurm/job.sh || exit

# Of two overrides of one key, Hydra takes the later. It also fills in ${name}.
launch_rpgcm train trainer=ddp "run_dir=outputs/\${name}-$job" "$@"
