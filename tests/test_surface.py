"""The public surface of docs/architecture.md only grows. Before a release, pin what has been added:

    PYTHONPATH=. python tests/test_surface.py

In surface.txt, `takes` is followed by a way to give an argument, and `needs` by one that must be given.
"""

import argparse
import inspect
import os
import pkgutil
import re
import sys
import tomllib
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import hydra
import pytest
import transformers
from omegaconf import OmegaConf
from pydantic import BaseModel

import rpgcm
from rpgcm.pretrain.corpus import CorpusSpec
from workbench.config_folders import CONF

ROOT = Path(__file__).parents[1]
PINNED = Path(__file__).with_name("surface.txt")
PACKAGE = "(?:rpgcm|closeread|hrtune|runkit|workbench)"
RETURNED = (  # by functions that the manual shows
    "closeread.questions.Question",
    "closeread.reviews.Review",
    "rpgcm.hanzi.loans.Loan",
    "rpgcm.hanzi.strokes.Strokes",
    "rpgcm.inference.Candidate",
    "rpgcm.pretrain.corpus.Stream",
    "runkit.predictions.Prediction",
)
CONFIGS = {  # a name -> the file and overrides that have its keys
    "pretrain": "prepare experiment=rpgcm_base",
    "demo": "train experiment=rpgcm_tiny",
    "finetune": "train experiment=finetune task=classification",
    "evergreen": "train experiment=evergreen",
    "hrtune": "train experiment=hrtune_a2",
    "evaluate": "evaluate task=exam solver=virtual",
    "evaluate-kristeva": "evaluate task=kristeva solver=direct",
    "app": "app",
    **{f"build-{file.stem}": f"build/{file.stem}" for file in CONF.glob("build/*.yaml")},
}
HYDRA_FLAGS = {"--help", "--multirun", "--config-dir"}  # that the manual uses


def shown_names():
    pages = {ROOT / "README.md", ROOT / "data/README.md", *ROOT.glob("docs/*.md")}
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    names = set(re.findall(rf"`({PACKAGE}(?:\.[a-zA-Z]\w*)+)[`(]", text)) - {"hrtune.sbatch"}
    for module, imported in re.findall(rf"^from ({PACKAGE}\S*) import ([\w, ]+)$", text, re.M):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    for module in ("rpgcm", "closeread.llm"):
        names |= {f"{module}.{name}" for name in pkgutil.resolve_name(module).__all__}
    return names | {*RETURNED}


def arguments(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for index, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes {'*' if parameter.kind == parameter.VAR_POSITIONAL else '**'}"
            continue
        yield f"{name} takes {parameter.name}"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name} at {index}"
        if parameter.default is parameter.empty:
            yield f"{name} needs {parameter.name}"


def describe(name, thing):
    yield name
    if inspect.isfunction(thing) or inspect.isclass(thing):
        yield from arguments(name, thing)
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        if not member.startswith(("_", "model_")):
            yield from describe(f"{name}.{member}", value)


def python(pinned):
    for name in shown_names() | {line.split()[0] for line in pinned}:
        try:
            yield from describe(name, pkgutil.resolve_name(name))
        except (ImportError, AttributeError):
            continue  # and so is missed, if it is pinned


def auto(pinned):
    config = transformers.AutoConfig.for_model("rpgcm")
    assert type(config).__module__.startswith(rpgcm.__name__)
    yield from (f"AutoConfig.{name}" for name in type(config).__annotations__)
    yield f"AutoTokenizer is {transformers.TOKENIZER_MAPPING[type(config)].__name__}"
    for name in (name for name in dir(transformers) if name.startswith("AutoModel")):
        if type(config) in (models := getattr(transformers, name)._model_mapping)._extra_content:
            yield f"{name} is {models[type(config)].__name__}"
            yield from describe(f"{name}.forward", models[type(config)].forward)


