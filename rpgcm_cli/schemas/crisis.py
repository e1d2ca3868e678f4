"""The type and range of the CRISIS builder's keys. Their meanings are in conf/build/crisis.yaml."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from rpgcm_cli.schemas.common import GitFiles, Section
from rpgcm_cli.schemas.llm import BuildConfig, Llm
from runkit.files.paths import LocalPath

Share = Annotated[float, Field(gt=0, lt=0.5)]


class PublicSource(GitFiles):
    name: str
    path: LocalPath | None
    reader: Literal["questions", "gaokao"] = "questions"


class CrisisData(Section):
    path: LocalPath | None
    sources: list[str] | None
    exclude: Annotated[Literal["crisis"] | LocalPath | None, Field(union_mode="left_to_right")]
    max_questions: PositiveInt | None


class Shares(Section):
    dev: Share
    test: Share


class BuildCrisisConfig(BuildConfig):
    recipe: Literal["build_crisis"]
    data: CrisisData
    drop: list[Literal["modern", "verse", "punctuation", "facts", "words", "lists"]]
    annotate: list[Literal["difficulty", "translation", "people", "offices", "eras", "dynasty"]]
    split: Shares
    llm: Llm | None
    sources: dict[str, PublicSource]
    crisis: PublicSource

    @property
    def chosen(self) -> list[str]:
        """The keys of the public sources that are read."""
        if self.data.sources is None:
            return [] if self.data.path else list(self.sources)
        return list(dict.fromkeys(self.data.sources))

    @model_validator(mode="before")
    @classmethod
    def _may_have_no_llm(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values | {"llm": None} if values["llm"]["model"] is None else values

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if unknown := [name for name in self.chosen if name not in self.sources]:
            raise ValueError(f"data.sources has {unknown[0]}, and there are {', '.join(self.sources)}")
        if not self.chosen and not self.data.path:
            raise ValueError("there is nothing to read: set data.path or data.sources")
        if idle := [name for name, source in self.sources.items() if source.path and name not in self.chosen]:
            raise ValueError(f"sources.{idle[0]}.path would not be read: add {idle[0]} to data.sources")
        if self.annotate and self.llm is None and not self.dry_run:
            raise ValueError("set llm.model, or 'annotate=[]' to build without difficulty and augmentations")
        return self
