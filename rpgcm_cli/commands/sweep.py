"""rpgcm-sweep: create a W&B sweep from a file of conf/sweep and some overrides."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Transformer

from rpgcm_cli.config import load_config, quote
from rpgcm_cli.config_folders import CONF, group_options, take_own_folder
from rpgcm_cli.console import one_line_errors
from runkit.errors import UserError, first_line


def main() -> None:
    parser = argparse.ArgumentParser(description="Create a W&B sweep whose trials share these overrides.")
    parser.add_argument("sweep", help=f"{group_options('sweep')}, or a file like those in conf/sweep")
    parser.add_argument("overrides", nargs="*", help="as for train.py; key=a,b sweeps that key too")
    parser.add_argument("--print", action="store_true", help="print the sweep instead of creating it")
    parser.add_argument("--config-dir", "-cd", help="a folder with your own experiment/, task/ and sweep/")
    arguments = parser.parse_intermixed_args()
    with one_line_errors():
        own = [] if arguments.config_dir is None else ["--config-dir", arguments.config_dir]
        definition = load_sweep(arguments.sweep, [*own, *arguments.overrides])
        if arguments.print:
            return print(yaml.safe_dump(definition, allow_unicode=True, sort_keys=False), end="")
        import wandb

        try:
            if not wandb.login(prompt=False, verify=False):
                raise UserError("a sweep needs W&B online: run `wandb login`, or train with --multirun")
            sweep_id = wandb.sweep(definition)
            path = "/".join(filter(None, [wandb.env.get_entity(), wandb.env.get_project(), sweep_id]))
        except wandb.Error as error:
            raise UserError(f"W&B did not create the sweep ({first_line(error)})") from error
        print(f"Run its trials with: wandb agent --forward-signals {path}")


def load_sweep(name: str, overrides: Sequence[str]) -> dict[str, Any]:
    """A sweep file with the overrides added to its command, or to its parameters if they list values."""
    own, overrides = take_own_folder(overrides)
    places = [Path(name), *(folder / "sweep" / f"{name}.yaml" for folder in (CONF, own) if folder)]
    if not (file := next(filter(Path.is_file, places), None)):
        raise UserError(f"{name}: no such sweep or file; there are {group_options('sweep', own)}")
    try:
        definition = yaml.safe_load(file.read_bytes())
        parameters, (*command, swept) = definition["parameters"], definition["command"]
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{file}: not a sweep with parameters and a command ({first_line(error)})") from error
    if swept != "${args_no_hyphens}":
        raise UserError(f"{file}: the command must end with ${{args_no_hyphens}}")
    if definition.get("program") == "train.py":  # which only a checkout has
        definition["program"] = "rpgcm-train"
        command = [word for word in command if word != "${interpreter}"]
    command += [f"--config-dir={own}"] if own else []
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
