import json
import logging
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from batch_service import answer_batch
from close_readings import COUNTS, ESSAY, NOTES, POEM, course, first_prompt, notes, reader, wrong_options
from saved_as import write
from scripted_server import HANG, failure, scripted_server

from closeread.kristeva.kinds import TYPES
from closeread.questions import write_questions
from closeread.reviews import Review, add_review
from closeread.sources import read_questions
from rpgcm_cli.builders.kristeva import build_kristeva
from rpgcm_cli.config import load_config
from rpgcm_cli.scoring.kristeva import kristeva
from runkit.errors import UserError, Waiting

ADA = ["Ada Roe", POEM, ESSAY, "90"]
CALLS = 1 + sum(COUNTS.values()) - 3  # Q5, Q8 and Q10 need none


@pytest.fixture
def settings(tmp_path):
    def overrides(server, table):
        served = ["llm.model=m", f"llm.base_url={server.url}", f"llm.cache={tmp_path / 'cache'}"]
        return ["job=kristeva", f"data.path={table}", f"run_dir={tmp_path / 'run'}", "llm.retries=0", *served]

    return overrides


@pytest.fixture
def build(settings):
    return lambda server, table, *more: build_kristeva(
        load_config([*settings(server, table), *more], "prepare")
    )


def test_no_name_reaches_the_model_a_file_or_the_log(build, tmp_path, caplog):
    write(
        tmp_path, "Zofia_Quill.txt", f"ZOFIA QUILL (zq@uni.edu), for Dr Vexley\n{ESSAY}\nThanks, Yusuf. quill"
    )
    rows = [["Quill, Zofia", POEM, "Zofia_Quill.txt", "90"], ["Yusuf Marian", POEM, "Poor.", "40"]]
    table = course(tmp_path, *rows, name="zofia-quill.csv")
    echo = notes(features_2={"location": "Zofia Quill"}, contexts_1={"significance": "Yusuf says so."})

    def mislead(prompt):
        return (
            ["Vexley is asleep here", "b c d", "e f g"] if "What purpose" in prompt else wrong_options(prompt)
        )

    with scripted_server(reader(lambda _: echo, mislead)) as server, caplog.at_level(logging.INFO):
        metrics = build(server, table, "data.private_names=[Vexley]", "distractor_model=other")
    files = [file for file in (tmp_path / "run").rglob("*") if file.is_file()]
    seen = [caplog.text, *map(first_prompt, server.calls), *(f"{f}{f.read_text()}" for f in files)]
    assert not re.findall("zofia|quill|yusuf|vexley|zq@", "".join(seen), re.I)
    assert "Marian lives" in first_prompt(server.calls[0])
    assert (metrics["notes/dropped_n"], metrics["questions/dropped_n"], metrics["q4_n"]) == (2, 2, 0)
    models = {
        (q.tags["type"] in ("Q5", "Q10"), q.tags["model"], q.tags.get("distractor_model"))
        for q in read_questions(tmp_path / "run/questions.jsonl")
    }
    assert models == {(True, "m", None), (False, "m", "other")}
    assert {call.body["model"] for call in server.calls if "<essay>" not in first_prompt(call)} == {"other"}


def test_a_rerun_fills_in_what_failed_and_leaves_reviewed_questions_as_they_are(build, tmp_path):
    file, is_down = tmp_path / "run/questions.jsonl", True
    answer = reader(lambda prompt: notes(features_1={"purpose": "It is sad."}) if "Also" in prompt else NOTES)
    with scripted_server(
        lambda c: failure(500) if is_down and "What purpose" in c.prompt else answer(c)
    ) as server:
        table = course(tmp_path, ADA)
        assert build(server, table, "dry_run=true")["estimate/calls"] == 25
        assert not server.calls and not file.parent.exists()
        first, before = build(server, table, "tries=1"), read_questions(file)
        assert (first["llm/calls"], first["q4_n"], first["questions/dropped_n"]) == (CALLS, 0, 2)
        add_review(
            file.with_name("reviews.jsonl"),
            Review(question=before[0].signature, id="", reviewer="r", verdict="reject"),
        )

        is_down, bo = False, ["Bo Kemp", POEM, f"{ESSAY} Also sad.", "85"]
        second, after = build(server, course(tmp_path, ADA, bo), "seed=1", "tries=1"), read_questions(file)
        assert (second["llm/calls"], second["q4_n"], second["n"]) == (1 + 3, 3, sum(COUNTS.values()) + 1)
        assert {q.signature for q in before} < {q.signature for q in after}
        assert len((tmp_path / "run/lm-eval/prompts.jsonl").read_text().splitlines()) == len(after) - 1
        for number, question in enumerate(after):
            assert set(question.tags["depends_on"].split()) <= {q.id for q in after[:number]}

        third = build(server, course(tmp_path, ADA), "data.private_names=[Hardly]", "tries=1")
        assert "It is sad" not in file.read_text() and "Hardly" not in file.read_text()
        assert (third["q1_n"], third["q3_n"]) == (4, 4)  # made again, from the spare distractors
        with pytest.raises(UserError, match="none of this table's passages: use a new run_dir"):
            build(server, course(tmp_path, ["Ada Roe", "Another poem", ESSAY, "90"]))


