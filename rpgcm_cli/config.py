"""From a command's arguments to a checked config."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf

from rpgcm_cli.config_folders import CONF, group_options, naming_faults, take_own_folder
from rpgcm_cli.recipes import LLM_HEADS, check_recipe
from runkit.errors import UserError

NOT_EVALUATED = "an evaluation takes a task, and only a fine-tuning's experiment: rpgcm-train runs the others"


def load_config(overrides: Sequence[str], script: str = "train") -> Any:
    """What `train.py`, `evaluate.py`, the app or a builder of `prepare.py` would run with these arguments."""
    own, overrides = take_own_folder(overrides)
    builder = builder_config(overrides) if script == "prepare" else None
    words = [quote(override) for override in overrides]
    if own:
        words.append(f"hydra.searchpath=[{QuotedString(f'file://{own}', Quote.single).with_quotes()}]")
    with naming_faults(own), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        raw = hydra.compose(builder or script, words)
        if builder or script == "app":
            return check_recipe(resolve(raw))
        return train_config(raw, overrides, own)


def builder_config(arguments: Sequence[str]) -> str | None:
    """The config of the benchmark's builder that `job` names, if it names one."""
    job = dict(word.split("=", 1) for word in arguments if "=" in word).get("job")
    return f"build/{job}" if job in group_options("build").split(", ") else None


def quote(argument: str) -> str:
    """Quote plain values that Hydra's grammar would reject, such as paths with Chinese in them."""
    key, _, text = argument.partition("=")
    opening = closing = ""
    for start, end in (("[", "]"), ("choice(", ")")):
        if text.startswith(start) and text.endswith(end):
            opening, closing = start, end
    listed = text.removeprefix(opening).removesuffix(closing)
    if not re.fullmatch(r"[\w.+@/]+", key) or not re.fullmatch(r"""[^'"\[\]{}]+""", listed):
        return argument
    values = (
        f"'{value.strip()}'" if re.search(r"[^\x00-\x7f]|[=~]| \(", value) else value
        for value in listed.split(",")
    )
    return f"{key}={opening}{','.join(values)}{closing}"


def train_config(
    raw: DictConfig, overrides: Sequence[str], own: Path | None, series: str | None = None, member: str = ""
) -> Any:
    """With its default group and tags. The members of a series share a group, and a parent folder."""
    check_experiment(raw, own)
    check_task(raw, own, suites=raw.recipe == "evaluate")
    config = check_recipe(resolve(raw))
    given = dict(override.partition("=")[::2] for override in overrides)
    run_dir, group = config.run_dir, config.name
    if series:
        parent = run_dir if "run_dir" in given else run_dir.with_name(series)
        run_dir, group = parent / member, parent.resolve().name
    choices = [f"{key}:{value}" for key, value in given.items() if key != "logger" and (CONF / key).is_dir()]
    labels = {"group": config.logger.group or group, "tags": [*choices, *config.logger.tags]}
    return config.model_copy(update={"run_dir": run_dir, "logger": config.logger.model_copy(update=labels)})


def check_experiment(raw: DictConfig, own: Path | None) -> None:
    if "experiment" in raw:  # where Hydra puts the keys of a file that does not say otherwise
        raise UserError(
            "the experiment's file must start with `# @package _global_`, and be UTF-8 without a BOM"
        )
    if OmegaConf.is_missing(raw, "name"):
        raise UserError(
            "name an experiment, as in experiment=rpgcm_tiny, whose file sets `name`; "
            f"there are {group_options('experiment', own)}"
        )


def check_task(raw: DictConfig, own: Path | None, suites: bool) -> None:
    if "task" not in raw:
        if raw.recipe == "evaluate":
            raise UserError(NOT_EVALUATED)
    elif raw.task is None:
        raise UserError(f"name a task, as in task=fspc; there are {group_options('task', own)}")
    elif raw.task.get("head") in LLM_HEADS and raw.recipe != "evaluate":
        raise UserError(f"task={raw.task.name} scores an LLM: give it to evaluate.py (rpgcm-evaluate)")
    elif "suite" in raw.task and not suites:
        raise UserError(
            f"task={raw.task.name} is a suite: give it to evaluate.py (rpgcm-evaluate), or name one task"
        )


def resolve(raw: DictConfig) -> Any:
    if missing := sorted(OmegaConf.missing_keys(raw)):
        raise UserError(f"set {' and '.join(missing)} (--help lists every key)")
    return OmegaConf.to_container(raw, resolve=True, throw_on_missing=True)
