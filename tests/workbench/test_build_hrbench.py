import json
import shutil
import subprocess
import sys
import tarfile
import threading
from collections import Counter

import pytest
from history_papers import (
    FALSE,
    TRUE,
    asked,
    historian,
    paragraphs,
    passages,
    refuted,
    scan,
    step,
    typeset,
    viewpoints,
)
from scripted_server import HANG, completion, failure, scripted_server

from closeread.reviews import Review, add_review
from closeread.sources import read_questions
from hrtune.files import read_hrbench
from runkit.errors import UserError
from workbench.builders.hrbench import build_hrbench
from workbench.cli import CONF, load_config
from workbench.recipes import run_recipe


class Job:
    """A folder of papers, and a server whose `model` a test may change."""

    def __init__(self, root):
        self.papers, self.folder, self.model = root / "论文", root / "run", historian
        self.papers.mkdir()
        self.overrides = ["job=hrbench", f"data.path={self.papers}", f"run_dir={self.folder}", "llm.model=m"]
        self.overrides += [f"llm.cache={root / 'cache'}", "llm.retries=0"]

    def add(self, name="甲", start=0):
        """Papers whose `start` differs quote much the same, and say other things of it."""
        own = [f"{chr(0x4E00 + 100 * start + n) * 6}。" for n in range(60 * bool(start))]
        (self.papers / f"{name}.md").write_text(
            "\n\n".join([*paragraphs(passages(start=start)), *own]), encoding="utf-8"
        )

    def run(self, *overrides):
        return build_hrbench(load_config([*self.overrides, *overrides], "prepare"))

    def play(self, **steps):
        """Each is a function of the call. Where it gives None, the usual reply stands."""

        def model(call):
            reply = steps.get(step(call), lambda _: None)(call)
            return json.dumps(reply) if isinstance(reply, dict) else reply or historian(call)

        self.model = model

    @property
    def questions(self):
        return read_hrbench(self.folder / "hrbench.jsonl")

    @property
    def drops(self):
        rows = map(json.loads, (self.folder / "dropped.jsonl").read_bytes().splitlines())
        return Counter(f"{row['stage']}: {row['reason']}" for row in rows)


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    with scripted_server(lambda call: job.model(call)) as job.server:
        job.overrides.append(f"llm.base_url={job.server.url}")
        yield job


def test_a_pdf_becomes_questions_whose_chains_cite_the_right_sources(job):
    typeset(job.papers / "甲.pdf")
    estimate = job.run("dry_run=true")
    assert not job.server.calls and not job.folder.exists()
    metrics = job.run("questions_per_paper=4")
    assert estimate["estimate/calls"] == metrics["llm/calls"] == len(job.server.calls) == 11
    assert [metrics[f"true_{count}_n"] for count in (1, 2, 3, 4)] == [1] * 4
    assert json.loads((job.folder / "metrics.json").read_bytes()) == metrics
    for question in job.questions:
        assert sorted(question.sources) == sorted(f"{text}\n——《史料选辑》" for text in passages())
        assert (question.paper, question.year) == ("甲", 2023)
        assert (
            question.provenance.items()
            >= {"model": "m", "review": "unreviewed", "year_from": "running head"}.items()
        )
        for letter, option, chain in zip("ABCD", question.options, question.chains, strict=True):
            assert (letter in question.answer) == (option in TRUE)
            for premise in (p for row in chain for p in row.premises if p.sources and option in TRUE):
                assert question.sources[premise.sources[0] - 1].startswith(premise.text[4:-3])
    with pytest.raises(UserError, match="questions_per_paper was 4"):
        job.run()


def test_what_the_paper_does_not_say_is_rejected_and_the_rest_is_kept(job):
    def invent(call):
        found = viewpoints(call)
        found[0]["sources"][0]["quote"] = "这句话论文里没有。"
        found[1]["sources"][0]["work"] = "《伪书》"
        found[2]["claim"] = TRUE[1].replace("长期", "一向")
        return {"viewpoints": [*found, found[3] | {"claim": found[3]["sources"][0]["quote"]}]}

    job.add()
    job.play(true=invent)
    metrics = job.run()
    tries = [call for call in job.server.calls if step(call) == "true"]
    assert len(tries) == 3 and "not in the paper: 这句话论文里没有" in tries[1].prompt
    assert job.drops == {
        "true_options: a source is not in the paper": 1,
        "true_options: too like another option": 1,
        "true_options: a source states it": 1,
        "attributions: the work is not named in the paper": 6,
    }
    assert (metrics["true_options/kept_n"], metrics["n"]) == (2, 1)
    assert len(job.questions[0].sources) == 6 and "伪书" not in "".join(job.questions[0].sources)
    drops = job.drops
    assert job.run()["true_options/kept_n"] == 2 and job.drops == drops


