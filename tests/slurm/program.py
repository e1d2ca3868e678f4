#!/usr/bin/env python
"""Stands in for a job's program. It reports how it was started, and takes signals as train.py does.

The variable PROGRAM says what it does next: finish, refuse, crash, work or finish_when_told.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

STOP = {signal.SIGUSR1, signal.SIGTERM}


def main():
    rank, behaviour = int(os.getenv("SLURM_PROCID", 0)), os.environ["PROGRAM"]
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP)
    shown = ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "HF_HUB_OFFLINE", "WANDB_MODE")
    report = {"argv": [Path(sys.argv[0]).name, *sys.argv[1:]], **{key: os.getenv(key) for key in shown}}
    sys.stdout.write(f"started {json.dumps(report)}\n")
    if behaviour == "finish" or "job=assets" in sys.argv:
        return 0
    if behaviour == "refuse" or (behaviour == "crash" and rank == 1):
        return 1
    number = signal.sigwait(STOP)
    time.sleep(1)  # a save takes time, in which nothing may kill the tasks
    sys.stdout.write("saved\n")
    return 0 if rank or behaviour == "finish_when_told" else 128 + number


if __name__ == "__main__":
    sys.exit(main())
