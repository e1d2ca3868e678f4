"""The type and range of the web pages' keys. Their meanings are in conf/app.yaml."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from runkit.paths import LocalPath
from workbench.schemas.common import Folders, ModelName, Section, Seed, listed
from workbench.schemas.llm import Llm
from workbench.schemas.solver import VirtualSolver

PageName = Literal["sentence", "evidence", "chat", "paper", "review", "answer"]


class ShownModel(Section):
    name: ModelName | None


class QuestionFiles(Section):
    path: Folders


class AppConfig(Section):
    name: str
    recipe: Literal["app"]
    run_dir: LocalPath
    dry_run: bool
    seed: Seed
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=1, lt=2**16)]
    pages: Annotated[list[PageName], BeforeValidator(listed), Field(min_length=1)]
    upload_mb: PositiveInt
    model: ShownModel
    llm: Llm | None
    solver: VirtualSolver
    data: QuestionFiles

    @field_validator("llm", mode="before")
    @classmethod
    def _none_until_named(cls, llm: dict[str, Any]) -> dict[str, Any] | None:
        if llm["model"] is None and llm["base_url"]:
            raise ValueError("base_url is set, so set llm.model to the server's name for the model")
        return None if llm["model"] is None else llm
