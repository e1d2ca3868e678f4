#!/usr/bin/env bash
# Run one trial of a W&B sweep for each index of an array:
#   sbatch --array=1-20%4 --gpus-per-node=1 slurm/sweep.sbatch <team>/<project>/<sweep id>
#SBATCH --job-name=sweep
#SBATCH --ntasks=1
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
source slurm/job.sh || exit

if [[ ${WANDB_MODE:-} == offline ]]; then
    echo "error: WANDB_MODE=offline, and a sweep agent gets its trial from the W&B server" >&2
    exit 1
fi

# The agent exits with 0 however its trial ended, so one that was told to leave always comes back.
unfinished() { true; }

launch wandb agent --count 1 --forward-signals "$@"
