"""Speed of tokenizing: RpgcmTokenizer beside BertTokenizerFast, each called as a user would.

python -m benchmarks.tokenizing [--rounds 9] [overrides of train.py, such as data.path=my/texts]
"""

import argparse
import statistics
from collections.abc import Sequence
from functools import partial
from typing import Any

import transformers

from benchmarks.base import BERT, prepare, texts
from benchmarks.turns import ratio, take_turns
from rpgcm.tokenization import RpgcmTokenizer
from runkit.metrics.results import markdown

ROWS = 400
SENTENCE = 20  # characters


def tokenize(tokenizer: Any, inputs: Sequence[str | list[str]]) -> None:
    for text in inputs:
        tokenizer(text, verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    config, corpus, lexicon = prepare(arguments.overrides)
    tokenizers = {
        "ours": RpgcmTokenizer.from_vocabulary(lexicon.vocabulary),
        "bert": transformers.BertTokenizer.from_pretrained(BERT),  # of which BertTokenizerFast is an alias
    }
    rows = texts(config, corpus, ROWS)
    whole = "".join(rows)
    cases: dict[str, Sequence[str | list[str]]] = {
        f"a batch of {ROWS} rows": [rows],
        "a row at a time": rows,
        f"{SENTENCE} characters at a time": [whole[i : i + SENTENCE] for i in range(0, len(whole), SENTENCE)],
        "all as one text": [whole],
    }
    table = []
    for case, inputs in cases.items():
        calls = {name: partial(tokenize, tokenizer, inputs) for name, tokenizer in tokenizers.items()}
        seconds = take_turns(calls, arguments.rounds, warm_up=1)
        rates = (f"{len(whole) / statistics.median(times):,.0f}" for times in seconds.values())
        table.append([case, *rates, ratio(seconds["bert"], seconds["ours"])])

    ours, bert = (len(each.tokenize(whole, verbose=False)) / len(whole) for each in tokenizers.values())
    print(f"{len(whole):,} characters, of {ours:.2f} tokens each, and {bert:.2f} of BERT's\n")
    print(markdown(["", "our characters/s", "BERT's", "ours over BERT's (range)"], table))


if __name__ == "__main__":
    main()
