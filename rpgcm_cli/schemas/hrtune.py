"""The type and range of HR-tuning's keys. Their meanings are in conf/recipe/hrtune.yaml."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from rpgcm_cli.schemas.common import BaseTrainer, Fraction, ModelName, Names, Optimizer, RunConfig, Section
from runkit.files.paths import LocalPath


class ChatModel(Section):
    name: ModelName


class Lora(Section):
    rank: PositiveInt | None
    alpha: PositiveFloat


class Lessons(Section):
    path: LocalPath | None
    sets: Annotated[list[Literal["interpretation", "deduction"]], Field(min_length=1)]
    cite: bool
    test_year: int | None
    heldout: Fraction
    keep_copies: bool
    ignore: Names
    too_long: Literal["drop", "error"]


class PackedBatch(Section):
    length: Annotated[int, Field(ge=16)]
    size: Annotated[int, Field(ge=1, le=2**12)]
    tokens: PositiveInt | None
    workers: NonNegativeInt


class ScheduledOptimizer(Optimizer):
    schedule: Literal["linear", "cosine"]


class StepTrainer(BaseTrainer):
    max_steps: PositiveInt
    validate_every: PositiveInt


class HrtuneConfig(RunConfig):
    recipe: Literal["hrtune"]
    model: ChatModel
    lora: Lora
    data: Lessons
    batch: PackedBatch
    optimizer: ScheduledOptimizer
    trainer: StepTrainer
