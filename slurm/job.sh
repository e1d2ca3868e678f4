# shellcheck shell=bash
# What the sbatch scripts share. They source it from the job's folder, since SLURM runs a copy of them.
set -euo pipefail

# One task of an array has the array's own SLURM_JOB_ID, under which scontrol would requeue every task.
job=${SLURM_JOB_ID:?submit this script with sbatch}
[[ -v SLURM_ARRAY_TASK_ID ]] && job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

warned=false ending=false
trap on_warning USR1
trap ending=true TERM # the tasks get it too, and would be killed in mid-save if this shell left

# Runs a command as the job's tasks and exits as they did, having requeued the job if they were told to leave.
launch() {
    local step status=0
    # srun 22.05 does not inherit --cpus-per-task.
    srun --kill-on-bad-exit=1 --export=ALL ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} "$@" &
    step=$!
    while kill -0 "$step" 2>/dev/null; do
        if $warned; then kill -USR1 "$step" || true; fi
        wait "$step" || true # a signal interrupts this
    done
    wait "$step" || status=$?

    # The status alone does not decide, since a crash ends the other ranks with a signal too.
    if ! $ending && unfinished "$status" && { $warned || in_grace_time; }; then
        echo "Requeueing job $job"
        scontrol requeue "$job"
    fi
    exit "$status"
}

# Launches a checkout's script, or else the command that a wheel installs in its place.
launch_rpgcm() {
    if [[ -d rpgcm_cli ]]; then
        launch python "$1.py" "${@:2}"
    else
        launch "rpgcm-$1" "${@:2}"
    fi
}

unfinished() { (($1 > 128)); }

# A pre-empted job that leaves before its grace time is over counts as ended: SLURM does not requeue it.
in_grace_time() { [[ $(scontrol show job "$job") == *PreemptTime=[0-9]* ]]; }

on_warning() {
    if ((SECONDS < 60)) && [[ $(scontrol show job "$job") == *TimeLimit=00:0[0-6]:* ]]; then
        # It would be warned as soon as it began, each time, and never get anywhere.
        echo "The time limit is too short for the warning of --signal: this job will not requeue"
    else
        warned=true
    fi
}

# With no network, the hub's client retries each file, even a cached one, and W&B tries for 90 seconds.
unless_reachable() {
    local url=$1 variable=$2 value=$3
    if [[ ! -v $variable ]] && ! curl --silent --show-error --head --max-time 10 --output /dev/null "$url"; then
        echo "$url cannot be reached from this node: setting $variable=$value"
        export "$variable=$value"
    fi
}

echo "Job $job, start $((${SLURM_RESTART_COUNT:-0} + 1)), on $SLURM_JOB_NODELIST at $(date '+%F %T')"
[[ -d .venv ]] && PATH=$PWD/.venv/bin:$PATH
export PYTHONUNBUFFERED=1 OMP_NUM_THREADS=${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-1}}
unless_reachable "${HF_ENDPOINT:-https://huggingface.co}" HF_HUB_OFFLINE 1
unless_reachable "${WANDB_BASE_URL:-https://api.wandb.ai}" WANDB_MODE offline
