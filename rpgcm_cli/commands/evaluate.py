"""rpgcm-evaluate, or evaluate.py: score a model."""

import sys

from rpgcm_cli.config import NOT_EVALUATED
from rpgcm_cli.jobs import run_jobs


def main() -> None:
    if any(word.startswith("experiment=rpgcm_") for word in sys.argv):  # or Hydra misses their config groups
        sys.exit(f"error: {NOT_EVALUATED}")
    run_jobs("evaluate")
