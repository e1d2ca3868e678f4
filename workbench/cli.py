"""The command line. Nothing heavy is imported until the config is known to be valid."""

import argparse
import errno
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Transformer
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runkit.cache import fingerprint
from runkit.errors import UserError, first_line
from workbench.schema import PrepareConfig, TrainConfig, validate

log = logging.getLogger(__name__)

# A wheel carries the configs inside this package. A checkout has them at its root.
_PACKAGED = Path(__file__).parent / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[1] / "conf"


def train() -> None:
    started = datetime.now()
    sweep_id, trial = os.environ.get("WANDB_SWEEP_ID"), os.environ.get("WANDB_RUN_ID")
    failed: list[str] = []

    def task(raw: DictConfig) -> None:
        job = HydraConfig.get()
        overrides = job.overrides.task
        if job.mode == RunMode.MULTIRUN:
            config = _train_config(raw, overrides, f"multirun-{started:%Y%m%d-%H%M%S}", _job_name(overrides))
            log.info("\nJob %d: %s", job.job.num + 1, config.run_dir)
            if not _survives(config):
                failed.append(str(config.run_dir))
        elif sweep_id and trial:
            _run(_train_config(raw, overrides, f"sweep-{sweep_id}", trial))
        else:
            _run(_train_config(raw, overrides))

    if sweep_id:  # to resume a trial, an agent passes all that W&B has recorded, not only the swept values
        sys.argv[1:] = [word for word in sys.argv[1:] if not word.startswith(("settings=", "_wandb="))]
    _main("train", task)
    if failed:
        sys.exit(f"error: these jobs failed: {', '.join(failed)}")


def prepare() -> None:
    def task(raw: DictConfig) -> None:
        config = validate(PrepareConfig, _resolve(raw))
        from workbench.preparation import run_job

        run_job(config)

    _main("prepare", task)


def sweep() -> None:
    parser = argparse.ArgumentParser(description="Create a W&B sweep whose trials share these overrides.")
    parser.add_argument("sweep", help=f"{_options('sweep')}, or a file like those in conf/sweep")
    parser.add_argument("overrides", nargs="*", help="as for train.py; key=a,b sweeps that key too")
    parser.add_argument("--print", action="store_true", help="print the sweep instead of creating it")
    arguments = parser.parse_intermixed_args()
    with one_line_errors():
        definition = load_sweep(arguments.sweep, arguments.overrides)
        if arguments.print:
            return print(yaml.safe_dump(definition, allow_unicode=True, sort_keys=False), end="")
        import wandb

        try:
            if not wandb.login(prompt=False, verify=False):
                raise UserError("a sweep needs W&B online: run `wandb login`, or use train.py --multirun")
            sweep_id = wandb.sweep(definition)
            path = "/".join(filter(None, [wandb.env.get_entity(), wandb.env.get_project(), sweep_id]))
        except wandb.Error as error:
            raise UserError(f"W&B did not create the sweep ({first_line(error)})") from error
        print(f"Run its trials with: wandb agent --forward-signals {path}")


def load_config(overrides: Sequence[str]) -> TrainConfig:
    """What `train.py` would run with these arguments."""
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return _train_config(hydra.compose("train", [quote(override) for override in overrides]), overrides)


def load_sweep(name: str, overrides: Sequence[str]) -> dict[str, Any]:
    """A sweep file with the overrides added to its command, or to its parameters if they list values."""
    file = Path(name) if Path(name).is_file() else CONF / "sweep" / f"{name}.yaml"
    if not file.is_file():
        raise UserError(f"{name}: no such sweep or file; there are {_options('sweep')}")
    try:
        definition = yaml.safe_load(file.read_bytes())
        parameters, (*command, swept) = definition["parameters"], definition["command"]
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{file}: not a sweep with parameters and a command ({first_line(error)})") from error
    if swept != "${args_no_hyphens}":
        raise UserError(f"{file}: the command must end with ${{args_no_hyphens}}")
    for word, override in zip(
        overrides, OverridesParser.create().parse_overrides([*map(quote, overrides)]), strict=True
    ):
        key = override.get_key_element()
        command = [earlier for earlier in command if not earlier.startswith(f"{key}=")]
        if override.is_sweep_override():
            parameters[key] = {"values": list(override.sweep_iterator(Transformer.encode))}
        else:
            parameters.pop(key, None)
            command.append(word)
    if not parameters:
        raise UserError(f"{name}: the overrides leave nothing to sweep: list values, as in seed=0,1")
    # A typo is better found here than in the queue.
    shared = [word for word in command if "=" in word]
    listed = {key: spec["values"] for key, spec in parameters.items() if "values" in spec}
    first = [f"{key}={values[0]}" for key, values in listed.items()]
    logger = load_config([*shared, *first]).logger
    for key, values in listed.items():
        for value in values[1:]:
            load_config([*shared, *first, f"{key}={value}"])
    if logger.wandb_project is None:
        raise UserError("a sweep's trials report to W&B: leave out logger=csv")
    definition |= {"entity": logger.wandb_entity} if logger.wandb_entity else {}
    return definition | {"project": logger.wandb_project, "command": [*command, swept]}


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
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        for code, cause in ((errno.ENOSPC, "the disk is full"), (errno.EDQUOT, "the disk quota is used up")):
            if error.errno == code or f"[Errno {code}]" in str(error):  # copytree keeps only the text
                sys.exit(f"error: {place}{cause}: free some space and run the same command again")
        raise


