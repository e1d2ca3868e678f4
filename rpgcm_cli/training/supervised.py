"""What fine-tuning and EVERGREEN share: epochs as steps, and a run from its start to its export."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel

from rpgcm.encoders import freeze_glyphs
from rpgcm_cli.schemas.tasks import SupervisedConfig
from rpgcm_cli.training.lifecycle import TrainingRun
from rpgcm_cli.training.schedule import build_schedule
from runkit.distributed import world
from runkit.distributed.layout import Layout, rank_variables
from runkit.distributed.shards import module_shards
from runkit.errors import UserError
from runkit.train.classifying import ClassifyingModule, default_tokens
from runkit.train.fit import Schedule
from runkit.train.items import Items, ShuffledBatches, SortedBatches
from runkit.train.watch import Criteria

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
            f"{steps:,} steps ({steps / batches.steps_per_epoch:.3g} epochs), "
            f"batch size {batches.step_size}, micro-batch size {batches.micro_size}"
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


def train_and_export(
    config: SupervisedConfig,
    layout: Layout,
    run: TrainingRun,
    plan: Plan,
    build: Callable[[], Any],
    wrap: Callable[[Any], ClassifyingModule],
    metric: str,
) -> tuple[dict[str, float], Path]:
    """Train or resume. Returns the metrics, and where every rank can read the export until the run finishes.

    Args:
        build: Makes the untrained network, which has a `save` method.
        wrap: Makes the module that trains it, and holds it as `network`.
        metric: The one that the best step is chosen by.
    """
    with world.together():
        torch.manual_seed(config.seed)
        module = wrap(build())
    metrics: dict[str, float] = {"parameters": sum(weight.numel() for weight in module.parameters())}
    log.info("Training %.1fM parameters on %s: %s", metrics["parameters"] / 1e6, layout, plan)
    validation = SortedBatches(module.heldout, token_budget(config, layout))
    criteria = Criteria(score=f"val/{metric}")
    fitted = run.fit(
        module, plan.batches, validation, layout=layout, schedule=plan.schedule, criteria=criteria
    )
    del module
    folder = Path()
    with world.together():
        if world.rank() == 0:  # from the checkpoint, since the trained network may be sharded or in 16 bits
            network = build()
            fitted.checkpoint.fill(module_shards(network), prefix="network.")
            folder = run.export(network.save)
    return metrics | fitted.metrics, world.gather(folder)[0]
