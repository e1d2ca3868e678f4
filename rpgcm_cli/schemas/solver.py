"""The type and range of the `solver` keys. Their meanings are in conf/solver/."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from rpgcm_cli.schemas.common import ModelName, Section, validate
from runkit.files.paths import LocalPath


class DirectSolver(Section):
    name: Literal["direct"] = "direct"
    read: Literal["text", "logprobs"] = "text"


class VirtualSolver(Section):
    name: Literal["virtual"]
    read: Literal["text", "logprobs"]
    evidence: Literal["stretch", "nearest"]
    encoder: ModelName | None
    pooling: Literal["mean", "cls"]
    overlap: Annotated[float, Field(ge=0, le=1)]
    unit: Literal["sentence", "phrase"]
    max_distance: Annotated[float, Field(ge=0, le=2)] | None
    passage_quotes: NonNegativeInt
    translation_quotes: NonNegativeInt
    translate: bool
    translation_tokens: Annotated[int, Field(ge=64, le=2**20)]
    clauses: Literal["none", "punctuation", "file", "amr"]
    clause_file: LocalPath | None
    amr_triples: LocalPath | None
    amr_sentences: LocalPath | None
    dictionary: LocalPath | None
    notes: PositiveInt
    background: list[Literal["people", "offices", "eras", "dynasty"]]
    strategy: Literal["zero_shot", "one_shot", "chain_of_thought"]
    rotations: PositiveInt

    @model_validator(mode="after")
    def _has_its_files(self) -> Self:
        for key, way in (("clause_file", "file"), ("amr_triples", "amr"), ("amr_sentences", "amr")):
            if self.clauses == way and getattr(self, key) is None:
                raise ValueError(f"clauses={way} needs solver.{key}")
            if self.clauses == "punctuation" and getattr(self, key):
                raise ValueError(f"{key} is only read with solver.clauses={way}")
        if self.overlap == 0 and self.encoder is None:
            raise ValueError("overlap=0 needs solver.encoder")
        return self


def _checked(values: object) -> object:
    """By its name, so that an error gives the key as the user typed it."""
    if not isinstance(values, dict):
        return values or DirectSolver()
    return validate(VirtualSolver if values.get("name") == "virtual" else DirectSolver, values, "solver")


SolverConfig = Annotated[DirectSolver | VirtualSolver, BeforeValidator(_checked)]