def test_the_check_revises_and_rejects_within_its_tries(job):
    def judge(call):
        claim = json.loads(asked(call).split("\n")[-2])["claim"]
        return {
            TRUE[0]: {"analysis": "", "verdict": "revise", "claim": "政令或许与财力有关。"},
            TRUE[1]: {"analysis": "无据", "verdict": "reject"},
            TRUE[2]: {"analysis": "", "verdict": "revise", "claim": TRUE[3]},
            FALSE[0]: "很好",
        }.get(claim)

    job.add()
    job.play(check=judge)
    job.run()
    assert Counter(map(step, job.server.calls)) == {"true": 1, "false": 3, "check": 5 + 2 * 5}
    assert job.drops.keys() >= {
        "checked_options: the check rejects it",
        "checked_options: too like another option",
        "checked_options: the reply is not the JSON asked for",
    }
    [question] = job.questions
    assert set(question.options) == {"政令或许与财力有关。", TRUE[3], *FALSE[1:]}
    assert (
        question.chains[question.options.index("政令或许与财力有关。")][-1].conclusion
        == "政令或许与财力有关。"
    )


def test_no_label_voice_or_punctuation_tells_true_options_from_false(job):
    def voiced(call):
        first, second, *rest = viewpoints(call)
        second["sources"][1]["quote"] = second["sources"][0]["quote"][2:]
        return {"viewpoints": [first | {"claim": f"本文认为{TRUE[0]}"}, second, *rest]}

    def labelled(call):
        claim = next(claim for claim in FALSE if claim not in asked(call))
        return refuted(claim[:-1] if "gives it away" in call.prompt else f"（不成立）{claim}")

    job.add()
    job.play(true=voiced, false=labelled)
    metrics = job.run("questions_per_paper=4")
    assert job.drops == {
        "attributions: the work is not named in the paper": 6,
        "true_options: its wording gives it away": 1,
        "true_options: too few or too many sources": 1,
    }
    assert {option for question in job.questions for option in question.options} == {*TRUE[2:], *FALSE}
    assert metrics["false_option_characters"] < metrics["true_option_characters"]


def test_false_options_that_repeat_a_true_one_leave_only_four_true(job):
    job.add()
    job.play(false=lambda _: refuted(TRUE[0].replace("随", "不随")))
    job.run()
    assert Counter(map(step, job.server.calls))["false"] == 3
    assert job.drops["false_options: too like another option"] == 1
    assert job.questions[0].answer == "ABCD"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("不会", "the reply is not the JSON asked for"),
        (completion('{"viewpoints": [', "length"), "the reply was cut"),
    ],
)
def test_a_useless_model_ends_in_counted_rejections(job, reply, reason):
    job.add()
    job.play(true=lambda _: reply)
    assert job.run()["n"] == 0
    assert job.drops == {f"true_options: {reason}": 1, "questions: too few options": 1}
    assert (job.folder / "questions.jsonl").read_bytes() == b""


def test_no_question_is_made_from_what_an_outage_left(job):
    job.add()
    job.play(check=lambda call: failure(503) if FALSE[0] in asked(call) else None)
    assert job.run()["n"] == 0 and job.drops["questions: a call failed"] == 1
    job.play()
    metrics = job.run()
    assert (metrics["n"], metrics["llm/calls"], metrics["checked_options/kept_n"]) == (1, 1, 7)


def test_nor_from_a_first_reply_whose_correction_was_lost(job):
    def flawed(call):
        return {"viewpoints": [*viewpoints(call)[:2], viewpoints(call)[0]]}

    job.add()
    job.play(true=lambda call: failure(503) if len(call.body["messages"]) > 1 else flawed(call))
    assert job.run()["n"] == 0
    job.play()
    assert job.run()["true_options/kept_n"] == 4


def test_two_forms_of_a_paper_are_one_paper_whatever_their_names(job, tmp_path):
    typeset(job.papers / "下载.pdf")
    job.add("转换")
    assert job.run()["llm/calls"] == 11 and job.drops["papers: a copy"] == 1
    assert [(question.paper, question.year) for question in job.questions] == [("转换", 2023)]
    (job.papers / "转换.md").unlink()
    (tmp_path / "years.csv").write_text("paper,year\n下载,2024\n", encoding="utf-8")
    assert (
        job.run(f"data.year_table={tmp_path / 'years.csv'}")["llm/calls"] == job.drops["papers: a copy"] == 0
    )
    assert [(question.paper, question.year) for question in job.questions] == [("转换", 2024)]


def test_a_long_paper_is_read_whole_in_parts(job):
    job.add()
    job.play(
        true=lambda call: {
            "viewpoints": [v | {"claim": v["sources"][0]["quote"][::-1]} for v in viewpoints(call)]
        }
    )
    metrics = job.run("data.part_characters=350")
    parts = [asked(call) for call in job.server.calls if step(call) == "true"]
    assert len(parts) == 2 and all(any(text in part for part in parts) for text in passages())
    assert metrics["papers/in_parts_n"] == metrics["n"] == 1 and metrics["true_options/kept_n"] > 2


