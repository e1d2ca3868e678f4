"""The examples to which an LLM gave no answer. They count as wrong, and are reported apart."""

import logging
from collections import Counter
from collections.abc import Sequence

from runkit.errors import UserError
from runkit.predictions import Prediction

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.8


class Unanswered:
    """A prediction's `details["unanswered"]` says why it has none."""

    def __init__(self, predictions: Sequence[Prediction]) -> None:
        causes = Counter(row.details.get("unanswered") for row in predictions)
        self._total = len(predictions)
        self.counts = {kind: causes[kind] for kind in ("unreadable", "cut", "failed")}

    @property
    def metrics(self) -> dict[str, float]:
        return {f"{kind}_n": count for kind, count in self.counts.items()}

    @property
    def notes(self) -> list[str]:
        return [f"{count:,} {kind}" for kind, count in self.counts.items() if count]

    def refuse_if_nearly_all(self, task: str) -> None:
        """A score near 0 would pass for the model's."""
        cut, failed = self.counts["cut"], self.counts["failed"]
        if failed == self._total:
            raise UserError(f"{task}: every call failed, so there is no score: see the warning above")
        if cut + failed >= _NEARLY_ALL * self._total:
            advice = "raise llm.max_tokens" if cut >= failed else "see the warning above"
            raise UserError(
                f"{task}: of {self._total:,} replies, {cut:,} were cut before an answer and {failed:,} "
                f"failed, so there is no score: {advice}"
            )

    def advise(self, cut: bool = False, failed: bool = False) -> None:
        """`cut` and `failed` tell of other calls, such as a solver's earlier steps."""
        if cut or self.counts["cut"]:
            log.info("Some replies were cut before an answer: raise llm.max_tokens")
        if failed or self.counts["failed"]:
            log.info("Some calls failed: the same command tries them again")
