"""From any recipe's config to the schedule that `fit` follows."""

from typing import Any

from runkit.fit import Schedule
from workbench.schemas.hrtune import HrtuneConfig
from workbench.schemas.pretrain import TrainConfig
from workbench.schemas.tasks import SupervisedConfig


def build_schedule(
    config: TrainConfig | SupervisedConfig | HrtuneConfig, accumulation: int, **worked_out: Any
) -> Schedule:
    """`worked_out` replaces keys of `trainer` that were left open."""
    settings = config.trainer.model_dump(include=set(Schedule.__dataclass_fields__)) | worked_out
    return Schedule(
        accumulation=accumulation, loader_workers=config.batch.workers, seed=config.seed, **settings
    )
