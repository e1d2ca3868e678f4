"""rpgcm-prepare, or prepare.py: make data ahead of training, or build a benchmark."""

import sys
from pathlib import Path

from omegaconf import DictConfig

from rpgcm_cli.config import builder_config, check_experiment, check_task, resolve
from rpgcm_cli.jobs import hydra_main, run
from rpgcm_cli.preflight import preflight
from rpgcm_cli.recipes import check_recipe
from rpgcm_cli.schemas.common import validate
from rpgcm_cli.schemas.pretrain import PrepareConfig
from runkit.errors import UserError


def main() -> None:
    def task(raw: DictConfig, own: Path | None) -> None:
        if raw.recipe.startswith("build_"):
            return run(check_recipe(resolve(raw)))
        check_experiment(raw, own)
        if raw.recipe != "pretrain":
            return _prepare_tuning(raw, own)
        preflight(config := validate(PrepareConfig, resolve(raw)))
        from rpgcm_cli.training.preparation import run_job

        run_job(config)

    hydra_main(builder_config(sys.argv[1:]) or "prepare", task)


def _prepare_tuning(raw: DictConfig, own: Path | None) -> None:
    """`prepare.py` for anything but pretraining."""
    check_task(raw, own, suites=True)
    values = {key: value for key, value in resolve(raw).items() if key not in ("shard", "shards")}
    job = values.pop("job")
    jobs = ["assets", "instructions"] if raw.recipe == "hrtune" else ["assets"]
    if job not in jobs:
        raise UserError(f"job={job}: this experiment has only job={' and job='.join(jobs)}")
    if raw.recipe == "hrtune":
        config = check_recipe(values)
        from rpgcm_cli.training import hrtune

        return hrtune.prepare(config, job)
    if raw.recipe == "finetune":
        values |= {"recipe": "evaluate", "seeds": None, "against": None}
    run(check_recipe(values | {"dry_run": True}))  # which fetches all that they need
