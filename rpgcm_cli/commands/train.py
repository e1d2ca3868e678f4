"""rpgcm-train, or train.py: train a model."""

from rpgcm_cli.jobs import run_jobs


def main() -> None:
    run_jobs("train")
