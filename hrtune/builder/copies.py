"""Knowing a paper by its text, since two forms of it could be given two years, and so cross the split."""

import re
import zlib
from collections import Counter, defaultdict

from closeread.han import HAN_AND_RADICALS
from hrtune.builder.papers import Paper

_SAMPLE, _SHORTEST = 24, 6  # clauses, and characters of each


def sketch(paper: Paper) -> str:
    """Checksums of some clauses: the lowest, so that another form of the paper gives much the same ones."""
    clauses = (
        re.sub(f"[^{HAN_AND_RADICALS}]", "", text)
        for text in re.split("[，。；,;]", paper.text("body", "note"))
    )
    sums = {zlib.crc32(clause.encode()) for clause in clauses if len(clause) >= _SHORTEST}
    return " ".join(f"{number:x}" for number in sorted(sums)[:_SAMPLE])


class Originals:
    def __init__(self) -> None:
        self._holders: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, name: str, sketch: str) -> None:
        for clause in sketch.split():
            self._holders[clause].add(name)

    def find(self, sketch: str) -> str | None:
        """The paper that has over half of the clauses, if any."""
        clauses = sketch.split()
        shared = Counter(name for clause in clauses for name in sorted(self._holders[clause]))
        return next((name for name, count in shared.most_common(1) if 2 * count > len(clauses)), None)
