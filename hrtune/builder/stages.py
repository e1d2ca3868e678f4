"""What the builder's steps share: their names, their settings, and the way in which they ask the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from closeread.ledger import FAILED, REASONS, Ledger
from closeread.llm import Asker, Rejection
from closeread.llm.asker import Form

STAGES = TRUE_STAGE, WORK_STAGE, FALSE_STAGE, CHECK_STAGE = (
    "true_options",
    "attributions",
    "false_options",
    "checked_options",
)
STAGE_NAMES = {  # for people who do not read metrics.json
    "papers": "Papers",
    TRUE_STAGE: "Conclusions found in the paper",
    WORK_STAGE: "Authors and titles of sources",
    FALSE_STAGE: "False options",
    CHECK_STAGE: "Options checked against their sources",
    "questions": "Questions",
    "review": "Questions after review",
    "chains": "Reasoning after review",
}

Progress = Callable[[str, int, int], None]  # the step in plain words, its replies so far, and how many in all


@dataclass(frozen=True)
class Rules:
    """conf/build/hrbench.yaml has their meanings."""

    questions: int  # for each paper
    false_options: Literal["unsupported", "contradicted"]
    part_characters: int
    option_similarity: float
    source_similarity: float
    true_tries: int
    false_tries: int
    check_tries: int


class Fault(NamedTuple):
    reason: str  # a fixed phrase
    detail: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"

    def of(self, claim: str) -> "Fault":
        return Fault(self.reason, f"{self.detail} (in: {claim})")


@dataclass(frozen=True)
class Build:
    asker: Asker
    rules: Rules
    ledger: Ledger
    seed: int
    progress: Progress | None = None

    def fill(
        self,
        step: str,
        prompts: Sequence[str],
        form: type[Form],
        check: Callable[[int, Form], Fault | str | None],
        tries: int,
    ) -> list[Form | Fault]:
        def cause(index: int, reply: Form) -> str | None:
            return str(fault) if (fault := check(index, reply)) else None

        if not prompts:
            return []
        if self.progress:
            self.asker.client.watch = partial(self.progress, step)
            self.progress(step, 0, len(prompts))
        replies = self.asker.fill(prompts, form, cause, tries)
        return [_as_fault(reply) if isinstance(reply, Rejection) else reply for reply in replies]

    @property
    def failed(self) -> set[str]:
        """The papers with a failed call. A question is final, so none is made from what an outage left."""
        return {row["item"] for row in self.ledger.dropped if row["reason"] == FAILED}


def _as_fault(rejection: Rejection) -> Fault:
    if rejection.kind == "unfit":
        reason, _, detail = rejection.cause.partition(": ")
        return Fault(reason, detail)
    return Fault(REASONS[rejection.kind], rejection.cause)
