"""The type and range of the keys of prompting an LLM on a task or a suite. Their meanings are in conf/."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rpgcm_cli.schemas.llm import Llm
from rpgcm_cli.schemas.tasks import SuiteConfig

PAPER_SHOTS = 2


class FewshotConfig(SuiteConfig):
    recipe: Literal["fewshot"]
    llm: Llm
    shots: Annotated[int, Field(ge=0, le=64), BeforeValidator(lambda n: PAPER_SHOTS if n is None else n)]
