"""Answer one question on a passage with VIRTUAL, and show the evidence."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from closeread.questions import Question
from closeread.sources import unlettered
from rpgcm_cli.config import load_config
from rpgcm_cli.console import one_line_errors, show_logs
from runkit.errors import UserError
from runkit.files.records import read_text
from runkit.files.text_files import UTF8, known_encoding


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passage", type=Path, help="a text file")
    parser.add_argument("-q", "--question", required=True)
    parser.add_argument("-o", "--option", action="append", required=True, help="once for each, in order")
    parser.add_argument("--translation", type=Path, help="a text file; without one, the LLM translates")
    parser.add_argument(
        "--encoding", type=known_encoding, default=UTF8, help="of those files, such as gb18030"
    )
    parser.add_argument("--json", action="store_true", help="print everything, with the prompts and replies")
    parser.add_argument(
        "overrides", nargs="*", help="evaluate.py's llm and solver keys, as in llm.model=<name>"
    )
    arguments = parser.parse_intermixed_args()
    if not 2 <= len(arguments.option) <= len(ascii_uppercase):
        raise UserError("give --option 2 to 26 times")
    if not all(text.strip() for text in (arguments.question, *arguments.option)):
        raise UserError("the question or an option is empty")
    settings = ["task=exam", "solver=virtual", f"encoding={arguments.encoding}", *arguments.overrides]
    config = load_config(settings, "evaluate")
    passage = _read(arguments.passage, config.encoding)
    translation = _read(arguments.translation, config.encoding) if arguments.translation else ""
    options = unlettered([option.strip() for option in arguments.option])
    question = Question(
        "", arguments.question, options, "", passage, translation, place=str(arguments.passage)
    )

    from rpgcm_cli.llms import open_llm
    from rpgcm_cli.scoring.solvers import open_solver

    show_logs(sys.stderr)
    llm = open_llm(config.llm, config.seed)
    solver = open_solver(config.solver, llm, accelerator=config.llm.accelerator, encoding=config.encoding)
    [solution] = solver.solve([question])
    if arguments.json:
        print(json.dumps(vars(solution), ensure_ascii=False, indent=2))
    else:
        print("\n".join(_explanation(solution.details)))
    if not solution.answer:
        advice = "raise llm.max_tokens" if solution.unanswered == "cut" else "--json shows them"
        raise UserError(f"no answer: the model's replies were {solution.unanswered} ({advice})")
    if not arguments.json:
        print(f"Answer: {solution.answer}. {options[ascii_uppercase.index(solution.answer)]}")


def _read(path: Path, encoding: str) -> str:
    if not (text := read_text(path, encoding).strip()):
        raise UserError(f"{path}: is empty")
    return text


def _explanation(details: dict[str, Any]) -> Iterator[str]:
    def quoted(claim: dict[str, Any], indent: str) -> Iterator[str]:
        return (f"{indent}{q['side']} {q['position'] + 1}: {q['text']}" for q in claim["quotes"])

    evidence = details.get("evidence", {"options": [], "notes": {}})
    for letter, option in zip(ascii_uppercase, evidence["options"], strict=False):
        yield f"{letter}. {option['text']}"
        yield from quoted(option, "     ")
        for clause in option["clauses"]:
            yield f"   - {clause['text']}"
            yield from quoted(clause, "       ")
    yield from (f"{word}: {note}" for word, note in evidence["notes"].items())
    if scores := details.get("scores"):
        yield "Clauses that hold: " + ", ".join(f"{letter} {score:.0%}" for letter, score in scores.items())
    if votes := details.get("votes"):
        yield "Votes: " + ", ".join(
            f"{vote['vote'] or 'none'} (in the order {vote['order']})" for vote in votes
        )
    if tied := details.get("tied"):
        yield f"A tie between {' and '.join(tied)}: the earliest vote counts"


if __name__ == "__main__":
    main()
