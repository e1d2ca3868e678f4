"""Questions of four options, dealt so that the number of true ones and their letters tell nothing."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from hrtune.builder.claims import Option
from hrtune.builder.forms import as_rows
from hrtune.hrbench import STEM, HistoryQuestion

LETTERS = "ABCD"


@dataclass
class Draft:
    """A question before its options have letters."""

    paper: str
    year: int | None
    sources: list[str]
    options: list[Option]
    spare: Sequence[str] = ()  # the paper's other sources
    stem: str = STEM

    def claims(self, but: int | None = None) -> list[str]:
        return [option.claim for place, option in enumerate(self.options) if place != but]

    def lots(self, seed: int, purpose: str = "") -> random.Random:
        """The same in every run, so that a job which goes on asks what it asked before."""
        return random.Random(f"{seed} {purpose} {self.claims()} {self.sources}")


def true_counts(drafts: Sequence[Draft], earlier: Sequence[HistoryQuestion], seed: int) -> list[int]:
    """Each takes the number of true options that is rarest so far in its year."""
    in_year = Counter((question.year, len(question.answer)) for question in earlier)
    in_all = Counter(len(question.answer) for question in earlier)
    counts = []
    for draft in drafts:
        numbers = draft.lots(seed, "count").sample(range(1, len(LETTERS) + 1), len(LETTERS))
        counts.append(count := min(numbers, key=lambda n: (in_year[draft.year, n], in_all[n])))
        in_year[draft.year, count] += 1
        in_all[count] += 1
    return counts


def deal(drafts: Sequence[Draft], earlier: Sequence[HistoryQuestion], seed: int) -> list[HistoryQuestion]:
    """Each takes the answer that is rarest so far, among those with its number of true options."""
    answers = Counter(question.answer for question in earlier)
    questions = []
    for draft in drafts:
        lots = draft.lots(seed, "letters")
        shuffled = lots.sample(draft.options, len(LETTERS))
        true, false = [o for o in shuffled if o.is_true], [o for o in shuffled if not o.is_true]
        answer = min(
            map("".join, combinations(LETTERS, len(true))), key=lambda a: (answers[a], lots.random())
        )
        answers[answer] += 1
        options = {letter: (true if letter in answer else false).pop().argument for letter in LETTERS}
        claims = tuple(option.claim for option in options.values())
        chains = tuple(
            as_rows(option.steps, (letter, letter in answer)) for letter, option in options.items()
        )
        questions.append(
            HistoryQuestion(tuple(draft.sources), claims, answer, chains, draft.stem, draft.paper, draft.year)
        )
    return questions
