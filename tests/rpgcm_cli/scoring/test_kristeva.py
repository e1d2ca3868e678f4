import json
import shutil

import pytest
from close_readings import POEM
from saved_as import table, write
from scripted_server import completion, failure, scripted_server

from closeread.kristeva.kinds import FAMILIES, TYPES
from closeread.questions import Question, write_questions
from closeread.reviews import Edit, Review, add_review
from rpgcm_cli.config import load_config
from rpgcm_cli.scoring.kristeva import kristeva
from runkit.errors import UserError
from runkit.predictions import read_outcomes

# Q1 to Q11 and then Q1 to Q3 again. The answer is B, and the rankings have two options.
KINDS = [*TYPES, "Q1", "Q2", "Q3"]
QUESTIONS = [
    Question(
        f"n{number}",
        f"Number {number}?",
        ("Pun", "Simile", "{{ x }}", "Synecdoche")[: 2 if kind in ("Q5", "Q8") else 4],
        "B",
        POEM,
        tags={"type": kind, "essay": "e", "depends_on": "n0" if number == 2 else ""},
    )
    for number, kind in enumerate(KINDS)
]
REPLIES = [
    '{"answer": "B"}',
    'Let me see.\n\n```json\n{"answer": "b"}\n```',
    '{"answer": "A"}',
    "The answer is B",
    '{"answer": "C"}',  # of two
    '<think>{"answer": "A"}\n\n</think>\n\n{"answer": "B. Simile"}',
    completion('{"answer": "B', "length"),
    completion('{"answer": "B"} because', "length"),
    '{"answer": ["B"]}',
    '{"answer": "B"} or rather {"answer": "D"}',
    '{"answer": "B"}',
    failure(500),
    "{'answer': 'B'}",
    '{"ANSWER": "(B)"}',
]


def by_number(call):
    return REPLIES[int(call.prompt.partition("Question: Number ")[2].partition("?")[0])]


@pytest.fixture
def score(tmp_path):
    write_questions(tmp_path / "questions.jsonl", QUESTIONS)
    with scripted_server(by_number) as server:

        def run(*overrides):
            settings = ["task=kristeva", f"data.path={tmp_path}", f"run_dir={tmp_path / 'run'}", "logger=csv"]
            settings += ["llm.model=m", f"llm.base_url={server.url}", f"llm.cache={tmp_path / 'cache'}"]
            return kristeva(load_config([*settings, "llm.retries=0", *overrides], "evaluate"))

        run.calls = server.calls
        yield run


@pytest.fixture
def review(tmp_path):
    def add(number, reviewer, verdict, **fields):
        about = {"question": QUESTIONS[number].signature, "id": "", "reviewer": reviewer}
        add_review(tmp_path / "reviews.jsonl", Review(**about, verdict=verdict, **fields))

    return add


def test_accuracy_by_type_has_its_own_chance_and_what_is_no_answer_is_counted_apart(score, tmp_path):
    metrics = score()
    assert (metrics["n"], metrics["accuracy"]) == (14, 6 / 14)
    assert metrics["accuracy_low"] < 0.25 and metrics["accuracy_high"] > 0.65
    assert [metrics[f"{kind}_n"] for kind in ("unreadable", "cut", "failed")] == [4, 1, 1]
    assert metrics["lenient_accuracy"] == 9 / 14
    assert [metrics[f"kristeva_{family}/accuracy"] for family in FAMILIES] == [3 / 7, 3 / 7]
    chances = [metrics[f"{name}chance"] for name in ("", "kristeva_q5/", "kristeva_reasoning/")]
    assert chances == pytest.approx([4 / 14, 1 / 2, 2.25 / 7])
    assert metrics["longest"] == 2 / 14
    assert {call.body["temperature"] for call in score.calls} == {0}
    results = (tmp_path / "run/results.md").read_text()
    assert "paper: phi-4" in results and "the paper's figures are on its own questions" in results