def _run(config: TrainConfig) -> None:
    from workbench.pretrain import pretrain

    pretrain(config)


def _survives(config: TrainConfig) -> bool:
    """Run one job of several. A learning rate that diverges should not stop the others."""
    try:
        _run(config)
    except UserError as error:
        if any(int(os.environ.get(ranks, 1)) > 1 for ranks in ("WORLD_SIZE", "SLURM_STEP_NUM_TASKS")):
            raise  # the other ranks may still be in this job
        print(f"error: {error}", file=sys.stderr)
        return False
    return True


def _train_config(
    raw: DictConfig, overrides: Sequence[str], series: str | None = None, member: str = ""
) -> TrainConfig:
    """With its default group and tags. The members of a series share a group, and a parent folder."""
    if OmegaConf.is_missing(raw, "name"):
        raise UserError(
            f"name an experiment, as in experiment=rpgcm_tiny; there are {_options('experiment')}"
        )
    config = validate(TrainConfig, _resolve(raw))
    given = dict(override.partition("=")[::2] for override in overrides)
    run_dir, group = config.run_dir, config.name
    if series:
        parent = run_dir if "run_dir" in given else run_dir.with_name(series)
        run_dir, group = parent / member, parent.resolve().name
    choices = [f"{key}:{value}" for key, value in given.items() if key != "logger" and (CONF / key).is_dir()]
    labels = {"group": config.logger.group or group, "tags": [*choices, *config.logger.tags]}
    return config.model_copy(update={"run_dir": run_dir, "logger": config.logger.model_copy(update=labels)})


def _job_name(overrides: Sequence[str]) -> str:
    """Made of a job's swept values, so that it finds its folder again when values are added or reordered."""
    listed = OverridesParser.create().parse_overrides([w for w in sys.argv[1:] if re.match(r"[^-].*=", w)])
    keys = {override.get_key_element() for override in listed if override.is_sweep_override()}
    swept = sorted(word.replace("'", "") for word in overrides if word.partition("=")[0] in keys)
    name = "+".join(word.replace("=", "-", 1) for word in swept)
    plain = re.sub(r"[^\w.+-]+", "_", name).encode()[:200].decode(errors="ignore")
    return name if plain == name else f"{plain}-{fingerprint(swept)[:6]}"


def _options(group: str) -> str:
    return ", ".join(sorted(file.stem for file in (CONF / group).glob("*.yaml")))


def _resolve(raw: DictConfig) -> Any:
    return OmegaConf.to_container(raw, resolve=True, throw_on_missing=True)


def _main(config_name: str, task: Callable[[DictConfig], None]) -> None:
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    for package in ("workbench", "rpgcm", "runkit"):
        logging.getLogger(package).setLevel(logging.INFO)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and leaves the reporting to us
    sys.argv[1:] = map(quote, sys.argv[1:])
    with one_line_errors(), TemporaryDirectory() as scratch:
        OmegaConf.register_new_resolver("scratch_dir", lambda: scratch, replace=True)
        for group, _, value in (argument.partition("=") for argument in sys.argv[1:]):
            if "null" in value.split(",") and (CONF / group).is_dir():
                raise UserError(f"{group}=null: leave it out, or choose one of {_options(group)}")
        # Inside the task as well, or Hydra would print every override above the error.
        hydra.main(str(CONF), config_name, version_base="1.3")(one_line_errors()(task))()
