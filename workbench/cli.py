"""The command line. Nothing heavy is imported until the config is known to be valid."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runkit.cache import fingerprint
from runkit.errors import UserError, full_disk
from runkit.siblings import has_siblings
from workbench.config_folders import CONF, group_options, naming_faults, take_own_folder
from workbench.preflight import preflight
from workbench.recipes import LLM_HEADS, check_recipe, run_recipe
from workbench.schemas.common import validate
from workbench.schemas.pretrain import PrepareConfig

log = logging.getLogger(__name__)

_NOT_EVALUATED = (
    "an evaluation takes a task, and only a fine-tuning's experiment: rpgcm-train runs the others"
)


def train() -> None:
    _run_jobs("train")


def evaluate() -> None:
    if any(word.startswith("experiment=rpgcm_") for word in sys.argv):  # or Hydra misses their config groups
        sys.exit(f"error: {_NOT_EVALUATED}")
    _run_jobs("evaluate")


def _run_jobs(config_name: str) -> None:
    """One job, a multirun's several, or a sweep's trial."""
    started = datetime.now()
    sweep_id, trial = os.environ.get("WANDB_SWEEP_ID"), os.environ.get("WANDB_RUN_ID")
    failed: list[str] = []

    def task(raw: DictConfig, own: Path | None) -> None:
        job = HydraConfig.get()
        overrides = job.overrides.task
        if job.mode == RunMode.MULTIRUN:
            series = f"multirun-{started:%Y%m%d-%H%M%S}"
            config = _train_config(raw, overrides, own, series, _job_name(overrides))
            log.info("\nJob %d: %s", job.job.num + 1, config.run_dir)
            if not _survives(config):
                failed.append(str(config.run_dir))
        elif sweep_id and trial:
            _run(_train_config(raw, overrides, own, f"sweep-{sweep_id}", trial))
        else:
            _run(_train_config(raw, overrides, own))

    if sweep_id:  # to resume a trial, an agent passes all that W&B has recorded, not only the swept values
        sys.argv[1:] = [word for word in sys.argv[1:] if not word.startswith(("settings=", "_wandb="))]
    _main(config_name, task)
    if failed:
        sys.exit(f"error: these jobs failed: {', '.join(failed)}")


def prepare() -> None:
    def task(raw: DictConfig, own: Path | None) -> None:
        if raw.recipe.startswith("build_"):
            return _run(check_recipe(_resolve(raw)))
        _check_experiment(raw, own)
        if raw.recipe != "pretrain":
            return _prepare_tuning(raw, own)
        preflight(config := validate(PrepareConfig, _resolve(raw)))
        from workbench.preparation import run_job

        run_job(config)

    _main(_builder(sys.argv[1:]) or "prepare", task)


def app() -> None:
    configs: list[Any] = []
    _main("app", lambda raw, own: configs.append(check_recipe(_resolve(raw))))
    for config in configs:  # once Hydra has finished, since a page composes a builder's config
        with one_line_errors():
            _run(config)


def load_config(overrides: Sequence[str], script: str = "train") -> Any:
    """What `train.py`, `evaluate.py`, the app or a builder of `prepare.py` would run with these arguments."""
    own, overrides = take_own_folder(overrides)
    builder = _builder(overrides) if script == "prepare" else None
    words = [quote(override) for override in overrides]
    if own:
        words.append(f"hydra.searchpath=[{QuotedString(f'file://{own}', Quote.single).with_quotes()}]")
    with naming_faults(own), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        raw = hydra.compose(builder or script, words)
        if builder or script == "app":
            return check_recipe(_resolve(raw))
        return _train_config(raw, overrides, own)


def _builder(arguments: Sequence[str]) -> str | None:
    """The config of the benchmark's builder that `job` names, if it names one."""
    job = dict(word.split("=", 1) for word in arguments if "=" in word).get("job")
    return f"build/{job}" if job in group_options("build").split(", ") else None


