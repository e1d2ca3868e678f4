"""The type and range of the web pages' keys. Their meanings are in conf/app.yaml."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from rpgcm_cli.schemas.common import Encoding, Folders, ModelName, Section, Seed, listed
from rpgcm_cli.schemas.llm import Llm
from rpgcm_cli.schemas.solver import VirtualSolver
from runkit.files.paths import LocalPath

PageName = Literal["read", "sentence", "evidence", "chat", "paper", "review", "answer"]


class ShownModel(Section):
    name: ModelName | None


class ReadingModels(Section):
    models: LocalPath | None
    punctuator: LocalPath | None
    words: LocalPath | None
    entities: LocalPath | None
    loans: LocalPath | None


class QuestionFiles(Section):
    path: Folders


class AppConfig(Section):
    name: str
    recipe: Literal["app"]
    run_dir: LocalPath
    dry_run: bool
    seed: Seed
    encoding: Encoding
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=1, lt=2**16)]
    pages: Annotated[list[PageName], BeforeValidator(listed), Field(min_length=1)]
    upload_mb: PositiveInt
    read: ReadingModels
    model: ShownModel
    llm: Llm | None
    solver: VirtualSolver
    data: QuestionFiles

    @field_validator("llm", mode="before")
    @classmethod
    def _none_until_named(cls, llm: dict[str, Any]) -> dict[str, Any] | None:
        if llm["model"] is None and llm["base_url"]:
            raise ValueError("base_url is set, so set llm.model to the server's name for the model")
        if llm.get("batch"):
            raise ValueError("the pages need each reply at once, so unset llm.batch")
        return None if llm["model"] is None else llm