def test_lm_eval_gives_the_same_scores_on_the_same_replies_from_a_moved_folder(score, tmp_path):
    from lm_eval import evaluate
    from lm_eval.api.model import LM
    from lm_eval.tasks import TaskManager

    ours = score()
    rows = read_outcomes(tmp_path / "run")["kristeva"].seeds[0]
    replies = {f"Number {row.id[1:]}?": row.details["reply"] for row in rows}
    prompts = set()

    class Replay(LM):
        loglikelihood = loglikelihood_rolling = None

        def generate_until(self, requests):
            assert not any(request.args[1]["until"] for request in requests)
            prompts.update(request.args[0] for request in requests)
            return [next(text for key, text in replies.items() if key in r.args[0]) for r in requests]

    moved = shutil.move(tmp_path / "run/lm-eval", tmp_path / "elsewhere")
    tasks = TaskManager(include_path=str(moved), include_defaults=False).load(["kristeva"])
    theirs = evaluate(Replay(), tasks, bootstrap_iters=0)["results"]
    assert prompts == {call.prompt for call in score.calls} and all(POEM in prompt for prompt in prompts)
    assert len(theirs) == 14
    for name, figures in theirs.items():
        assert figures["acc,none"] == pytest.approx(ours.get(f"{name}/accuracy", ours["accuracy"]))
    assert theirs["kristeva"]["unreadable,none"] == pytest.approx(6 / 14)


def test_decisions_are_honoured_and_blind_answers_are_peoples_scores(score, review, tmp_path):
    review(0, "x", "accept")
    review(0, "y", "reject")
    for number, changes in (
        (1, {"answer": "A"}),
        (3, {"question": "Number 3? Reworded"}),
        (4, {"answer": "AB"}),
    ):
        review(
            number,
            "x",
            "edit",
            edit=Edit(**vars(QUESTIONS[number]) | {"question": QUESTIONS[number].stem} | changes),
        )
    blind = {"p": {0: "B", 1: "A", 2: "B", 3: "B", 5: "C", 6: "B"}, "q": {1: "A", 2: "B", 5: "B"}}
    for person, answers in blind.items():
        for number, letter in answers.items():
            review(number, person, "answer", answer=letter)
    metrics = score()
    assert (metrics["n"], metrics["accuracy"]) == (12, 4 / 12)
    assert any("Reworded" in call.prompt for call in score.calls)
    assert "Number 0?" not in (tmp_path / "run/lm-eval/prompts.jsonl").read_text()
    people = [metrics[f"{name}/accuracy"] for name in ("people", "person_1", "person_2", "people_reasoning")]
    assert people == [6 / 7, 3 / 4, 1, 1 / 2]
    assert (metrics["kristeva_seen/n"], metrics["kristeva_seen/accuracy"]) == (4, 1 / 4)
    assert (metrics["people/alpha"], metrics["people/alpha_n"]) == (pytest.approx(1 - 5 * 2 / 22), 3)
    assert (metrics["reviews/answers_before_an_edit_n"], metrics["reviews/dependent_n"]) == (1, 1)
    assert score("task.drop_dependents=true", "dry_run=true")["n"] == 11
    assert score("task.min_reviewers=1", "dry_run=true")["n"] == 2
    with pytest.raises(UserError, match=r"leave no question to score \(1 rejected"):
        score("task.min_reviewers=2")


def test_another_run_is_paired_unless_a_question_has_changed(score, review, tmp_path):
    score(f"run_dir={tmp_path / 'first'}")
    against = f"against={tmp_path / 'first'}"
    metrics = score(against, "data.max_test=6")
    assert (metrics["n"], metrics["difference"], metrics["kristeva_reasoning/p_value"]) == (6, 0, 1)
    review(3, "x", "edit", edit=Edit(**vars(QUESTIONS[3]) | {"question": "Number 3? Reworded"}))
    with pytest.raises(UserError, match="scored other examples"):
        score(against)


def test_with_enough_essays_the_interval_is_by_essay(score, tmp_path):
    questions = [
        Question(
            "", f"Number {essay % 2 * 2}? {essay} {n}", ("x", "y"), "B", tags={"type": "1", "essay": essay}
        )
        for essay in range(20)
        for n in range(3)
    ]
    write_questions(tmp_path / "questions.jsonl", questions)
    metrics = score()
    assert metrics["accuracy"] == 0.5
    assert metrics["accuracy_high"] - metrics["accuracy_low"] > 0.35  # Wilson's on 60 is 0.25


def test_a_table_of_questions_needs_their_types(score, tmp_path):
    rows = [["passage", "question", "A", "B", "answer", "Type"], ["P", "Number 0?", "x", "y", "B", "q10"]]
    assert score(f"data.path={write(tmp_path, 'own.csv', table(rows))}")["kristeva_q10/accuracy"] == 1
    file = write(tmp_path, "own.jsonl", json.dumps(dict(zip(rows[0][:-1], rows[1], strict=False))))
    with pytest.raises(UserError, match=r"own\.jsonl, line 1: its `type` must be one of Q1 to Q11"):
        score(f"data.path={file}")
