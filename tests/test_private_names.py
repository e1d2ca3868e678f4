"""What we use of other libraries without their promise. Run this before raising a bound in pyproject.toml."""

import inspect
import tomllib
from importlib import metadata
from operator import attrgetter
from pathlib import Path

import pytest
import torch
from lightning import Trainer
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy
from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("name", ["lightning", "torch", "deepspeed"])
def test_the_next_minor_release_is_not_installed_untested(name):
    listed = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["deepspeed"]]
    [allowed] = [each.specifier for each in map(Requirement, listed) if each.name == name]
    tested = Version(metadata.version(name))
    assert tested in allowed and f"{tested.major}.{tested.minor + 1}" not in allowed


def test_lightning_still_has_what_we_set():
    """Setting an attribute that has been renamed would raise nothing, and do nothing."""
    trainer = Trainer(accelerator="cpu", logger=False, enable_checkpointing=False)
    assert callable(trainer._signal_connector.register_signal_handlers)
    assert "self._signal_connector.register_signal_handlers()" in inspect.getsource(Trainer._run)

    loop = trainer.fit_loop.epoch_loop
    loop.automatic_optimization.optim_progress.optimizer.step.total.completed = 7
    loop.batch_progress.total.ready = 14
    assert (trainer.global_step, loop.total_batch_idx) == (7, 13)


@pytest.mark.parametrize(
    ("owner", "name", "arguments"),
    [
        (DDPStrategy, "_setup_model", ["self", "model"]),
        (DeepSpeedStrategy, "_initialize_deepspeed_train", ["self", "model"]),
        (DeepSpeedStrategy, "_get_process_group_backend", ["self"]),
    ],
)
def test_lightnings_strategies_still_have_the_methods_that_we_call_or_replace(owner, name, arguments):
    assert list(inspect.signature(attrgetter(name)(owner)).parameters) == arguments


def test_pytorch_still_has_the_attention_operator_with_the_arguments_that_we_give():
    """Only a GPU runs it, so no other test here would miss it."""
    arguments = torch.ops.aten._flash_attention_forward.default._schema.arguments
    assert [argument.name for argument in arguments if not argument.has_default_value()] == [
        *("query", "key", "value", "cum_seq_q", "cum_seq_k", "max_q", "max_k"),
        *("dropout_p", "is_causal", "return_debug_mask"),
    ]


def test_pytorch_can_still_end_a_process_with_its_parent():
    assert callable(torch.multiprocessing._prctl_pr_set_pdeathsig)
