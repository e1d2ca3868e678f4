"""The dry run's estimate of memory, beside the peak of a short real run.

    python benchmarks/memory.py experiment=rpgcm_tiny [other overrides of train.py]

Prepare the corpus first (`prepare.py job=tokenizer`), or on a CPU that work's peak is counted too.
"""

import sys
from tempfile import TemporaryDirectory

from rpgcm_cli.config import load_config
from rpgcm_cli.training.pretrain import pretrain
from runkit.distributed.machine import pick_accelerator

SHORT = ["trainer.max_steps=8", "validation.rows=8", "validation.baselines=false", "logger=csv"]


def main() -> None:
    with TemporaryDirectory() as run_dir:
        overrides = [*SHORT, *sys.argv[1:], f"run_dir={run_dir}"]
        config = load_config(overrides)
        device = pick_accelerator(config.trainer.accelerator)
        estimate = pretrain(load_config([*overrides, "dry_run=true"]))[f"{device}_gib"]
        peak = pretrain(config)["memory/peak_gib"]
    print(f"{device}: estimated {estimate:.1f} GiB, measured {peak:.1f} GiB ({estimate / peak - 1:+.0%})")


if __name__ == "__main__":
    main()
