"""How the book commands grow with a book, and how fast a book is tagged beside transformers' pipeline.

    python benchmarks/books.py growth RUN_DIR BOOKS [--characters 50000]
    python benchmarks/books.py tagging MODEL BOOKS [--characters 4000]

`growth` gives the commands the start of BOOKS as one file, and then that ten times over, each in a new
process. RUN_DIR is of task=annotators. The smaller its models, the more the program's own costs show.
`tagging` takes turns between the candidates, on one CPU thread. All times are CPU times.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

from benchmarks.turns import ratio, spread, take_turns
from rpgcm.apply.annotate import Annotator
from rpgcm.books import Block, read_string
from rpgcm.books.files import find_books
from rpgcm.encoders import quiet_transformers
from rpgcm_cli.commands import annotate, punctuate, search

SCALE = 10


def start_of(books: Path, characters: int) -> str:
    """Whole paragraphs, up to the one that reaches this many characters."""
    blocks: list[Block] = []
    for block in (block for book in find_books([books]) for block in book.blocks()):
        blocks.append(block)
        if (characters := characters - sum(len(passage.text) for passage in block.passages)) <= 0:
            return "".join(block.source for block in blocks)
    sys.exit(f"error: {books} lacks {characters:,} characters: lower --characters")


def measure(command: Callable[[], None], arguments: list[object]) -> tuple[float, float]:
    """CPU seconds, which leave out imports, and peak MiB, which counts them."""
    if not (child := os.fork()):
        sys.argv = ["command", *map(str, arguments)]
        command()
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(1)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def growth(run_dir: str, text: str) -> None:
    print(f"| | seconds, 1x | {SCALE}x | ratio | peak MiB, 1x | {SCALE}x | ratio |\n|---|{'---|' * 6}")
    with TemporaryDirectory() as scratch:
        book, out = Path(scratch, "book.txt"), Path(scratch, "out")
        commands: dict[str, tuple[Callable[[], None], list[object]]] = {
            "rpgcm-punctuate": (punctuate.main, [run_dir, book, "-o", out]),
            "rpgcm-annotate": (annotate.main, [book, "--models", run_dir, "-o", out]),
            "rpgcm-search index": (search.main, ["index", book, "-o", out.with_suffix(".index")]),
        }
        for name, command in commands.items():
            sizes = []
            for copies in (1, SCALE):
                book.write_text(f"{text}\n" * copies, encoding="utf-8")
                sizes.append(measure(*command))
            cells = (
                f"{small:,.1f} | {large:,.1f} | {large / small:.2f}"
                for small, large in zip(*sizes, strict=True)
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def tagging(folder: str, text: str, rounds: int) -> None:
    """The pipeline gets the same precision, windows and overlap, and clean paragraphs, longest first."""
    annotator = Annotator(entities=folder, accelerator="cpu")
    model = annotator.taggers["entities"]
    paragraphs = [p.text for block in read_string(text) for p in block.passages if p.kind != "heading"]
    paragraphs.sort(key=len, reverse=True)
    peer = transformers.pipeline(
        "token-classification",
        folder,
        tokenizer=transformers.AutoTokenizer.from_pretrained(folder, model_max_length=model.card.length),
        device="cpu",
        dtype=model.dtype,
        aggregation_strategy="simple",
        stride=model.card.length // 4,
    )
    calls: dict[str, Callable[[], object]] = {"rpgcm-annotate": partial(annotator.read, text)}
    calls |= {f"pipeline, batch_size={n}": partial(peer, paragraphs, batch_size=n) for n in (1, 16)}
    seconds = take_turns(calls, rounds, warm_up=1, clock=time.process_time)
    print(f"{sum(map(len, paragraphs)):,} characters in {len(paragraphs)} paragraphs, in {model.dtype}")
    print("| | characters a second | time, as a multiple of ours |\n|---|---|---|")
    for name, times in seconds.items():
        speeds = [sum(map(len, paragraphs)) / taken for taken in times]
        print(f"| {name} | {spread(speeds, ',.0f')} | {ratio(times, seconds['rpgcm-annotate'])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["growth", "tagging"])
    parser.add_argument("model")
    parser.add_argument("books", type=Path)
    parser.add_argument("--characters", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    quiet_transformers()
    torch.set_num_threads(1)
    if arguments.job == "growth":
        growth(arguments.model, start_of(arguments.books, arguments.characters or 50_000))
    else:
        tagging(arguments.model, start_of(arguments.books, arguments.characters or 4000), arguments.rounds)


if __name__ == "__main__":
    main()