def quote(argument: str) -> str:
    """Quote plain values that Hydra's grammar would reject, such as paths with Chinese in them."""
    match = re.fullmatch(r"""([\w.+@/]+=(?:(\[)|(choice\())?)([^'"\[\]{}]+)((?(2)\])(?(3)\)))""", argument)
    if not match:
        return argument
    values = (
        f"'{value.strip()}'" if re.search(r"[^\x00-\x7f]|[=~]| \(", value) else value
        for value in match[4].split(",")
    )
    return f"{match[1]}{','.join(values)}{match[5]}"


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Leave with one line and no traceback for what the user can fix."""
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except (HydraException, OmegaConfBaseException) as error:
        # Hydra's advice to append the key with + would only turn a typo into an unused key.
        gist = re.split(r"To append to your|Config search path|See https|\n\s+full_key", str(error))[0]
        sys.exit(f"error: {' '.join(gist.split())} (--help lists every key)")
    except Exception as error:
        if advice := full_disk(error):
            sys.exit(f"error: {advice}")
        raise


def _run(config: Any) -> None:
    preflight(config)
    # Packed batches differ in size, which fragments a GPU's memory. PyTorch reads this as it starts.
    if "PYTORCH_ALLOC_CONF" not in os.environ:
        os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    run_recipe(config)


def _survives(config: Any) -> bool:
    """Run one job of several. A learning rate that diverges should not stop the others."""
    try:
        _run(config)
    except UserError as error:
        if has_siblings():
            raise  # the other ranks may still be in this job
        print(f"error: {error}", file=sys.stderr)
        return False
    return True


def _train_config(
    raw: DictConfig, overrides: Sequence[str], own: Path | None, series: str | None = None, member: str = ""
) -> Any:
    """With its default group and tags. The members of a series share a group, and a parent folder."""
    _check_experiment(raw, own)
    _check_task(raw, own, suites=raw.recipe == "evaluate")
    config = check_recipe(_resolve(raw))
    given = dict(override.partition("=")[::2] for override in overrides)
    run_dir, group = config.run_dir, config.name
    if series:
        parent = run_dir if "run_dir" in given else run_dir.with_name(series)
        run_dir, group = parent / member, parent.resolve().name
    choices = [f"{key}:{value}" for key, value in given.items() if key != "logger" and (CONF / key).is_dir()]
    labels = {"group": config.logger.group or group, "tags": [*choices, *config.logger.tags]}
    return config.model_copy(update={"run_dir": run_dir, "logger": config.logger.model_copy(update=labels)})


def _prepare_tuning(raw: DictConfig, own: Path | None) -> None:
    """`prepare.py` for anything but pretraining."""
    _check_task(raw, own, suites=True)
    values = {key: value for key, value in _resolve(raw).items() if key not in ("shard", "shards")}
    job, jobs = values.pop("job"), ["assets", *["instructions"] * (raw.recipe == "hrtune")]
    if job not in jobs:
        raise UserError(f"job={job}: this experiment has only job={' and job='.join(jobs)}")
    if raw.recipe == "hrtune":
        config = check_recipe(values)
        from workbench import hrtune

        return hrtune.prepare(config, job)
    if raw.recipe == "finetune":
        values |= {"recipe": "evaluate", "seeds": None, "against": None}
    _run(check_recipe(values | {"dry_run": True}))  # which fetches all that they need


def _check_experiment(raw: DictConfig, own: Path | None) -> None:
    if "experiment" in raw:  # where Hydra puts the keys of a file that does not say otherwise
        raise UserError(
            "the experiment's file must start with `# @package _global_`, and be UTF-8 without a BOM"
        )
    if OmegaConf.is_missing(raw, "name"):
        raise UserError(
            "name an experiment, as in experiment=rpgcm_tiny, whose file sets `name`; "
            f"there are {group_options('experiment', own)}"
        )


def _check_task(raw: DictConfig, own: Path | None, suites: bool) -> None:
    if "task" not in raw:
        if raw.recipe == "evaluate":
            raise UserError(_NOT_EVALUATED)
    elif raw.task is None:
        raise UserError(f"name a task, as in task=fspc; there are {group_options('task', own)}")
    elif raw.task.get("head") in LLM_HEADS and raw.recipe != "evaluate":
        raise UserError(f"task={raw.task.name} scores an LLM: give it to evaluate.py (rpgcm-evaluate)")
    elif "suite" in raw.task and not suites:
        raise UserError(
            f"task={raw.task.name} is a suite: give it to evaluate.py (rpgcm-evaluate), or name one task"
        )


def _job_name(overrides: Sequence[str]) -> str:
    """Made of a job's swept values, so that it finds its folder again when values are added or reordered."""
    listed = OverridesParser.create().parse_overrides([w for w in sys.argv[1:] if re.match(r"[^-].*=", w)])
    keys = {override.get_key_element() for override in listed if override.is_sweep_override()}
    swept = sorted(word.replace("'", "") for word in overrides if word.partition("=")[0] in keys)
    name = "+".join(word.replace("=", "-", 1) for word in swept)
    plain = re.sub(r"[^\w.+-]+", "_", name).encode()[:200].decode(errors="ignore")
    return name if plain == name else f"{plain}-{fingerprint(swept)[:6]}"


def _resolve(raw: DictConfig) -> Any:
    if missing := sorted(OmegaConf.missing_keys(raw)):
        raise UserError(f"set {' and '.join(missing)} (--help lists every key)")
    return OmegaConf.to_container(raw, resolve=True, throw_on_missing=True)


def show_logs(stream: TextIO) -> None:
    logging.basicConfig(format="%(message)s", stream=stream)
    for package in ("workbench", "rpgcm", "hrtune", "closeread", "runkit"):
        logging.getLogger(package).setLevel(logging.INFO)


def _main(config_name: str, task: Callable[[DictConfig, Path | None], None]) -> None:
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
