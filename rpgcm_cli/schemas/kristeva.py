"""The type and range of the keys of KRISTEVA's builder and task. Their meanings are in conf/."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from rpgcm_cli.schemas.common import Folders, ModelName, Name, RunConfig, Section
from rpgcm_cli.schemas.llm import BuildConfig, ExamData, Llm
from runkit.files.paths import LocalPath


class Essays(Section):
    path: LocalPath
    min_grade: Annotated[float, Field(ge=0, le=100)]
    out_of: PositiveFloat | None
    passing_letters: list[Annotated[str, Field(pattern="^[A-Fa-f][+-]?$")]]
    private_names: list[str]
    public_names: list[str]
    part_characters: Annotated[int, Field(ge=200)]


class BuildKristevaConfig(BuildConfig):
    recipe: Literal["build_kristeva"]
    llm: Llm
    data: Essays
    distractor_model: ModelName | None
    drop_reviewed: bool
    tries: Annotated[int, Field(ge=1, le=20)]


class CloseReading(Section):
    name: Name
    head: Literal["json"]
    min_reviewers: NonNegativeInt
    drop_dependents: bool
    paper: dict[str, dict[str, float]] | None


class KristevaConfig(RunConfig):
    recipe: Literal["kristeva"]
    task: CloseReading
    llm: Llm
    data: ExamData
    against: Folders
