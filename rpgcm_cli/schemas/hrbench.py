"""The type and range of the keys of the HRBench builder. Their meanings are in conf/build/hrbench.yaml."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from rpgcm_cli.schemas.common import Section
from rpgcm_cli.schemas.llm import BuildConfig, Llm
from runkit.files.paths import LocalPath

Share = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1, le=20)]


class Papers(Section):
    path: LocalPath
    year: Annotated[int, Field(ge=1900, le=2099)] | None
    year_table: LocalPath | None
    part_characters: Annotated[int, Field(ge=200)]


class Similarity(Section):
    options: Share
    sources: Share


class Tries(Section):
    true_options: Count
    false_options: Count
    check: Count


class Reviewing(Section):
    min_reviewers: NonNegativeInt
    min_reliability: Annotated[int, Field(ge=1, le=3)]


class BuildHrbenchConfig(BuildConfig):
    recipe: Literal["build_hrbench"]
    llm: Llm
    data: Papers
    questions_per_paper: Annotated[int, Field(ge=1, le=10)]
    false_options: Literal["unsupported", "contradicted"]
    similarity: Similarity
    tries: Tries
    review: Reviewing
