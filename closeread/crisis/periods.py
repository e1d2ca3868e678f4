"""When a passage's story takes place: one of the paper's 14 dynasties, and one of its three periods."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import yaml

from closeread.letters import simplified
from closeread.questions import Question

PERIODS = ("ancient", "middle", "near_ancient")

_TABLE: dict[str, dict[str, Any]] = yaml.safe_load(Path(__file__).with_name("dynasties.yaml").read_bytes())
DYNASTIES: dict[str, str] = {name: row["period"] for name, row in _TABLE.items()}  # oldest first

_YEAR = "[元一二三四五六七八九十]{1,3}[年载]|[初末中间]|年间|[甲乙丙丁戊己庚辛壬癸][子丑寅卯辰巳午未申酉戌亥]"
# For each kind of sign, where it counts and its votes. A passage alludes to many people, but seldom to dates.
_SIGNS = {
    "works": (r"自\W{0,2}《\s*(%s)[》·•・.．‧\s卷]", 12),
    "reigns": (f"(%s)(?:{_YEAR})", 4),
    "words": ("(%s)", 1),
}
_ALLUDED = 0.5  # the share of its votes that an ancient word has: every later age quotes them


def period_of(question: Question) -> str | None:
    """From its `period` tag, else its dynasty, else its passage. None if nothing tells."""
    return question.tags.get("period") or DYNASTIES.get(dynasty_of(question) or "")


def dated(question: Question) -> Question:
    """With the tags `period` and `dynasty`, and `period_by`: given, dynasty (in its background) or signs."""
    period, dynasty = period_of(question), dynasty_of(question)
    if period is None:
        return question
    basis = "dynasty" if named_dynasty(question.background.get("dynasty", "")) else "signs"
    tags = {"period": period, "period_by": "given" if question.tags.get("period") else basis}
    tags |= {"dynasty": dynasty} if dynasty and DYNASTIES[dynasty] == period else {}
    return replace(question, tags={**question.tags, **tags})


def dynasty_of(question: Question) -> str | None:
    return named_dynasty(question.background.get("dynasty", "")) or estimate_dynasty(question.passage)


def named_dynasty(text: str) -> str | None:
    """The first that a short answer names, as 北宋 or 故事发生在唐朝 does."""
    pattern, holders = _index("names", "(%s)")
    text = simplified(text).strip()
    # One character alone is often part of another word, as in 不明 and 公元.
    names = (m[1] for m in pattern.finditer(text) if len(m[1]) > 1 or text[m.end() :][:1] in ("朝", "代"))
    name = text if text in holders else next(names, None)
    return holders[name][0] if name else None


@lru_cache(maxsize=2**14)
def estimate_dynasty(passage: str) -> str | None:
    """The dynasty with the most votes in the period with the most. A tie goes to the later one."""
    votes = dict.fromkeys(reversed(DYNASTIES), 0.0)
    for dynasty, weight in _votes(simplified(passage)):
        votes[dynasty] += weight
    period = max(reversed(PERIODS), key=lambda p: sum(votes[d] for d in votes if DYNASTIES[d] == p))
    best = max((dynasty for dynasty in votes if DYNASTIES[dynasty] == period), key=votes.__getitem__)
    return best if votes[best] else None


def _votes(passage: str) -> Iterator[tuple[str, float]]:
    """Each sign counts once, and is shared among the dynasties that have it."""
    for kind, (context, weight) in _SIGNS.items():
        pattern, holders = _index(kind, context)
        for sign in sorted(set(pattern.findall(passage))):
            for dynasty in holders[sign]:
                alluded = kind == "words" and DYNASTIES[dynasty] == "ancient"
                yield dynasty, weight * (_ALLUDED if alluded else 1) / len(holders[sign])


@cache
def _index(kind: str, context: str) -> tuple[re.Pattern[str], dict[str, list[str]]]:
    holders = defaultdict(list)
    for dynasty, row in _TABLE.items():
        for sign in row.get(kind, "").split():
            holders[sign].append(dynasty)
    return re.compile(context % "|".join(sorted(holders, key=len, reverse=True))), dict(holders)
