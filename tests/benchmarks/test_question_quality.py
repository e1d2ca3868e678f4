import json

import pytest
from scripted_server import scripted_server

from benchmarks.questions import guessing, soundness
from closeread.llm import Asker, Client
from closeread.questions import Question

# The right option is always the longest, and says so.
QUESTIONS = [
    Question(f"q{n}", "Which?", (f"a{n}", "bb", "the right one", "ccc"), "C", "A poem.", tags={"type": "Q1"})
    for n in range(20)
]


@pytest.fixture
def ask(tmp_path):
    def run(measure, model, questions=QUESTIONS):
        with scripted_server(lambda call: json.dumps(model(call.prompt))) as server:
            table = measure(questions, Asker(Client(model="m", base_url=server.url, cache=tmp_path)))
        return table, [call.prompt for call in server.calls]

    return run


def test_a_question_is_unsound_if_it_is_answered_otherwise_or_has_a_flaw(ask):
    def model(prompt):
        return {"answer": "B" if "a3\n" in prompt else "C", "flaw": "Two fit." if "a4\n" in prompt else ""}

    report, _ = ask(soundness, model)
    assert report.split("\n")[:2] == ["q3: key C, answered B. ", "q4: key C, answered C. Two fit."]
    assert "18 of 20 are sound" in report


def test_guesses_see_only_the_options_and_are_set_beside_chance(ask):
    table, prompts = ask(guessing, lambda prompt: {"answer": "C" if "a1" in prompt else "A"})
    assert not any("A poem" in prompt or "Which?" in prompt for prompt in prompts)
    rows = [[cell.strip() for cell in row.split("|")[3:5]] for row in table.strip().split("\n")[2:]]
    assert [right for right, _ in rows] == ["55.0%", "100.0%", "0.0%"]
    assert all(chance.endswith("to 45.0%)") for _, chance in rows)


def test_matching_words_with_the_sources_is_a_guess_too(ask):
    options = ("盐铁官营", "太仓有粟", "京师多钱", "府库余财")
    questions = [
        Question(key, "何者成立？", options, key, "太仓之粟相因，府库余货财。") for key in ("BD", "D", "AB")
    ]
    table, _ = ask(guessing, lambda _: {"answer": "A"}, questions)
    assert next(row for row in table.split("\n") if "most words" in row).split("|")[3].strip() == "66.7%"
