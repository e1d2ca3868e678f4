"""A punctuator's F1 on an unpunctuated edition, with gold marks carried over from a punctuated one.

    python benchmarks/punctuation.py MODEL UNPUNCTUATED PUNCTUATED [--as-written]

The two are files or folders of one work, such as the branches WYG and tls of Kanripo's KR3a0002. Their main
texts are aligned, whatever their variant forms. The gap after a character is scored if that character and the
next are neighbours in both editions. A break is right if both have a mark there, a mark if it is the same.
"""

import argparse
import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

import numpy as np

from rpgcm.books import read_string
from rpgcm.books.characters import as_read
from rpgcm.books.files import find_books
from rpgcm.encoders import quiet_transformers
from rpgcm.hanzi.variants import search_form
from rpgcm.tasks.marks import take_marks
from rpgcm.tasks.punctuation import Punctuator

RUN = 4  # characters that are matched as one
BLOCK = 500  # gaps that are resampled together
WRAPPED_LINES, WIDTH = 200, 20


def main_text(path: Path) -> list[str]:
    blocks = (block for book in find_books([path]) for block in book.blocks())
    return [passage.text for block in blocks for passage in block.passages if passage.kind == "text"]


def marked(paragraphs: Iterable[str]) -> tuple[str, dict[int, str]]:
    """The written characters in their search form, and the mark after each that has one."""
    written, _, marks = take_marks(as_read("".join(paragraphs)))
    return search_form(written), {start: mark for start, _, mark in marks}


def align(ours: str, theirs: str) -> dict[int, int]:
    """Runs that are equal, and between two of them, a few characters that stand for as many others."""
    first, second = ([text[i : i + RUN] for i in range(len(text) - RUN + 1)] for text in (ours, theirs))
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    pairs: dict[int, int] = {}
    for (start, other, size), (following, next_other, _) in pairwise(blocks):
        in_step = following - start == next_other - other and following - start - size <= 2 * RUN
        length = following - start if in_step else size + RUN - 1
        pairs |= {start + step: other + step for step in range(length)}
    return pairs


def f1(found: Sequence[str], gold: Sequence[str]) -> str:
    """In percent, with a 95% interval from resampling stretches of the text."""
    rows = np.array([(bool(a) and a == b, bool(a), bool(b)) for a, b in zip(found, gold, strict=True)], int)
    blocks = np.add.reduceat(rows, range(0, len(rows), BLOCK))
    right, made, wanted = (
        blocks[np.random.default_rng(0).integers(len(blocks), size=(2000, len(blocks)))].sum(1).T
    )
    low, high = np.percentile(200 * right / (made + wanted), [2.5, 97.5])
    right, made, wanted = rows.sum(0)
    return f"{200 * right / (made + wanted):.1f} ({low:.1f} to {high:.1f})"


def by_particles(text: str) -> str:
    """What a user could do with no model."""
    return re.sub("([也矣乎哉焉耳])(?![也矣乎哉焉耳者])", r"\1。", text).replace("曰", "曰：")


def wrapping_changes(punctuator: Punctuator, paragraphs: Sequence[str]) -> str:
    text = take_marks(as_read("".join(paragraphs)))[0][: WRAPPED_LINES * WIDTH]
    layouts = (text, "\n".join(text[start : start + WIDTH] for start in range(0, len(text), WIDTH)))
    whole, wrapped = (marked(punctuator.book(read_string(layout)))[1] for layout in layouts)
    return f"{len(whole.items() ^ wrapped.items())} of {len(whole):,} marks differ when lines are wrapped"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("unpunctuated", type=Path)
    parser.add_argument("punctuated", type=Path)
    parser.add_argument("--as-written", action="store_true", help="also score without reading variants")
    arguments = parser.parse_args()
    quiet_transformers()
    punctuator, raw = Punctuator(arguments.model), main_text(arguments.unpunctuated)
    (ours, _), (theirs, gold_marks) = marked(raw), marked(main_text(arguments.punctuated))
    pairs = align(ours, theirs)
    scored = [index for index in sorted(pairs) if pairs.get(index + 1) == pairs[index] + 1]
    gold = [gold_marks.get(pairs[index], "") for index in scored]
    print(f"{len(scored):,} of {len(ours):,} gaps are scored, and {sum(map(bool, gold)):,} have a mark")
    print(wrapping_changes(punctuator, raw))
    results = {"marks after particles": list(map(by_particles, raw)), "rpgcm-punctuate": punctuator(raw)}
    if arguments.as_written:
        punctuator.model.familiar = str  # type: ignore[assignment]
        results["the same, with every character as written"] = punctuator(raw)
    print("| | breaks, F1 | marks, F1 |\n|---|---|---|")
    for name, paragraphs in results.items():
        marks = marked(paragraphs)[1]
        found = [marks.get(index, "") for index in scored]
        breaks = (["。" if mark else "" for mark in side] for side in (found, gold))
        print(f"| {name} | {f1(*breaks)} | {f1(found, gold)} |")


if __name__ == "__main__":
    main()
