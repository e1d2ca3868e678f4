"""The types and sections that the kinds of run share, and the check of a config against its schema."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from runkit.errors import UserError
from runkit.files.paths import LocalPath
from runkit.files.text_files import known_encoding


def listed(value: object) -> object:
    """Hydra reads a label such as 1 or true as a number or a boolean."""
    values = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [str(item) if isinstance(item, int | float) else item for item in values]


Names = Annotated[list[str], BeforeValidator(listed)]
Name = Annotated[str, Field(pattern=r"^[\w][\w.-]*$")]
Folders = Annotated[list[LocalPath], BeforeValidator(listed)]
ModelName = Annotated[str, Field(min_length=1)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Encoding = Annotated[str, AfterValidator(known_encoding)]
Checked = TypeVar("Checked", bound=BaseModel)


def validate(schema: type[Checked], values: Any, prefix: str = "") -> Checked:
    """Check `values`, and name the first key that is wrong."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = (
            "no such key"
            if first["type"] == "extra_forbidden"
            else first["msg"].removeprefix("Value error, ")
        )
        key = ".".join(map(str, (prefix, *first["loc"]))).strip(".")
        given = "" if isinstance(first["input"], dict) else f"={first['input']}"
        raise UserError(f"{key}{given}: {cause}" if key else cause) from error


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class GitSource(Section):
    git: str
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
    folder: str


class GitFiles(GitSource):
    files: Annotated[Names, Field(min_length=1)]


class Optimizer(Section):
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    betas: tuple[Fraction, Fraction]
    warmup: Annotated[float, Field(ge=0, le=1)]
    clip: NonNegativeFloat


class BaseTrainer(Section):
    strategy: Literal["single", "ddp", "fsdp2", "zero2", "zero3"]
    offload: bool
    devices: PositiveInt | None
    nodes: PositiveInt | None
    accelerator: Literal["auto", "cpu", "cuda"]
    precision: Literal["auto", "bf16-mixed", "16-mixed", "32-true"]
    log_every: PositiveInt
    checkpoint_every: PositiveInt
    checkpoint_minutes: PositiveFloat | None
    keep_checkpoints: PositiveInt
    keep_best: bool
    export: Literal["last", "best"] | PositiveInt
    activation_checkpointing: bool
    deterministic: bool

    @property
    def placement(self) -> dict[str, Any]:
        """The arguments of `plan_layout`."""
        return self.model_dump(
            include={"strategy", "accelerator", "precision", "devices", "nodes", "offload"}
        )

    @field_validator("export", mode="before")
    @classmethod
    def _names_a_step(cls, value: object) -> object:
        if value not in ("last", "best") and not (type(value) is int and value > 0):
            raise ValueError("should be last, best or the number of a kept step")
        return value

    @model_validator(mode="after")
    def _suits_the_strategy(self) -> Self:
        if self.strategy == "single" and (self.devices or 1) * (self.nodes or 1) > 1:
            raise ValueError("several devices need trainer=ddp, fsdp2, zero2 or zero3")
        if self.offload and self.strategy not in ("zero2", "zero3"):
            raise ValueError("offload needs trainer=zero2 or zero3")
        return self

    @model_validator(mode="after")
    def _keeps_what_it_exports(self) -> Self:
        if self.export == "best" and not self.keep_best:
            raise ValueError("export=best needs keep_best=true")
        return self


class Logger(Section):
    wandb_project: str | None
    wandb_entity: str | None
    group: str | None
    tags: list[str]


class RunConfig(Section):
    name: str
    run_dir: LocalPath
    dry_run: bool
    seed: Seed
    encoding: Encoding
    logger: Logger