def test_a_model_that_never_gives_the_form_ends_in_counted_rejections(build, tmp_path):
    with scripted_server("I like this poem.") as server:
        for calls in (3, 0):
            metrics = build(server, course(tmp_path, ADA))
            assert (metrics["n"], metrics["readings/dropped_n"], metrics["llm/calls"]) == (0, 1, calls)


@pytest.mark.parametrize("stop", ["outage", pytest.param("kill", marks=pytest.mark.slow)])
def test_a_stopped_job_goes_on_to_the_same_questions(build, settings, tmp_path, stop):
    table, answer = course(tmp_path, ADA), reader()
    with scripted_server(*[answer] * 6, HANG if stop == "kill" else failure(401), answer) as server:
        if stop == "kill":
            script = Path(__file__).parents[3] / "prepare.py"
            command = [sys.executable, script, *settings(server, table), "llm.concurrency=1"]
            with subprocess.Popen(command) as process:
                while len(server.calls) < 7 and process.poll() is None:
                    time.sleep(0.02)
                process.kill()
        else:
            with pytest.raises(UserError):
                build(server, table, "llm.concurrency=1")
        assert not (tmp_path / "run/metrics.json").exists()
        assert build(server, table, "tries=1")["llm/calls"] <= CALLS - 6
        assert len(server.calls) == CALLS + 1
        build(server, table, f"run_dir={tmp_path / 'whole'}", f"llm.cache={tmp_path / 'fresh'}", "tries=1")
    assert (tmp_path / "run/questions.jsonl").read_text() == (tmp_path / "whole/questions.jsonl").read_text()


def test_stedman_on_the_raven_becomes_a_set_that_is_scored(build, shared_data, tmp_path):
    folder = shared_data / "english-poetry"
    poems = ElementTree.parse(folder / "poe-poetry/src/epub/text/poetry.xhtml")
    lines = poems.findall(".//{*}article[@id='the-raven']/{*}p/{*}span")
    write(tmp_path, "raven.txt", "\n".join("".join(line.itertext()) for line in lines))
    book = (folder / "the-raven-17192/17192.txt").read_text().split("\n")
    write(tmp_path, "essay.txt", "\n".join([*book[171:679], "Edmund C. Stedman"]))
    found = notes(
        features_0={"type": "allusion", "location": "the Night's Plutonian shore"},
        features_1={"type": "alliteration", "location": "silken sad uncertain rustling"},
        features_2={"type": "refrain", "location": "Nevermore"},
    )
    found["features"].append({"id": 5, "type": "refrain", "location": "Thou art lost to me forever, Isadore"})

    def mislead(prompt):
        quotations = ["bleak December", "pallid bust", "velvet violet lining"]
        return quotations if "other words of the passage" in prompt else wrong_options(prompt)

    with scripted_server(reader(lambda _: found, mislead)) as server:
        metrics = build(server, course(tmp_path, ["Edmund C. Stedman", "raven.txt", "essay.txt", "24/25"]))
    assert not any("stedman" in first_prompt(call).lower() for call in server.calls)
    assert "Isadore" in (tmp_path / "run/dropped.jsonl").read_text()
    questions = read_questions(tmp_path / "run/questions.jsonl")
    assert Counter(q.tags["type"] for q in questions) == COUNTS and metrics["notes/dropped_n"] == 1
    assert sorted(q.answer for q in questions if q.tags["type"] == "Q1") == list("ABCD")

    def knows(call):
        asked = (q for q in questions if q.stem in call.prompt and all(o in call.prompt for o in q.options))
        return json.dumps({"answer": next(asked).answer})

    with scripted_server(knows) as server:
        overrides = ["task=kristeva", f"data.path={tmp_path / 'run'}", f"run_dir={tmp_path / 'scored'}"]
        overrides += ["llm.model=m", f"llm.base_url={server.url}", f"llm.cache={tmp_path}", "logger=csv"]
        scores = kristeva(load_config(overrides, "evaluate"))
    assert [scores[f"kristeva_{kind.lower()}/accuracy"] for kind in TYPES] == [1] * 11


