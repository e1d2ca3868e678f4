"""The type and range of pretraining's keys. Their meanings are in conf/."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rpgcm_cli.schemas.common import BaseTrainer, Fraction, Optimizer, RunConfig, Section
from runkit.errors import UserError
from runkit.files.paths import LocalPath


class Architecture(Section):
    """The keys of `model` that are fields of `RpgcmConfig`."""

    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    intermediate_size: PositiveInt
    pre_norm: bool
    hidden_dropout_prob: Fraction
    attention_probs_dropout_prob: Fraction
    initializer_range: PositiveFloat
    max_position_embeddings: Annotated[int, Field(ge=64)]  # a loan's sentence takes 63
    position_encoding: Literal["learned", "rotary"]
    position_unit: Literal["character", "piece"]
    pool_pieces: bool | Literal["embedding"]
    composed_size: PositiveInt
    glyph: bool
    pinyin: bool
    pinyin_size: PositiveInt
    fusion: Literal["dynamic", "sum", "concat"]
    fusion_layers: list[int] | None
    fusion_rank: PositiveInt


class Model(Architecture):
    backbone: str | None
    new_head: bool
    variants: bool
    piece_start: Literal["characters", "random"]
    position_start: Literal["extend", "interpolate"]
    resnet: str | None
    freeze_resnet: bool

    @model_validator(mode="before")
    @classmethod
    def _freezes_by_default(cls, values: Any) -> Any:
        """The head of a model by character needs every character's glyph in every step."""
        if isinstance(values, dict) and values.get("freeze_resnet", False) is None:
            return values | {"freeze_resnet": values.get("pool_pieces") == "embedding"}
        return values

    @property
    def by_character(self) -> bool:
        return self.pool_pieces == "embedding"

    @property
    def architecture(self) -> dict[str, Any]:
        settings = self.model_dump(include=set(Architecture.model_fields))
        if self.fusion_layers is None:
            middle = self.num_hidden_layers // 2
            settings["fusion_layers"] = [middle] if middle and not self.by_character else []
        if self.by_character:
            settings |= {"by_character": True, "pool_pieces": False, "tie_word_embeddings": True}
            # No stock architecture has both rotary positions and token types with normalisation first.
            settings["type_vocab_size"] = 0 if self.position_encoding == "rotary" else 2
        return settings


class Tokenizer(Section):
    method: Literal["bpe", "wordpiece", "unigram", "characters"]
    size: Annotated[int, Field(ge=500)]
    weighting: Literal["types", "tokens"]
    predicted: PositiveInt | None


class Glyphs(Section):
    outlines: LocalPath | None
    kaiti: LocalPath | None
    latin: LocalPath | None


class Masking(Section):
    rate: Annotated[float, Field(gt=0, le=0.5)]
    word: NonNegativeFloat
    character: NonNegativeFloat
    piece: NonNegativeFloat
    collapse: bool
    cross_rate: Annotated[float, Field(ge=0, le=0.1)]
    row_dropout: Fraction

    @model_validator(mode="after")
    def _has_a_level(self) -> Self:
        if not self.word + self.character + self.piece:
            raise ValueError("word, character and piece cannot all be 0")
        return self


class Loans(Section):
    source: str
    per_row: NonNegativeFloat
    negatives: Annotated[int, Field(ge=1, le=256)]
    temperature: PositiveFloat


class Loss(Section):
    mlm: NonNegativeFloat
    loan: NonNegativeFloat
    cross: NonNegativeFloat
    sampled_classes: Annotated[int, Field(ge=64)] | None


class Batch(Section):
    length: Annotated[int, Field(ge=16)]
    rows: Annotated[int, Field(ge=1, le=2**20)]
    micro_rows: PositiveInt | None
    short_steps: NonNegativeInt
    short_length: Annotated[int, Field(ge=16)]
    workers: NonNegativeInt

    @property
    def rows_at_once(self) -> int:
        """The most, up to `micro_rows`, that divide a step evenly."""
        return max(
            n for n in range(1, min(self.micro_rows or self.rows, self.rows) + 1) if self.rows % n == 0
        )

    def on(self, ranks: int) -> Self:
        """The same step, with micro-batches that divide evenly among the ranks."""
        if self.rows % ranks:
            raise UserError(f"batch.rows={self.rows} must be a multiple of the number of ranks, {ranks}")
        one_rank = self.model_copy(update={"rows": self.rows // ranks})
        return self.model_copy(update={"micro_rows": one_rank.rows_at_once})

    def accumulation(self, ranks: int) -> int:
        """Each rank's micro-batches in a step."""
        return self.rows // ranks // self.on(ranks).rows_at_once


class Validation(Section):
    rows: NonNegativeInt
    baselines: bool


class PretrainOptimizer(Optimizer):
    name: Literal["adamw", "muon"]
    muon_lr: PositiveFloat
    cooldown: Annotated[float, Field(gt=0, le=1)]


class Trainer(BaseTrainer):
    max_steps: NonNegativeInt
    validate_every: PositiveInt
    check_memory: bool


class Showcase(Section):
    masks: list[Annotated[str, Field(pattern=r"\[MASK\]")]]
    picture: Annotated[str, Field(min_length=1, max_length=40)] | None


class TrainConfig(RunConfig):
    recipe: Literal["pretrain"]
    model: Model
    tokenizer: Tokenizer
    glyphs: Glyphs
    data: dict[str, Any]  # checked by the corpus pipeline
    masking: Masking
    loans: Loans
    loss: Loss
    batch: Batch
    validation: Validation
    optimizer: PretrainOptimizer
    trainer: Trainer
    showcase: Showcase

    @model_validator(mode="after")
    def _fits_the_positions(self) -> Self:
        if self.batch.length > (limit := self.model.max_position_embeddings):
            raise ValueError(
                f"batch.length={self.batch.length} exceeds model.max_position_embeddings={limit}"
            )
        return self

    @model_validator(mode="after")
    def _can_run_its_optimizer(self) -> Self:
        if self.optimizer.name == "muon" and self.trainer.strategy in ("zero2", "zero3"):
            raise ValueError(
                "optimizer.name=muon needs whole matrices, which ZeRO does not keep: "
                "set trainer=fsdp2 or ddp, or optimizer.name=adamw"
            )
        return self

    @model_validator(mode="after")
    def _pools_only_what_it_can(self) -> Self:
        if self.model.pool_pieces and self.model.position_unit == "piece":
            raise ValueError("model.position_unit=piece needs model.pool_pieces=false")
        if self.model.pool_pieces and not self.masking.collapse:  # one state cannot name several pieces
            raise ValueError("masking.collapse=false needs model.pool_pieces=false")
        if self.model.by_character and (self.masking.piece or self.model.piece_start == "random"):
            key = "masking.piece" if self.masking.piece else "model.piece_start=random"
            raise ValueError(f"{key} needs tokens that are pieces: set model.pool_pieces=true or false")
        return self


class PrepareConfig(TrainConfig):
    job: Literal["assets", "corpus", "tokenizer"]
    shard: NonNegativeInt
    shards: PositiveInt

    @model_validator(mode="after")
    def _names_a_shard(self) -> Self:
        if self.shard >= self.shards:
            raise ValueError(f"shard={self.shard} counts from 0, and must be below shards={self.shards}")
        return self
