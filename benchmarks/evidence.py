"""Whether VIRTUAL's evidence holds the sentence that decides a question, and what that evidence costs.

deciding_sentences.tsv is model-labelled, by a model that saw neither the key nor any retrieval. For each
option of 100 CRISIS questions, it gives the number of that sentence in the passage and in the translation.
The settings were chosen on the part `choose`. Neither part is among the questions of data.max_test=100.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from string import ascii_uppercase

from closeread.passages import parts, sentences
from closeread.questions import Question
from closeread.solving import direct_prompt, rule
from closeread.sources import read_questions
from closeread.virtual import prompts
from closeread.virtual.clauses import PunctuationClauses
from closeread.virtual.evidence import Claim, Curator
from rpgcm_cli.config import load_config
from rpgcm_cli.scoring.solvers import open_finder
from runkit.files.records import read_records
from runkit.metrics.results import markdown

LABELS = Path(__file__).with_name("deciding_sentences.tsv")
NEAREST = "solver=virtual_paper solver.unit=sentence solver.max_distance=null"
WAYS = {
    "the default": "solver=virtual",
    "nearest sentences, by characters": f"{NEAREST} solver.overlap=1",
    "the same, with 8 of the passage": f"{NEAREST} solver.overlap=1 solver.passage_quotes=8",
}
COLUMNS = ["evidence", "in the answer's", "in any option's", "all options", "sentences an option"]
COLUMNS += ["share of the passage", "prompt's characters", "CPU ms"]
Labels = dict[tuple[str, str], tuple[int, int]]  # by question and letter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crisis", type=Path, help="evidence_extraction_1_3.csv")
    parser.add_argument("--part", default="report", choices=["report", "choose"])
    parser.add_argument("--encoder", help="its times count only with an empty $RPGCM_CACHE")
    parser.add_argument("--paper", action="store_true", help="also solver=virtual_paper, with that encoder")
    arguments = parser.parse_args()
    labels = {
        (row.text("id"), row.text("option")): (int(row.text("passage")), int(row.text("translation")))
        for row in read_records(LABELS, ["part", "id", "option", "passage", "translation"])
        if row.text("part") == arguments.part
    }
    questions = [question for question in read_questions(arguments.crisis) if (question.id, "A") in labels]
    ways = dict(WAYS)
    if arguments.encoder:
        ways["the default, with the encoder"] = f"solver=virtual solver.encoder={arguments.encoder}"
        if arguments.paper:
            ways["the paper's"] = f"solver=virtual_paper solver.encoder={arguments.encoder}"
    print(markdown(COLUMNS, [[name, *_measure(words, questions, labels)] for name, words in ways.items()]))
    direct = mean(len(direct_prompt(question, rule("text", multiple=False))) for question in questions)
    print(f"{len(questions)} questions, whose direct prompts have {direct:.0f} characters")


def _measure(words: str, questions: Sequence[Question], labels: Labels) -> list[str]:
    config = load_config(["task=crisis", "llm.model=none", *words.split()], "evaluate").solver
    curator, clauses = Curator(open_finder(config, "cpu")), PunctuationClauses().split(questions)
    curator.curate(
        Question("", "", ("学而时习之",), "A", "学而时习之。"), [["学而时习之"]]
    )  # loads what it needs
    start = time.process_time()
    found = list(map(curator.curate, questions, clauses))
    seconds = (time.process_time() - start) / len(questions)

    counts: list[int] = []
    own, anywhere, every, shares, lengths = [], [], [], [], []
    for question, evidence in zip(questions, found, strict=True):
        deciding = labels[question.id, question.answer]
        options = dict(zip(ascii_uppercase, evidence.options, strict=False))
        own.append(_holds(options[question.answer], question, deciding))
        anywhere.append(any(_holds(option, question, deciding) for option in evidence.options))
        every += [_holds(option, question, labels[question.id, key]) for key, option in options.items()]
        cited = [{position for position, _ in _quoted(option, "passage")} for option in evidence.options]
        counts += map(len, cited)
        shares.append(len(set().union(*cited)) / len(parts(question.passage, config.unit)))
        context = prompts.context(question, evidence, config.unit, ())
        lengths.append(len(prompts.choice(context, question.stem, evidence.options, "text")))
    cells = [f"{mean(hits):.1%}" for hits in (own, anywhere, every)]
    return [
        *cells,
        f"{mean(counts):.1f}",
        f"{mean(shares):.0%}",
        f"{mean(lengths):.0f}",
        f"{1000 * seconds:.0f}",
    ]


def _quoted(option: Claim, side: str) -> set[tuple[int, str]]:
    quotes = (quote for claim in (option, *option.clauses) for quote in claim.quotes)
    return {(quote.position, quote.text) for quote in quotes if quote.side == side}


def _holds(option: Claim, question: Question, numbers: tuple[int, int]) -> bool:
    """The sentence or its translation. A phrase of either is enough, which favours the paper's way."""
    return any(
        text in sentences(getattr(question, side))[number - 1]
        for side, number in zip(("passage", "translation"), numbers, strict=True)
        if number
        for _, text in _quoted(option, side)
    )


if __name__ == "__main__":
    main()