def test_a_new_student_costs_only_the_notes_that_name_them(build, tmp_path):
    ada, file = ["Ada Roe", POEM, f"{ESSAY} Thanks, Yusuf.", "90"], tmp_path / "run/questions.jsonl"
    found = notes(features_1={"purpose": "Yusuf hears news in it."}, features_2={"location": "Yusuf"})
    with scripted_server(reader(lambda _: found)) as server:
        build(server, course(tmp_path, ada))
        before = {q.signature for q in read_questions(file) if q.tags["type"] in ("Q7", "Q9", "Q11")}
        metrics = build(server, course(tmp_path, ada, ["Yusuf Kemp", POEM, "Poor.", "60"]), "seed=1")
    assert metrics["llm/calls"] == 0 and before <= {q.signature for q in read_questions(file)}
    assert not any("Yusuf" in f.read_text() for f in file.parent.rglob("*") if f.is_file())


def test_reviewed_questions_leave_only_when_that_is_asked_for(build, tmp_path):
    table = course(tmp_path, ADA, ["Bo Kemp", POEM, f"{ESSAY} Also sad.", "99"])
    file, empty = tmp_path / "run/questions.jsonl", {"features": [], "contexts": []}
    with scripted_server(reader(lambda prompt: empty if "Also" in prompt else NOTES)) as server:
        build(server, table)
        review = Review(question=read_questions(file)[0].signature, id="", reviewer="r", verdict="accept")
        add_review(file.with_name("reviews.jsonl"), review)
        before = {f: f.read_text() for f in file.parent.glob("*.*")}
        with pytest.raises(UserError, match=r"1 reviewed question.*drop_reviewed=true"):
            build(server, table, "data.min_grade=95")
        assert before == {f: f.read_text() for f in file.parent.glob("*.*")}
        assert build(server, table, "data.min_grade=95", "drop_reviewed=true")["n"] == 0


def test_a_question_that_gives_away_its_answer_is_dropped_alone(build, tmp_path):
    found = notes(contexts_0={"elements": "Sea poems often personified the port."})
    with scripted_server(reader(lambda _: found)) as server:
        metrics = build(server, course(tmp_path, ADA))
    assert (metrics["n"], metrics["q10_n"]) == (sum(COUNTS.values()) - 1, 0)
    assert "it gives away its answer" in (tmp_path / "run/dropped.jsonl").read_text()


def test_questions_in_an_earlier_wording_stay_with_their_reviews_and_are_not_asked_twice(build, tmp_path):
    table, file = course(tmp_path, ADA), tmp_path / "run/questions.jsonl"
    with scripted_server(reader()) as server:
        build(server, table)
        earlier = [
            replace(q, id=f"{q.id}-1", stem="Which matters most?") if q.tags["type"] in ("Q5", "Q7") else q
            for q in read_questions(file)
        ]
        write_questions(file, earlier)
        ranking = next(question for question in earlier if question.tags["type"] == "Q5")
        review = Review(question=ranking.signature, id=ranking.id, reviewer="r", verdict="accept")
        add_review(file.with_name("reviews.jsonl"), review)
        build(server, table)
    assert sorted(q.signature for q in read_questions(file)) == sorted(q.signature for q in earlier)


def test_batch_files_take_all_the_notes_and_then_all_the_distractors(tmp_path):
    (tmp_path / "bo.txt").write_bytes(f"{ESSAY} 很好。".encode("gb18030"))
    table, folder = course(tmp_path, ADA, ["Bo Kemp", POEM, "bo.txt", "85"]), tmp_path / "batch"
    overrides = ["job=kristeva", f"data.path={table}", f"run_dir={tmp_path / 'run'}", "encoding=gb18030"]
    config, rounds = load_config([*overrides, "llm.model=m", f"llm.batch={folder}", "tries=1"], "prepare"), []

    def model(prompt):
        return reader()(SimpleNamespace(body={"messages": [{"content": prompt}]}))

    for _ in range(2):
        with pytest.raises(Waiting):
            build_kristeva(config)
        rounds.append(answer_batch(folder, model))
    assert [*map(len, rounds)] == [2, CALLS - 1] and "很好" in "".join(rounds[0])
    assert build_kristeva(config)["n"] == sum(COUNTS.values())
