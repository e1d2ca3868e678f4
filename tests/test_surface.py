"""The code has what docs/api.md promises, and the config keys and options that config_keys.yaml pins."""

import argparse
import inspect
import os
import pkgutil
import re
import sys
import tomllib
from pathlib import Path
from unittest.mock import patch

import hydra
import pytest
import transformers
import yaml
from omegaconf import OmegaConf

import rpgcm
from rpgcm.pretrain.corpus import spec
from rpgcm_cli.config_folders import CONF

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
USAGES, NAMES = (
    block.replace("\n    ", " ").split("\n") for block in re.findall(r"```text\n(.*?)\n```", PAGE, re.S)
)
NAMES = [name for name in NAMES if name]
RECORDS = dict(re.findall(r"^\| `([\w.]+)` \| (.+) \|$", PAGE, re.M))
PINNED = yaml.safe_load(Path(__file__).with_name("config_keys.yaml").read_bytes())
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["scripts"]
HYDRA_ARGUMENTS = {"overrides", "multirun", "config_dir"}  # those that the manual uses


class Parsing(BaseException):
    """Stops a command at its first look at the arguments, with its parser."""


def parser_of(command):
    def stop(parser, *_):
        raise Parsing(parser)

    with (
        patch.multiple(argparse.ArgumentParser, parse_args=stop, parse_intermixed_args=stop),
        patch.object(sys, "argv", [command]),
        patch.dict(os.environ),
        pytest.raises(Parsing) as parsing,
    ):
        pkgutil.resolve_name(SCRIPTS[command])()
    return parsing.value.args[0]


def usages(command, parser):
    """As the page writes them: one for the command, or one for each of its subcommands."""
    is_hydra = any(action.dest == "hydra_help" for action in parser._actions)
    words = [command]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            return [line for name, own in action.choices.items() for line in usages(f"{command} {name}", own)]
        if action.dest == "help" or (is_hydra and action.dest not in HYDRA_ARGUMENTS):
            continue
        word = "/".join(action.option_strings[:1] if is_hydra else action.option_strings) or action.dest
        words.append(word if action.required and action.nargs != "*" else f"[{word}]")
    return [" ".join(words)]


def in_any_flag_order(usage):
    flags = {word for word in usage.split() if word.startswith(("-", "[-"))}
    return [word for word in usage.split() if word not in flags], flags


@pytest.mark.parametrize("command", sorted({*SCRIPTS, *(usage.split()[0] for usage in USAGES)}))
def test_a_command_has_the_arguments_on_the_page(command):
    listed = [in_any_flag_order(usage) for usage in USAGES if usage.split()[0] == command]
    assert [in_any_flag_order(usage) for usage in usages(command, parser_of(command))] == listed


def test_a_checkout_has_its_scripts():
    jobs = ("evaluate", "finetune", "hrtune", "prepare", "pretrain", "sweep")
    scripts = [*re.findall(r"`(\w+\.py)`", PAGE), "slurm/submit", *(f"slurm/{job}.sbatch" for job in jobs)]
    assert [script for script in scripts if not (ROOT / script).is_file()] == []


def broken_parameters(promised, function):
    """Those that are gone, moved or changed, and new ones that a caller must give."""
    wanted = inspect.signature(promised).parameters
    found = {name: p for name, p in inspect.signature(function).parameters.items() if name != "self"}
    broken = []
    for index, (name, old) in enumerate(wanted.items()):
        new = found.get(name)
        changed = new is None or (new.kind, new.default) != (old.kind, old.default)
        if changed or (old.kind == old.POSITIONAL_OR_KEYWORD and list(found).index(name) != index):
            broken.append(name)
    for name, new in found.items():
        if name not in wanted and new.default is new.empty and new.kind != new.VAR_KEYWORD:
            broken.append(name)
    return broken


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        (lambda text, size=1, more=None: None, []),
        (lambda text: None, ["size"]),
        (lambda text, size=2: None, ["size"]),
        (lambda text, size: None, ["size"]),
        (lambda text, more=None, size=1: None, ["size"]),
        (lambda text, size=1, *, more: None, ["more"]),
    ],
)
def test_only_an_optional_parameter_may_be_added(later, broken):
    assert broken_parameters(lambda text, size=1: None, later) == broken


@pytest.mark.parametrize("line", NAMES, ids=lambda line: line.partition("(")[0])
def test_a_name_has_the_signature_on_the_page(line):
    name, is_called, parameters = line.removesuffix(")").partition("(")
    found = pkgutil.resolve_name(name)
    if is_called:
        assert broken_parameters(eval(f"lambda {parameters}: None"), found) == []
    else:
        assert not callable(found)


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_has_the_attributes_on_the_page(name):
    record = pkgutil.resolve_name(name)
    assert set(re.findall(r"\w+", RECORDS[name])) <= {*dir(record), *inspect.get_annotations(record)}


@pytest.mark.parametrize("name", re.findall(r"`(Auto(?:Model|Tokenizer)\w*)`", PAGE))
def test_an_auto_class_is_registered(name):
    config = type(transformers.AutoConfig.for_model("rpgcm"))
    if name == "AutoTokenizer":
        found = transformers.TOKENIZER_MAPPING[config]
    else:
        found = getattr(transformers, name)._model_mapping[config]
        inputs = ["self", "input_ids", "attention_mask", "token_type_ids"]
        assert list(inspect.signature(found.forward).parameters)[:4] == inputs
    assert found.__module__.startswith(rpgcm.__name__)


def test_the_manual_imports_only_what_the_page_lists():
    text = "\n".join(
        page.read_text(encoding="utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    )
    imports = re.findall(r"^from ((?:rpgcm|closeread|hrtune|runkit)\S*) import ([\w, ]+)$", text, re.M)
    shown = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    assert shown
    assert shown <= {*RECORDS, *(line.partition("(")[0] for line in NAMES)}


def keys(values, prefix=""):
    for key, value in values.items():
        yield f"{prefix}{key}", value
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{key}.")


@pytest.mark.parametrize("name", PINNED["configs"])
def test_a_config_keeps_its_keys_and_needs_no_more(name):
    file, *overrides = PINNED["configs"][name].split()
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        found = dict(keys(OmegaConf.to_container(hydra.compose(file, overrides))))
    pinned = {
        f"{section}.{key}".removeprefix(".")
        for configs, sections in PINNED["keys"].items()
        if name in configs.split()
        for section, names in sections.items()
        for key in names.split()
    }
    assert pinned
    assert pinned - set(found) == set()
    assert [key for key, value in found.items() if value == "???"] == PINNED["required"].get(name, [])


@pytest.mark.parametrize("name", PINNED["corpus"])
def test_a_corpus_keeps_the_keys_that_our_own_files_leave_out(name):
    assert set(PINNED["corpus"][name].split()) <= set(getattr(spec, name).model_fields)


@pytest.mark.parametrize("group", PINNED["groups"])
def test_a_group_keeps_its_options(group):
    assert set(PINNED["groups"][group].split()) <= {file.stem for file in (CONF / group).glob("*.yaml")}
