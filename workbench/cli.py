"""The command line. Nothing heavy is imported until the config is known to be valid."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runkit.errors import UserError
from workbench.schema import PrepareConfig, TrainConfig, validate

# A wheel carries the configs inside this package. A checkout has them at its root.
_PACKAGED = Path(__file__).parent / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[1] / "conf"


def train() -> None:
    def task(raw: DictConfig) -> None:
        config = _train_config(raw)
        from workbench.pretrain import pretrain

        pretrain(config)

    _main("train", task)


def prepare() -> None:
    def task(raw: DictConfig) -> None:
        config = validate(PrepareConfig, _resolve(raw))
        from workbench.preparation import run_job

        run_job(config)

    _main("prepare", task)


def load_config(overrides: Sequence[str]) -> TrainConfig:
    """What `train.py` would run with these arguments."""
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return _train_config(hydra.compose("train", [quote(override) for override in overrides]))


def quote(argument: str) -> str:
    """Quote a plain value that Hydra's grammar would reject, such as a path with Chinese in it."""
    match = re.fullmatch(r"""([\w.+@/]+=)([^'"\[\]{},]+)""", argument)
    return f"{match[1]}'{match[2]}'" if match and re.search(r"[^\x00-\x7f]|[=~]| \(", match[2]) else argument


def _train_config(raw: DictConfig) -> TrainConfig:
    if OmegaConf.is_missing(raw, "name"):
        raise UserError(
            f"name an experiment, as in experiment=rpgcm_tiny; there are {_options('experiment')}"
        )
    return validate(TrainConfig, _resolve(raw))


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
    with _one_line_errors():
        for group, _, value in (argument.partition("=") for argument in sys.argv[1:]):
            if value == "null" and (CONF / group).is_dir():
                raise UserError(f"{group}=null: leave it out, or choose one of {_options(group)}")
        # Inside the task as well, or Hydra would print every override above the error.
        hydra.main(str(CONF), config_name, version_base="1.3")(_one_line_errors()(task))()


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except (HydraException, OmegaConfBaseException) as error:
        # Hydra's advice to append the key with + would only turn a typo into an unused key.
        gist = re.split(r"To append to your|Config search path|See https|\n\s+full_key", str(error))[0]
        sys.exit(f"error: {' '.join(gist.split())} (--help lists every key)")
