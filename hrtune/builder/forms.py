"""The JSON that the model is asked for, and the paper's rules for a chain."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from hrtune.builder.blocks import tidy
from hrtune.chains import Premise, Row, format_chain, parse_chain
from runkit.errors import UserError

FEWEST, MOST = 2, 4  # premises of a step, and sources of a true option
MAX_STEPS = 5  # four deductions, and the conclusion

_NUMBERED = re.compile(
    r"(?:史料|材料|推论)\s*\d|选项\s*[A-D]|第[一二三四五六七八九十\d]+[则条段份](?:史料|材料|引文|记载)"
    r"|[史材]料(?:[二三四五六七八九①-⑳]|一(?![致方般直律再样同并旦度向起概经贯定]))"
)

Text = Annotated[str, Field(max_length=500), AfterValidator(tidy)]
# True and false ones come from different prompts, so a habit of punctuation would tell them apart.
Claim = Annotated[
    str, AfterValidator(lambda text: text and tidy(text).rstrip("。.．；;，,") + "。"), Field(max_length=500)
]


class Ground(BaseModel):
    """A source and what it shows, or else an earlier step."""

    source: int | None = None
    shows: Text | None = None
    step: int | None = None


class Step(BaseModel):
    premises: list[Ground]
    conclusion: Text


class Argument(BaseModel):
    claim: Claim
    steps: list[Step]


def _undashed(work: str) -> str:
    return work.lstrip("—- ")


class Citation(BaseModel):
    quote: Annotated[str, Field(max_length=2000)]
    work: Annotated[Text, BeforeValidator(lambda text: text or ""), AfterValidator(_undashed)] = ""


class Viewpoint(Argument):
    sources: list[Citation]


class Viewpoints(BaseModel):
    viewpoints: Annotated[list[Viewpoint], Field(max_length=12)]


class Guess(BaseModel):
    probability: Annotated[float, Field(ge=0, le=100)]


class Gap(BaseModel):
    analysis: str
    follows: bool
    steps: Annotated[list[Step], BeforeValidator(lambda steps: steps or [])] = []


class Verdict(BaseModel):
    analysis: str
    verdict: Literal["keep", "revise", "reject"]
    claim: Claim | None = None
    steps: list[Step] | None = None

    @model_validator(mode="after")
    def _has_its_revision(self) -> Self:
        if self.verdict == "revise" and not (self.claim or self.steps):
            raise ValueError("revise needs a new claim, new steps or both")
        return self


def as_rows(steps: Sequence[Step], verdict: tuple[str, bool]) -> tuple[Row, ...]:
    def premise(ground: Ground) -> Premise:
        if ground.source is None:
            return Premise("", deductions=(ground.step or 0,))
        return Premise(ground.shows or "", (ground.source,))

    rows = [(tuple(map(premise, step.premises)), step.conclusion) for step in steps]
    return (*(Row(*row, number) for number, row in enumerate(rows[:-1], 1)), Row(*rows[-1], None, verdict))


def renumbered(steps: Sequence[Step], numbers: Sequence[int]) -> list[Step]:
    """`numbers` has the new number of each source."""

    def ground(old: Ground) -> Ground:
        return old if old.source is None else Ground(source=numbers[old.source - 1], shows=old.shows)

    return [Step(premises=[*map(ground, step.premises)], conclusion=step.conclusion) for step in steps]


def cited(steps: Sequence[Step]) -> set[int]:
    return {ground.source for step in steps for ground in step.premises if ground.source is not None}


def chain_fault(argument: Argument, sources: int) -> str | None:
    """The first rule that it breaks, in words for the model."""
    steps = argument.steps
    if not re.search(r"\w", argument.claim):
        return "the claim is empty"
    if not 1 <= len(steps) <= MAX_STEPS:
        return f"it has {len(steps)} steps, and needs 1 to {MAX_STEPS}"
    for number, step in enumerate(steps, 1):
        if not FEWEST <= len({(g.source, g.step) for g in step.premises}) <= len(step.premises) <= MOST:
            return f"step {number} needs {FEWEST} to {MOST} premises from different sources or steps"
        for ground in step.premises:
            if (ground.source is None) == (ground.step is None) or (ground.step is None and not ground.shows):
                return f"each premise of step {number} needs either source and shows, or step"
            if ground.source is not None and not 1 <= ground.source <= sources:
                return f"step {number} cites source {ground.source}, and there are {sources}"
            if ground.step is not None and not 1 <= ground.step < number:
                return f"step {number} cites step {ground.step}, which does not come before it"
    if unused := set(range(1, len(steps))) - {ground.step for step in steps for ground in step.premises}:
        return f"no later step uses step {min(unused)}"
    rows = as_rows(steps, ("A", True))
    if found := _NUMBERED.search("|".join([argument.claim, *(row.prose for row in rows)])):
        return f"its prose says {found[0]}, but numbers change later: cite only in source and step"
    try:
        is_kept = parse_chain([("", line) for line in format_chain(rows).split("\n")], sources) == rows
    except UserError:
        is_kept = False
    return None if is_kept else "each shows and conclusion must be a plain sentence, with no arrow or bullet"
