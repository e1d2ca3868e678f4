"""Punctuate a text file with a model that was fine-tuned for it, and print the result."""

import argparse
import sys
from pathlib import Path

from runkit.records import read_text
from workbench.cli import one_line_errors

_LINES_AT_ONCE = 256


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model folder of a run with task=punctuation, punc or c3bench_punc")
    parser.add_argument(
        "file", type=Path, help="UTF-8, with a paragraph on each line; /dev/stdin reads a pipe"
    )
    arguments = parser.parse_args()
    lines = read_text(arguments.file).removesuffix("\n").split("\n")

    from rpgcm.encoders import quiet_transformers
    from rpgcm.tasks.punctuation import Punctuator

    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    quiet_transformers()
    punctuator = Punctuator(arguments.model)
    for start in range(0, len(lines), _LINES_AT_ONCE):
        print(*punctuator(lines[start : start + _LINES_AT_ONCE]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
