"""The type and range of the keys of an LLM, and of scoring it on an exam. Their meanings are in conf/."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from closeread.llm.credentials import checked_url, read_key
from rpgcm_cli.schemas.common import (
    Encoding,
    Folders,
    GitSource,
    ModelName,
    Name,
    Names,
    RunConfig,
    Section,
    Seed,
)
from rpgcm_cli.schemas.solver import SolverConfig
from runkit.files.paths import LocalPath


class Llm(Section):
    model: ModelName
    base_url: str | None
    api_key_env: str
    concurrency: PositiveInt
    requests_per_minute: PositiveFloat | None
    retries: NonNegativeInt
    timeout: PositiveFloat
    extra_body: dict[str, Any]
    batch_tokens: PositiveInt
    accelerator: Literal["auto", "cpu", "cuda"]
    precision: Literal["auto", "bf16-mixed", "16-mixed", "32-true"]
    cache: LocalPath | None
    batch: LocalPath | None = None
    max_tokens: PositiveInt
    reasoning_tokens: NonNegativeInt = 8192
    temperature: NonNegativeFloat
    top_p: Annotated[float, Field(gt=0, le=1)]

    @model_validator(mode="after")
    def _holds_no_key(self) -> Self:
        """Here, before the config is saved anywhere."""
        key = read_key(self.api_key_env)
        if self.base_url is not None:
            checked_url(self.base_url, key)
        return self


class BuildConfig(Section):
    """What the builders of benchmarks share."""

    name: str
    job: str
    run_dir: LocalPath
    dry_run: bool
    seed: Seed
    encoding: Encoding


class Exam(Section):
    name: Name
    reader: Literal["hrbench", "gaokao", "ac_eval", "questions"]
    head: Literal["letters"]
    multiple: bool
    files: Annotated[list[Annotated[Names, Field(min_length=1)]], Field(min_length=1)]
    folder: str | None
    test_year: int | None
    by: Names
    source: GitSource | None
    paper: dict[str, float] | None
    paper_subsets: dict[str, dict[str, float]]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.test_year is not None and self.reader != "hrbench":
            raise ValueError("only reader=hrbench is split by year")
        return self


class ExamData(Section):
    path: LocalPath | None
    max_test: PositiveInt | None


class AskConfig(RunConfig):
    recipe: Literal["ask"]
    task: Exam
    llm: Llm
    solver: SolverConfig
    data: ExamData
    against: Folders
