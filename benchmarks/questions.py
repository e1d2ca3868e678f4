"""How good a builder's questions are, by two passes of a model that never sees their keys.

A question is sound if the model, given all of it, chooses the key and finds no flaw. It is guessable if the
model finds the key from the options alone, or if their lengths or words point to it. Do not ask the model
that made the questions. After the builder's run_dir, the arguments are `llm` keys:

    python -m benchmarks.questions sound outputs/hrbench llm.model=<name> llm.base_url=<url>
    python -m benchmarks.questions guess outputs/kristeva llm.model=<name> llm.batch=guesses/
"""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean
from string import ascii_uppercase
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field
from scipy import stats

from closeread.llm import Asker, Rejection
from closeread.questions import Question
from closeread.reviews import QUESTIONS
from closeread.sources import read_questions
from hrtune.builder.quotes import coverage
from rpgcm_cli.config import load_config
from rpgcm_cli.llms import open_llm
from runkit.errors import UserError
from runkit.metrics.results import markdown

SHUFFLES = 20_000
ONE, SEVERAL = "Exactly one option is meant to be right.", "One to four options are meant to be right."

SOUND = """You are checking a multiple-choice question before it is used in a test. You are not given its key.

<text>
{passage}
</text>

Question: {stem}

{options}

{rule} Answer it from the text, and then judge it. It has a flaw if the text leaves the answer open, if a \
careful reader could defend another answer as well as yours, or if the question states its own answer. \
Being easy is no flaw.

Reply with one JSON object: \
{{"reasoning": "<briefly>", "answer": "<the letters>", "flaw": "<what it is, or empty>"}}"""

GUESS = """These are the options of a multiple-choice question on a text. \
The text and the question are withheld.

{options}

{rule} Guess the answer as well as you can, from their wording and from what you know.

Reply with one JSON object: {{"answer": "<the letters>"}}"""


class Answer(BaseModel):
    answer: Annotated[str, Field(pattern=r"^[A-Z](?:[ ,]*[A-Z])*$")]
    flaw: str | None = None

    @property
    def letters(self) -> str:
        return "".join(sorted(set(re.findall("[A-Z]", self.answer))))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["sound", "guess"])
    parser.add_argument("run_dir", type=Path)
    parser.add_argument("llm", nargs="+", help="keys such as llm.model=<name>")
    arguments = parser.parse_args()
    try:
        llm = load_config(["job=kristeva", "data.path=unused", *arguments.llm], "prepare").llm
        questions = read_questions(arguments.run_dir / QUESTIONS)
        measure = soundness if arguments.measure == "sound" else guessing
        print(measure(questions, open_llm(llm, 0, arguments.run_dir)))
    except UserError as error:
        sys.exit(str(error))


def soundness(questions: Sequence[Question], asker: Asker) -> str:
    """The share that is sound, and what is wrong with each of the others."""
    faults = []
    for question, reply in zip(questions, _ask(SOUND, questions, asker), strict=True):
        if reply.letters != question.answer or reply.flaw:
            faults.append(
                f"{question.id}: key {question.answer}, answered {reply.letters}. {reply.flaw or ''}"
            )
    sound = len(questions) - len(faults)
    low, high = stats.binomtest(sound, len(questions)).proportion_ci(method="wilson")
    share = f"{sound} of {len(questions)} are sound: {sound / len(questions):.1%} ({low:.1%} to {high:.1%})"
    return "\n".join([*faults, share])


def guessing(questions: Sequence[Question], asker: Asker) -> str:
    """Each way of guessing, beside what the same guesses earn when each question's options are shuffled."""
    guesses = {
        "the model, from the options alone": [reply.letters for reply in _ask(GUESS, questions, asker)],
        "the longest": [_by_length(question, longest=True) for question in questions],
        "the shortest": [_by_length(question, longest=False) for question in questions],
    }
    scores: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "questions": lambda right: np.asarray(right.all(-1))
    }
    if _has_several(questions):
        guesses["the most words in the sources"] = [*map(_by_words, questions)]
        scores["options"] = lambda right: right.mean(-1)
    rows = []
    for name, letters in guesses.items():
        for unit, score in scores.items():
            earned, low, chance, high = against_chance(questions, letters, score)
            rows.append([name, unit, f"{earned:.1%}", f"{chance:.1%} ({low:.1%} to {high:.1%})"])
    return markdown([f"guess, on {len(questions)} questions", "counting", "right", "chance (95%)"], rows)


def against_chance(
    questions: Sequence[Question], guesses: Sequence[str], score: Callable[[np.ndarray], np.ndarray]
) -> tuple[float, float, float, float]:
    """The score, and the 2.5th percentile, mean and 97.5th percentile of the scores with shuffled keys."""
    generator, earned, shuffled = np.random.default_rng(0), [], np.zeros(SHUFFLES)
    for question, guess in zip(questions, guesses, strict=True):
        letters = ascii_uppercase[: len(question.options)]
        key, chosen = (
            np.array([letter in answer for letter in letters]) for answer in (question.answer, guess)
        )
        earned.append(float(score(key == chosen)))
        shuffled += score(generator.permuted(np.tile(key, (SHUFFLES, 1)), axis=1) == chosen) / len(questions)
    low, high = np.quantile(shuffled, [0.025, 0.975])
    return mean(earned), float(low), float(shuffled.mean()), float(high)


def _by_length(question: Question, longest: bool) -> str:
    """It is told how many options are right, which favours it."""
    lettered = sorted(zip(ascii_uppercase, question.options, strict=False), key=lambda pair: len(pair[1]))
    ranked = [letter for letter, _ in (reversed(lettered) if longest else lettered)]
    return "".join(ranked[: len(question.answer)])


def _by_words(question: Question) -> str:
    """It matches words and understands none. It too is told how many options are right."""
    shares = {
        letter: coverage(option, [question.passage])
        for letter, option in zip(ascii_uppercase, question.options, strict=False)
    }
    return "".join(sorted(shares, key=lambda letter: -shares[letter])[: len(question.answer)])


def _has_several(questions: Sequence[Question]) -> bool:
    """KRISTEVA's questions, which have a type, have one right option."""
    return not all("type" in question.tags for question in questions)


def _ask(template: str, questions: Sequence[Question], asker: Asker) -> list[Answer]:
    rule, prompts = SEVERAL if _has_several(questions) else ONE, []
    for question in questions:
        options = "\n".join(map("{}. {}".format, ascii_uppercase, question.options))
        prompts.append(
            template.format(passage=question.passage, stem=question.stem, options=options, rule=rule)
        )
    replies = asker.fill(prompts, Answer)
    if lost := [reply.cause for reply in replies if isinstance(reply, Rejection)]:
        raise UserError(f"{len(lost)} of {len(replies)} replies cannot be used, the first because {lost[0]}")
    return [reply for reply in replies if isinstance(reply, Answer)]


if __name__ == "__main__":
    main()
