"""Find the punctuation, words, entities, variant forms and loans of books. Writes JSON Lines and a page."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rpgcm_cli.book_files import add_book_arguments, check_outputs, counted, open_books, start
from rpgcm_cli.console import one_line_errors
from runkit.files.records import json_lines
from runkit.files.writers import write_parts
from runkit.progress import progress

log = logging.getLogger("rpgcm_cli.annotate")

_MODELS = {
    "punctuator": "a model with a marks head, such as that of task=classical_punctuation",
    "words": "a model whose spans are words, such as that of task=evahan",
    "entities": "a model whose spans are names, such as that of task=chisiec",
    "loans": "a model that finds phonetic loans",
}


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_book_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="writes OUTPUT.jsonl and OUTPUT.html"
    )
    parser.add_argument(
        "--models", metavar="RUN_DIR", help="of task=annotators; the next flags replace its models"
    )
    for role, meaning in _MODELS.items():
        parser.add_argument(f"--{role}", metavar="MODEL", help=meaning)
    arguments = parser.parse_args()
    start()
    from rpgcm.apply.annotate import Annotator, models_in
    from rpgcm.apply.annotations import LAYERS, read_annotations
    from rpgcm.apply.page import render_page

    output = arguments.output
    stem = output.with_suffix("") if output.suffix.lower() in (".jsonl", ".html") else output
    records, page = Path(f"{stem}.jsonl"), Path(f"{stem}.html")
    models = models_in(arguments.models) if arguments.models else {}
    models |= {role: folder for role in _MODELS if (folder := getattr(arguments, role))}
    counts: Counter[str] = Counter()
    with open_books(arguments) as (books, characters):
        check_outputs([records, page], [book.path for book in books])
        annotator = Annotator(**models, accelerator=arguments.accelerator)

        def lines() -> Iterator[bytes]:
            with progress("Annotating", characters) as advance:
                for book in books:
                    for passage in annotator.annotate(counted(book.blocks(), advance), book.label):
                        counts.update({layer: len(getattr(passage, layer)) for layer in LAYERS})
                        yield json_lines([passage.record()]).encode()

        write_parts(records, lines())
    write_parts(page, map(str.encode, render_page(read_annotations(records), stem.name)))
    log.info("Found %s", ", ".join(f"{counts[layer]:,} {layer}" for layer in LAYERS))
    if missing := [f"--{role}" for role in _MODELS if role not in models]:
        log.info("Skipped, since no model was named for them: %s", ", ".join(missing))
    log.info("Wrote %s and %s", records, page)


if __name__ == "__main__":
    main()