def keys(values, prefix=""):
    for key, value in values.items():
        yield f"takes {prefix}{key}"
        if value == "???":
            yield f"needs {prefix}{key}"
        elif isinstance(value, dict) and not key.startswith("paper"):
            yield from keys(value, f"{prefix}{key}.")


def fields(annotation):
    """The corpus's keys that a user's file may have, though ours leave some out."""
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield (name := f"corpus-{annotation.__name__}")
        for key, field in annotation.model_fields.items():
            yield from (f"{name} {verb} {key}" for verb in ("takes", "needs")[: 1 + field.is_required()])
            yield from fields(field.annotation)
    for part in get_args(annotation):
        yield from fields(part)


def config(pinned):
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        for name, words in CONFIGS.items():
            file, *overrides = words.split()
            values = OmegaConf.to_container(hydra.compose(file, overrides))
            yield name
            yield from (
                f"{name} {line}" for line in keys({"data": values["data"]} if name == "demo" else values)
            )
            yield from (f"app serves /{page}" for page in values.get("pages", ()))
    yield from fields(CorpusSpec)
    yield from (f"{file.parent.name}={file.stem}" for file in CONF.glob("*/*.yaml"))


class Parsing(BaseException):
    """Stops a command at its first look at the arguments, with its parser."""


def command(pinned):
    def stop(parser, *_):
        raise Parsing(parser)

    for name, entry in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"].items():
        with (
            patch.multiple(argparse.ArgumentParser, parse_args=stop, parse_intermixed_args=stop),
            patch.object(sys, "argv", [name]),
            patch.dict(os.environ),
            pytest.raises(Parsing) as parsing,
        ):
            pkgutil.resolve_name(entry)()
        yield name
        actions = parsing.value.args[0]._actions
        is_hydra = any("--hydra-help" in action.option_strings for action in actions)
        for action in actions:
            flags = action.option_strings or [
                f"argument-{[a for a in actions if not a.option_strings].index(action)}"
            ]
            yield from (f"{name} takes {flag}" for flag in flags if not is_hydra or flag in HYDRA_FLAGS)
            if action.required and action.nargs != "*":
                yield f"{name} needs {flags[-1]}"
    yield from (
        str(file.relative_to(ROOT)) for glob in ("*.py", "slurm/*.sbatch") for file in ROOT.glob(glob)
    )


KINDS = {kind.__name__: kind for kind in (auto, command, config, python)}


def pinned_lines(kind):
    lines = (line.partition(" ") for line in PINNED.read_text(encoding="utf-8").splitlines())
    return {rest for first, _, rest in lines if first == kind}


def breaks(pinned, now):
    gone = [f"gone: {line}" for line in pinned - now if " needs " not in line]
    needed = [f"new: {line}" for line in now - pinned if " needs " in line and line.split()[0] in pinned]
    return sorted(gone + needed)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_public_is_gone_or_needs_more(kind):
    assert (pinned := pinned_lines(kind))
    assert breaks(pinned, {*KINDS[kind](pinned)}) == []


@pytest.mark.parametrize(
    ("later", "found"),
    [
        (lambda text, size=1, more=None: None, []),
        (lambda text="", size=1: None, []),
        (lambda text: None, ["gone: f takes size", "gone: f takes size at 1"]),
        (lambda text, more=None, size=1: None, ["gone: f takes size at 1"]),
        (lambda text, size=1, *, more: None, ["new: f needs more"]),
        (lambda text, size: None, ["new: f needs size"]),
    ],
)
def test_only_additions_pass(later, found):
    assert breaks({*describe("f", lambda text, size=1: None)}, {*describe("f", later)}) == found


if __name__ == "__main__":
    lines = []
    for kind, find in KINDS.items():
        now = {*find(pinned := pinned_lines(kind))}
        if broken := breaks(pinned, now):
            sys.exit("\n".join(broken))
        lines += [f"{kind} {line}\n" for line in now]
    PINNED.write_text("".join(sorted(lines)), encoding="utf-8")
