"""From any recipe's config to the schedule that `fit` follows."""

from typing import Any

from rpgcm_cli.schemas.hrtune import HrtuneConfig
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.schemas.tasks import SupervisedConfig
from runkit.train.fit import Schedule

TrainingConfig = TrainConfig | SupervisedConfig | HrtuneConfig


def build_schedule(config: TrainingConfig, accumulation: int, **worked_out: Any) -> Schedule:
    """`worked_out` replaces keys of `trainer` that were left open."""
    settings = config.trainer.model_dump(include=set(Schedule.__dataclass_fields__)) | worked_out
    return Schedule(
        accumulation=accumulation, loader_workers=config.batch.workers, seed=config.seed, **settings
    )
