"""What fine-tuning and EVERGREEN share: epochs as steps, and a run from its start to its export."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from transformers import PreTrainedModel

from rpgcm.encoders import freeze_glyphs, quiet_transformers
from runkit import world
from runkit.checkpoints import export
from runkit.classifying import ClassifyingModule, default_tokens
from runkit.errors import UserError
from runkit.fit import Schedule, fit
from runkit.items import Items, ShuffledBatches, SortedBatches
from runkit.layout import Layout, rank_variables
from runkit.loggers import Tracking
from runkit.machine import keep_freed_memory
from runkit.run import Run, start_run
from runkit.run_folder import (
    check_rerun,
)
from runkit.shards import module_shards
from workbench.schedule import build_schedule
from workbench.schemas.tasks import SupervisedConfig
from workbench.scoring.publishing import forget_scores

log = logging.getLogger(__name__)

# A resumed run must see the same model and the same data.
FIXED = ("seed", "model.contents", "data.contents", "batch.length", "batch.size")


@dataclass(frozen=True)
class Plan:
    batches: ShuffledBatches
    schedule: Schedule
    expected: float  # targets in a micro-batch, on average

    def __str__(self) -> str:
        batches, steps = self.batches, self.schedule.max_steps
        return (
            f"{steps:,} steps of {batches.step_size} ({steps / batches.steps_per_epoch:.3g} epochs), "
            f"{batches.micro_size} at once"
        )


def check_batch(config: SupervisedConfig, layout: Layout) -> None:
    if config.batch.size % layout.ranks:
        raise UserError(
            f"batch.size={config.batch.size} must be a multiple of the number of ranks, {layout.ranks}"
        )


def token_budget(config: SupervisedConfig, layout: Layout) -> int:
    return config.batch.tokens or default_tokens(layout.accelerator)


def plan_steps(config: SupervisedConfig, layout: Layout, items: Items) -> Plan:
    share = config.batch.size // layout.ranks
    micro = items.most_at_once(share, token_budget(config, layout))
    batches = ShuffledBatches(items, config.batch.size, micro, config.seed)
    schedule = build_schedule(
        config,
        share // micro,
        max_steps=_count_steps(config, len(items)),
        validate_every=config.trainer.validate_every or batches.steps_per_epoch,
    )
    return Plan(batches, schedule, micro * float(items.targets.mean()))


def _count_steps(config: SupervisedConfig, items: int) -> int:
    return config.trainer.max_steps or math.ceil(config.epochs * math.ceil(items / config.batch.size))


def tune_encoder(config: SupervisedConfig, model: PreTrainedModel, freeze_resnet: bool) -> None:
    if freeze_resnet:
        freeze_glyphs(model)
    if config.trainer.activation_checkpointing:
        model.activation_checkpointing_enable()


def rank_device(layout: Layout) -> torch.device:
    """Known before the ranks have met."""
    index = int((rank_variables() or {}).get("LOCAL_RANK", 0))
    return torch.device("cuda", index) if layout.accelerator == "cuda" else torch.device("cpu")


def describe(
    config: SupervisedConfig, layout: Layout, length: int, items: int, model: object, data: str
) -> dict[str, Any]:
    """The run's config.yaml: its settings as they were worked out, and what its model and data hold."""
    record = config.model_dump(mode="json")
    record["trainer"] |= vars(layout) | {"max_steps": _count_steps(config, items)}
    record["batch"]["length"], record["model"]["contents"], record["data"]["contents"] = length, model, data
    return record


@contextmanager
def scored_run(config: SupervisedConfig, record: Mapping[str, Any]) -> Iterator[Run]:
    quiet_transformers()
    keep_freed_memory()
    with world.together():
        check_rerun(config.run_dir, record, FIXED)
    with start_run(config.run_dir, record, FIXED, Tracking(**config.logger.model_dump())) as run:
        forget_scores(run.folder)
        yield run


def train_and_export(
    config: SupervisedConfig,
    layout: Layout,
    run: Run,
    plan: Plan,
    build: Callable[[], Any],
    wrap: Callable[[Any], ClassifyingModule],
) -> dict[str, float]:
    """Train or resume, and write `run_dir/model`, which every rank can read on return.

    Args:
        build: Makes the untrained network, which has a `save` method.
        wrap: Makes the module that trains it, and holds it as `network`.
    """
    with world.together():
        torch.manual_seed(config.seed)
        module = wrap(build())
    metrics: dict[str, float] = {"parameters": sum(weight.numel() for weight in module.parameters())}
    log.info("Training %.1fM parameters on %s: %s", metrics["parameters"] / 1e6, layout, plan)
    validation = SortedBatches(module.heldout, token_budget(config, layout))
    fitted = fit(
        module,
        plan.batches,
        validation,
        layout=layout,
        schedule=plan.schedule,
        run_dir=run.folder,
        loggers=run.loggers,
    )
    del module
    with world.together():
        if world.rank() == 0:  # from the checkpoint, since the trained network may be sharded or in 16 bits
            network = build()
            fitted.checkpoint.fill(module_shards(network), prefix="network.")
            export(run.folder / "model", network.save)
    return metrics | fitted.metrics
