"""The type and range of EVERGREEN's keys. Their meanings are in conf/recipe/evergreen.yaml."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rpgcm_cli.schemas.common import GitFiles, ModelName, Optimizer
from rpgcm_cli.schemas.tasks import Encoder, Sample, SupervisedConfig


class EvergreenModel(Encoder):
    selector: ModelName | None
    channels: PositiveInt
    kernel: Annotated[int, Field(ge=1, le=32)]
    layers: NonNegativeInt
    heads: PositiveInt

    @model_validator(mode="after")
    def _heads_divide_channels(self) -> Self:
        if self.channels % self.heads:
            raise ValueError("channels must be a multiple of heads")
        return self


class QuestionData(Sample):
    passage: Literal["original", "translation"]
    train_source: GitFiles
    test_source: GitFiles


class TwoRates(Optimizer):
    encoder_lr: PositiveFloat


class EvergreenConfig(SupervisedConfig):
    recipe: Literal["evergreen"]
    model: EvergreenModel
    data: QuestionData
    optimizer: TwoRates