def test_a_bad_file_is_an_error_alone_and_is_counted_among_others(job):
    scan(job.papers / "扫描.pdf")
    with pytest.raises(UserError, match=r"扫描\.pdf: scanned"):
        job.run()
    typeset(job.papers / "加密.pdf", encrypt="secret")
    typeset(job.papers / "甲.pdf")
    shutil.copy(job.papers / "甲.pdf", job.papers / "甲 (1).pdf")
    assert job.run()["n"] == 1
    assert job.drops == {"papers: scanned": 1, "papers: encrypted": 1, "papers: a copy": 1}
    job.add("甲", start=5)
    job.run()
    assert job.drops["papers: its name is taken"] == 1


def test_reviews_outlast_new_papers_new_years_and_the_loss_of_the_cache(job, tmp_path):
    for start, name in enumerate("甲乙丙"):
        job.add(name, start)
    assert job.run()["no_year_n"] == 3
    shown = {question.tags["paper"]: question for question in read_questions(job.folder / "questions.jsonl")}
    assert "（选项A" in shown["甲"].background["chain A"]
    for name, decision in (
        ("甲", {"verdict": "accept", "difficulty": 3, "reliability": 2}),
        ("乙", {"verdict": "reject"}),
    ):
        review = Review(question=shown[name].signature, id=shown[name].id, reviewer="r", **decision)
        add_review(job.folder / "reviews.jsonl", review)

    shutil.rmtree(tmp_path / "cache")
    job.add("一", 7)
    (job.papers / "甲.md").rename(job.papers / "改名.md")
    (tmp_path / "years.csv").write_text("paper,year\n改名,2024\n", encoding="utf-8")
    metrics = job.run("llm.model=other", "data.year=2021", f"data.year_table={tmp_path / 'years.csv'}")
    assert metrics["llm/calls"] == 11 and job.drops["review: rejected"] == 1
    assert {
        q.paper: (q.year, q.difficulty, q.provenance["review"], q.provenance["model"]) for q in job.questions
    } == {
        "甲": (2024, 3, "accepted", "m"),
        "丙": (2021, None, "unreviewed", "m"),
        "一": (2021, None, "unreviewed", "other"),
    }
    assert sorted(len(q.answer) for q in read_questions(job.folder / "questions.jsonl")) == [1, 2, 3, 4]
    assert job.run("review.min_reviewers=1")["llm/calls"] == 0
    assert [(q.paper, q.year, q.reliability) for q in job.questions] == [("甲", 2024, 2)]


@pytest.mark.slow
def test_a_killed_job_repeats_only_the_call_in_flight(job, tmp_path):
    job.add()
    reached = threading.Event()
    job.play(check=lambda _: (reached.set() or HANG) if len(job.server.calls) == 7 else None)
    command = [sys.executable, "prepare.py", *job.overrides, "llm.concurrency=1"]
    with subprocess.Popen(command, cwd=CONF.parent) as process:
        was_reached = reached.wait(180)
        process.kill()
    assert was_reached and not (job.folder / "metrics.json").exists()
    job.play()
    assert job.run()["llm/calls"] == 5
    job.run(f"run_dir={tmp_path / 'whole'}", f"llm.cache={tmp_path / 'fresh'}")
    assert job.questions == read_hrbench(tmp_path / "whole/hrbench.jsonl")


def test_from_pdfs_of_the_shiji_to_scores_and_a_tuned_model(job, shared_data, chatting, tmp_path):
    with tarfile.open(shared_data / "classical-modern/originals.tar.gz") as archive:
        member = next(member for member in archive if member.name.endswith("平准书/text.txt"))
        text = archive.extractfile(member).read().decode()
    sentences = [f"{s}。" for s in text.split("。") if 20 < len(s) < 60 and s.replace("，", "").isalpha()]
    for number, year in enumerate((2021, 2022, 2023, 2024, 2024)):
        typeset(job.papers / f"论文{number}.pdf", sentences[12 * number :][:12], year)
    assert job.run()["n"] == 5 and not job.drops

    data, server = f"data.path={job.folder / 'hrbench.jsonl'}", f"llm.base_url={job.server.url}"
    job.model = lambda call: next(f"答案：{q.answer}" for q in job.questions if q.sources[0] in call.prompt)
    scoring = ["task=hrbench", data, "llm.model=m", server, f"run_dir={tmp_path / 'scores'}", "logger=csv"]
    scores = run_recipe(load_config(scoring, "evaluate"))
    assert (scores["n"], scores["accuracy"]) == (2, 1)

    run_recipe(load_config(chatting(data, "trainer.max_steps=2", f"run_dir={tmp_path / 'tuned'}")))
    tuned = json.loads((tmp_path / "tuned/metrics.json").read_bytes())
    assert tuned["data/used_rows_n"] == sum(len(q.answer) for q in job.questions if q.year < 2024)
    assert (tmp_path / "tuned/model/config.json").exists()
