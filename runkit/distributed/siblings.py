"""Whether a launcher started this process among others. It needs no torch, unlike the rest of a layout."""

import os


def has_siblings() -> bool:
    return any(int(os.environ.get(ranks, 1)) > 1 for ranks in ("WORLD_SIZE", "SLURM_STEP_NUM_TASKS"))
