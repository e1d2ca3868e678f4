"""The solver's steps. Each is taken for all questions at once, so that the model gets whole batches."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from string import ascii_uppercase
from typing import Any, Literal

from closeread.llm import Rejection, Reply
from closeread.options import keeps_its_order
from closeread.passages import is_literary
from closeread.questions import Question
from closeread.solving import Choice, Chooser, Solution
from closeread.translating import translate
from closeread.virtual import prompts
from closeread.virtual.clauses import AmrClauses, Clauses, PunctuationClauses, Splitter, WholeOptions
from closeread.virtual.evidence import Curator, Evidence, check_size
from closeread.virtual.examples import Kind, worked_example
from closeread.virtual.polarity import asks_for_the_wrong_one
from runkit.errors import UserError

log = logging.getLogger(__name__)


@dataclass
class _Case:
    question: Question
    evidence: Evidence
    context: str
    details: dict[str, Any]
    example: str = ""
    answer: str = ""
    unanswered: str = ""


@dataclass
class Virtual:
    """conf/solver/virtual.yaml describes the settings."""

    chooser: Chooser
    curator: Curator
    splitter: Splitter = field(default_factory=PunctuationClauses)
    strategy: Literal["zero_shot", "one_shot", "chain_of_thought"] = "zero_shot"
    rotations: int = 3
    translate: bool = True
    translation_tokens: int = 2000
    background: Sequence[str] = ()
    _counts: Counter[str] = field(default_factory=Counter)

    @property
    def figures(self) -> dict[str, float]:
        quotes = self.curator.finder.counts
        figures = {f"virtual/{name}_n": float(count) for name, count in sorted(self._counts.items())}
        return figures | {"virtual/filtered_share": quotes["filtered"] / max(quotes["found"], 1)}

    def solve(self, questions: Sequence[Question]) -> list[Solution]:
        self._check(questions)
        clauses, translations, cases = self.splitter.split(questions), self._translations(questions), []
        for question, own in zip(questions, clauses, strict=True):
            made = None if question.translation else translations.get(question.passage)
            cases.append(self._case(question, own, made))
            if len(cases) % 100 == 0:
                log.info("Evidence for %d of %d questions", len(cases), len(questions))
        if self.strategy == "one_shot":
            self._choose_examples(cases)
        elif self.strategy == "chain_of_thought":
            self._score_clauses(cases)
        self._vote([case for case in cases if not case.answer])
        return [Solution(case.answer, case.unanswered, case.details) for case in cases]

    def preview(self, questions: Sequence[Question]) -> str:
        """Checks them all, and gives the first one's prompt without the parts that take a call."""
        self._check(questions)
        splitter = WholeOptions() if isinstance(self.splitter, AmrClauses) else self.splitter
        case = self._case(questions[0], splitter.split(questions)[0], None)
        return prompts.choice(case.context, case.question.stem, case.evidence.options, self.chooser.read)

    def _case(self, question: Question, clauses: Clauses, translation: str | Rejection | None) -> _Case:
        details: dict[str, Any] = {"asks_for_wrong": asks_for_the_wrong_one(question.stem)}
        if isinstance(translation, Rejection):
            details["untranslated"] = translation.cause
        elif translation:
            question, details["translation"] = replace(question, translation=translation), translation
        evidence = self.curator.curate(question, clauses)
        context = prompts.context(question, evidence, self.curator.finder.unit, self.background)
        return _Case(question, evidence, context, {"evidence": asdict(evidence)} | details)

    def _check(self, questions: Sequence[Question]) -> None:
        for question in questions:
            check_size(question)
        for kind in self.background:
            if not any(question.background.get(kind) for question in questions):
                raise UserError(f"solver.background: no question has {kind}: prepare.py job=crisis adds it")

    def _translations(self, questions: Sequence[Question]) -> dict[str, str | Rejection]:
        """Of the passages that lack one. A passage whose translation fails goes without, and is counted."""
        lacking = dict.fromkeys(q.passage for q in questions if not q.translation and is_literary(q.passage))
        if not self.curator.finder.translation_quotes or not lacking:
            return {}
        results = translate(lacking, self.chooser.llm, self.translation_tokens) if self.translate else {}
        lost = [result for result in results.values() if isinstance(result, Rejection)]
        if lost:
            log.warning("%d translation(s) could not be used. The first: %s", len(lost), lost[0].cause)
        self._counts.update(f"{result.kind}_calls" for result in lost if result.kind in ("failed", "cut"))
        made = len(results) - len(lost)
        self._counts.update(translated=made, untranslated=len(lacking) - made)
        return results

    def _count_loss(self, reply: Reply, lost: bool) -> None:
        self._counts.update(failed_calls=reply.status == "failed", cut_calls=lost and reply.status == "cut")

    def _count_abstention(self, choice: Choice) -> None:
        self._counts["abstentions"] += not choice.label
        self._count_loss(choice.reply, not choice.label)

    def _choose_examples(self, cases: Sequence[_Case]) -> None:
        """Where the model does not say, the question is taken for one on details, as most are."""
        asked = [prompts.kind(case.question, self.chooser.read) for case in cases]
        for case, choice in zip(cases, self.chooser.letters(asked, [2] * len(cases)), strict=True):
            kind: Kind = "summary" if choice.label == "A" else "detail"
            case.example = worked_example(kind, case.details["asks_for_wrong"])
            case.details["kind"] = {"kind": kind} | choice.details
            self._counts[f"kind_{kind if choice.label else 'unanswered'}"] += 1
            self._count_loss(choice.reply, not choice.label)

    def _score_clauses(self, cases: Sequence[_Case]) -> None:
        """An option's score is the share of its clauses that hold. A tie or an abstention decides nothing."""
        asked = [
            (case, index, clause.text, prompts.verdict(case.context, option, clause))
            for case in cases
            if not keeps_its_order(case.question)  # "all of the above" cannot be judged alone
            for index, option in enumerate(case.evidence.options)
            for clause in option.clauses or [option]
        ]
        choices = self.chooser.verdicts([prompt for *_, prompt in asked])
        for (case, index, clause, _), choice in zip(asked, choices, strict=True):
            verdict = {
                "clause": clause,
                "holds": int(choice.label) if choice.label else None,
            } | choice.details
            self._count_abstention(choice)
            case.details.setdefault("verdicts", {}).setdefault(ascii_uppercase[index], []).append(verdict)
        for case in cases:
            held = {
                letter: [v["holds"] for v in own] for letter, own in case.details.get("verdicts", {}).items()
            }
            if held and not any(None in own for own in held.values()):
                scores = {letter: Fraction(sum(own), len(own)) for letter, own in held.items()}
                case.details["scores"] = {letter: float(score) for letter, score in scores.items()}
                best = (min if case.details["asks_for_wrong"] else max)(scores.values())
                winners = [letter for letter, score in scores.items() if score == best]
                case.answer = winners[0] if len(winners) == 1 else ""
            self._counts["fell_back"] += not case.answer

    def _vote(self, cases: Sequence[_Case]) -> None:
        """A tie goes to the earliest order's vote. The later orders are asked only if they can change it."""
        enough = self.rotations // 2 + 1
        self._cast([(case, order) for case in cases for order in self._orders(case.question)[:enough]])
        undecided = [case for case in cases if max(_votes(case).values(), default=0) < enough]
        self._cast([(case, order) for case in undecided for order in self._orders(case.question)[enough:]])
        for case in cases:
            if votes := _votes(case):
                [(case.answer, most)], case.unanswered = votes.most_common(1), ""
                if len(leaders := sorted(letter for letter in votes if votes[letter] == most)) > 1:
                    case.details["tied"] = "".join(leaders)
                self._counts["tied"] += int("tied" in case.details)

    def _cast(self, ballots: Sequence[tuple[_Case, list[int]]]) -> None:
        asked = []
        for case, order in ballots:
            options = [case.evidence.options[index] for index in order]
            asked.append(
                prompts.choice(case.context, case.question.stem, options, self.chooser.read, case.example)
            )
        choices = self.chooser.letters(asked, [len(order) for _, order in ballots])
        for (case, order), choice in zip(ballots, choices, strict=True):
            shown = "".join(ascii_uppercase[index] for index in order)
            vote = shown[ascii_uppercase.index(choice.label)] if choice.label else None
            case.details.setdefault("votes", []).append({"order": shown, "vote": vote} | choice.details)
            case.unanswered = case.unanswered or choice.unanswered
            self._count_abstention(choice)

    def _orders(self, question: Question) -> list[list[int]]:
        count = len(question.options)
        turns = 1 if keeps_its_order(question) else min(self.rotations, count)
        return [[(index + turn) % count for index in range(count)] for turn in range(turns)]


def _votes(case: _Case) -> Counter[str]:
    return Counter(ballot["vote"] for ballot in case.details["votes"] if ballot["vote"])
