"""Seconds until the command line answers, beside those of importing PyTorch.

python benchmarks/startup.py [--rounds 7]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

TINY = ["train.py", "experiment=rpgcm_tiny"]
COMMANDS = {  # each with its exit status
    "import torch": (["-c", "import torch"], 0),
    "train.py --help": (["train.py", "--help"], 0),
    "an unknown key": ([*TINY, "trainer.max_step=3"], 1),
    "a wrong value": ([*TINY, "data.segmenter=thulac"], 1),
    "a missing folder": (["evaluate.py", "task=wyweb", "model.name=outputs/gone/model"], 1),
}


def seconds(arguments: list[str], status: int) -> float:
    started = time.perf_counter()
    result = subprocess.run(
        [sys.executable, *arguments], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    if result.returncode != status or "Traceback" in result.stderr:
        sys.exit(f"{' '.join(arguments)}: exit status {result.returncode}\n{result.stderr}")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    # The commands take turns, and a first round warms the file cache.
    _, *timed = ([seconds(*command) for command in COMMANDS.values()] for _ in range(rounds + 1))
    columns = list(zip(*timed, strict=True))
    for name, times in zip(COMMANDS, columns, strict=True):
        print(
            f"{name:18} {median(times):.2f} s ({min(times):.2f} to {max(times):.2f}), "
            f"{median(times) / median(columns[0]):.2f}x the import"
        )


if __name__ == "__main__":
    main()
