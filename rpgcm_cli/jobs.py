"""Hydra's command line as jobs. Nothing heavy is imported until a job's config is known to be valid."""

import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from rpgcm_cli.config import (
    quote,
    train_config,
)
from rpgcm_cli.config_folders import CONF, group_options, naming_faults, take_own_folder
from rpgcm_cli.console import one_line_errors, show_logs
from rpgcm_cli.preflight import preflight
from rpgcm_cli.recipes import run_recipe
from runkit.distributed.siblings import has_siblings
from runkit.errors import UserError
from runkit.files.cache import fingerprint

log = logging.getLogger(__name__)


def run_jobs(config_name: str) -> None:
    """One job, a multirun's several, or a sweep's trial."""
    started = datetime.now()
    sweep_id, trial = os.environ.get("WANDB_SWEEP_ID"), os.environ.get("WANDB_RUN_ID")
    failed: list[str] = []

    def task(raw: DictConfig, own: Path | None) -> None:
        job = HydraConfig.get()
        overrides = job.overrides.task
        if job.mode == RunMode.MULTIRUN:
            series = f"multirun-{started:%Y%m%d-%H%M%S}"
            config = train_config(raw, overrides, own, series, _job_name(overrides))
            log.info("\nJob %d: %s", job.job.num + 1, config.run_dir)
            if not _survives(config):
                failed.append(str(config.run_dir))
        elif sweep_id and trial:
            run(train_config(raw, overrides, own, f"sweep-{sweep_id}", trial))
        else:
            run(train_config(raw, overrides, own))

    if sweep_id:  # to resume a trial, an agent passes all that W&B has recorded, not only the swept values
        sys.argv[1:] = [word for word in sys.argv[1:] if not word.startswith(("settings=", "_wandb="))]
    hydra_main(config_name, task)
    if failed:
        sys.exit(f"error: these jobs failed: {', '.join(failed)}")


def run(config: Any) -> None:
    preflight(config)
    # Packed batches differ in size, which fragments a GPU's memory. PyTorch reads this as it starts.
    if "PYTORCH_ALLOC_CONF" not in os.environ:
        os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    run_recipe(config)


def hydra_main(config_name: str, task: Callable[[DictConfig, Path | None], None]) -> None:
    show_logs(sys.stdout)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and leaves the reporting to us
    with one_line_errors(), TemporaryDirectory() as scratch:
        OmegaConf.register_new_resolver("scratch_dir", lambda: scratch, replace=True)
        OmegaConf.register_new_resolver("conf_dir", lambda: str(CONF), replace=True)
        own, words = take_own_folder(sys.argv[1:])
        for group, _, value in (word.partition("=") for word in words):
            if "null" in value.split(",") and (CONF / group).is_dir():
                raise UserError(f"{group}=null: leave it out, or choose one of {group_options(group, own)}")
        # Hydra refuses a flag between overrides, which is where a job script puts the user's arguments.
        words.sort(key=lambda word: not re.match(r"~|[^-].*=", word))
        sys.argv[1:] = [*map(quote, words), *([f"--config-dir={own}"] if own else [])]

        @hydra.main(str(CONF), config_name, version_base="1.3")
        @one_line_errors()  # here as well, or Hydra would print every override above the error
        def job(raw: DictConfig) -> None:
            task(raw, own)

        with naming_faults(own):
            job()


def _survives(config: Any) -> bool:
    """Run one job of several. A learning rate that diverges should not stop the others."""
    try:
        run(config)
    except UserError as error:
        if has_siblings():
            raise  # the other ranks may still be in this job
        print(f"error: {error}", file=sys.stderr)
        return False
    return True


def _job_name(overrides: Sequence[str]) -> str:
    """Made of a job's swept values, so that it finds its folder again when values are added or reordered."""
    listed = OverridesParser.create().parse_overrides([w for w in sys.argv[1:] if re.match(r"[^-].*=", w)])
    keys = {override.get_key_element() for override in listed if override.is_sweep_override()}
    swept = sorted(word.replace("'", "") for word in overrides if word.partition("=")[0] in keys)
    name = "+".join(word.replace("=", "-", 1) for word in swept)
    plain = re.sub(r"[^\w.+-]+", "_", name).encode()[:200].decode(errors="ignore")
    return name if plain == name else f"{plain}-{fingerprint(swept)[:6]}"
