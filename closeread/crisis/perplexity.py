"""How unusual a passage's wording is among the others: the paper's equations 4 and 5, over characters."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from closeread.letters import letters
from closeread.questions import Question


def perplexities(passages: Collection[str]) -> dict[str, float]:
    """Under bigrams with one added to each count, from these passages without their punctuation."""
    texts = {passage: f"^{letters(passage)}" for passage in passages}
    pairs = Counter(pair for text in texts.values() for pair in pairwise(text))
    firsts = Counter(first for text in texts.values() for first in text[:-1])
    size = len({second for _, second in pairs})
    return {
        passage: math.exp(fmean(math.log((firsts[a] + size) / (pairs[a, b] + 1)) for a, b in pairwise(text)))
        for passage, text in texts.items()
    }


def with_deciles(questions: Sequence[Question]) -> list[Question]:
    """Decile 1 has the lowest perplexity. The questions on a passage share one."""
    values = perplexities({question.passage for question in questions})
    deciles: dict[float, int] = {}
    for rank, value in enumerate(sorted(values[question.passage] for question in questions)):
        deciles.setdefault(value, 1 + 10 * rank // len(questions))
    tags = {p: {"perplexity": f"{v:.1f}", "perplexity_decile": str(deciles[v])} for p, v in values.items()}
    return [replace(question, tags={**question.tags, **tags[question.passage]}) for question in questions]
