"""EvaHan's two scores, from a finished run of task=evahan: F1 of words, and of words with their tags.

python benchmarks/words.py RUN_DIR
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import cast

from runkit.metrics.scores import measure
from runkit.predictions import Answer, Span, read_outcomes


def untagged(answer: Answer) -> tuple[Span, ...]:
    return tuple((start, stop, "word") for start, stop, _ in cast(tuple[Span, ...], answer))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run_dir", type=Path)
    [outcome] = read_outcomes(parser.parse_args().run_dir).values()
    for tagged in outcome.seeds:
        words = [replace(p, gold=untagged(p.gold), predicted=untagged(p.predicted)) for p in tagged]
        print(f"{len(tagged):,} texts: words {measure(words, 'f1'):.1%}, tags {measure(tagged, 'f1'):.1%}")


if __name__ == "__main__":
    main()
