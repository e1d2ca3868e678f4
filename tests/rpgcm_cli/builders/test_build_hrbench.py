import json
import shutil
import subprocess
import sys
import tarfile
import threading
from collections import Counter
from types import SimpleNamespace

import pytest
from batch_service import answer_batch, read_batch
from history_papers import (
    FALSE,
    TRUE,
    WORK,
    asked,
    historian,
    paragraphs,
    passages,
    refuted,
    scan,
    step,
    tagged,
    typeset,
    viewpoints,
)
from scripted_server import HANG, completion, failure, scripted_server

from closeread.reviews import Review, add_review
from closeread.sources import read_questions
from hrtune.builder.stages import STAGE_NAMES
from hrtune.files import read_hrbench
from rpgcm_cli.builders.hrbench import build_hrbench
from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.recipes import run_recipe
from runkit.errors import UserError, Waiting

CONTRADICTED = "false_options=contradicted"


class Job:
    """A folder of papers, and a server whose `model` a test may change."""

    def __init__(self, root):
        self.papers, self.folder, self.model = root / "论文", root / "run", historian
        self.papers.mkdir()
        self.overrides = ["job=hrbench", f"data.path={self.papers}", f"run_dir={self.folder}", "llm.model=m"]
        self.overrides += [f"llm.cache={root / 'cache'}", "llm.retries=0"]

    def add(self, name="甲", start=0):
        """Papers whose `start` differs quote much the same, and say other things of it."""
        own = [f"{chr(0x4E00 + 100 * start + n) * 6}。" for n in range(60 if start else 0)]
        (self.papers / f"{name}.md").write_text(
            "\n\n".join([*paragraphs(passages(start=start)), *own, WORK]), encoding="utf-8"
        )

    def run(self, *overrides, progress=None):
        return build_hrbench(load_config([*self.overrides, *overrides], "prepare"), progress)

    def calls(self, name):
        return [call for call in self.server.calls if step(call) == name]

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
    def dropped(self):
        return [*map(json.loads, (self.folder / "dropped.jsonl").read_bytes().splitlines())]

    @property
    def drops(self):
        return Counter(f"{row['stage']}: {row['reason']}" for row in self.dropped)


def is_sent_back(call):
    return len(call.body["messages"]) > 1


def on_trial(call):
    return json.loads(tagged(call, "待审"))


def revision(claim):
    return {"analysis": "", "verdict": "revise", **refuted(claim)}


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    with scripted_server(lambda call: job.model(call)) as job.server:
        job.overrides.append(f"llm.base_url={job.server.url}")
        yield job


def test_a_pdf_becomes_questions_that_share_no_option_and_whose_chains_cite_the_right_sources(job):
    typeset(job.papers / "甲.pdf")
    estimate = job.run("dry_run=true", "questions_per_paper=4", CONTRADICTED)
    assert not job.server.calls and not job.folder.exists()
    metrics = job.run("questions_per_paper=4", CONTRADICTED)
    assert estimate["estimate/calls"] == metrics["llm/calls"] == len(job.server.calls) == 3 + 18 + 2 * 12 + 6
    assert [metrics[f"true_{count}_n"] for count in (1, 2, 3, 4)] == [1] * 4
    assert json.loads((job.folder / "metrics.json").read_bytes()) == metrics
    assert {name.partition("/")[0] for name in metrics if name.endswith("/kept_n")} == set(STAGE_NAMES)
    assert len({option[2:] for question in job.questions for option in question.options}) == 16
    for question in job.questions:
        assert set(question.sources) <= {f"{text}\n——《史料选辑》" for text in passages()}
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


def own_sources(job):
    """The quotations from which the model drew each conclusion."""
    found = (viewpoint for call in job.calls("true") for viewpoint in viewpoints(call))
    return {viewpoint["claim"]: [source["quote"] for source in viewpoint["sources"]] for viewpoint in found}


def missing(job, question):
    """How many of its own sources each option is shown without."""
    shown, own = "".join(question.sources), own_sources(job)
    return [sum(quote not in shown for quote in own[option]) for option in question.options]


def add_sayings(job, count):
    """A paper whose quotations have no words in common."""
    sayings = ["".join(chr(0x5200 + 20 * n + k) for k in range(14)) + "。" for n in range(count)]
    (job.papers / "甲.md").write_text("\n\n".join([*paragraphs(sayings), WORK]), encoding="utf-8")


@pytest.mark.parametrize(("quoted", "questions", "sources"), [(60, 4, 12), (12, 1, None)])
def test_a_false_option_is_a_conclusion_that_lacks_one_source(job, quoted, questions, sources):
    add_sayings(job, quoted)  # of 12, the question uses all, so none is left to take a source's place
    overrides = [f"questions_per_paper={questions}", "seed=1"]
    estimate, metrics = job.run("dry_run=true", *overrides), job.run(*overrides)
    assert metrics["false_options/kept_n"] == len(job.calls("gap")) > 0
    assert questions < 4 or estimate["estimate/calls"] == metrics["llm/calls"]
    assert sorted(o for question in job.questions for o in question.options) == sorted(TRUE[: 4 * questions])
    judged = {tagged(call, "观点"): tagged(call, "史料") for call in job.calls("gap")}
    for question in job.questions:
        assert question.stem.startswith("仅凭")
        assert len(set(question.sources)) == (sources or 8 + len(question.answer))
        assert missing(job, question) == [letter not in question.answer for letter in "ABCD"]
        for letter, option, chain in zip("ABCD", question.options, question.chains, strict=True):
            if letter not in question.answer:
                assert judged[option] == question.question().passage
                assert chain[-1].conclusion == "此说没有根据"
                continue
            for premise in (premise for row in chain for premise in row.premises if premise.sources):
                assert question.sources[premise.sources[0] - 1].startswith(premise.text[4:-3])


def test_a_source_that_another_option_needs_is_never_withheld(job):
    job.add()
    job.run("questions_per_paper=4")
    pairs = [
        (letter in question.answer, count)
        for question in job.questions
        for letter, count in zip("ABCD", missing(job, question), strict=True)
    ]
    assert set(pairs) == {(True, 0), (False, 1)}


def test_an_option_that_still_follows_loses_another_source(job):
    def judge(call):
        left = sum(quote in tagged(call, "史料") for quote in own_sources(job)[tagged(call, "观点")])
        return {"analysis": "足够", "follows": True} if left > 1 else None

    add_sayings(job, 60)
    job.play(gap=judge)
    job.run("questions_per_paper=4")
    assert sorted(count for q in job.questions for count in missing(job, q)) == [0] * 10 + [2] * 6
    assert job.drops == {"false_options: it still follows": 6}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"analysis": "足够", "follows": True, "steps": None}, "it still follows"),
        ({"analysis": "不足", "follows": False}, "the reasoning breaks a rule"),
        ("不会", "the reply is not the JSON asked for"),
    ],
)
def test_an_option_that_is_not_shown_to_lack_a_source_stays_true_with_all_of_them(job, reply, reason):
    add_sayings(job, 60)
    job.play(gap=lambda _: reply)
    job.run("questions_per_paper=4")
    assert [(q.answer, missing(job, q)) for q in job.questions] == [("ABCD", [0] * 4)] * 4
    assert set(job.drops) == {f"false_options: {reason}"}


def test_what_the_paper_does_not_say_is_sent_back_and_then_dropped_alone(job):
    def invent(call):
        if tagged(call, "已有观点"):
            return None
        found = viewpoints(call)
        found[0]["sources"][0]["quote"] = "这句话论文里没有。"
        found[1]["sources"][0]["work"] = "《伪书》"
        found[2]["claim"] = TRUE[1].replace("长期", "一向")
        found[3]["claim"] = found[3]["sources"][0]["quote"]
        found[4]["sources"][0]["quote"] += "……之"
        return {"viewpoints": found}

    job.add()
    job.play(true=invent)
    metrics = job.run()
    complaint = job.calls("true")[1].prompt
    assert all(
        text in complaint for text in ("not in the paper: 这句话论文里没有", "《伪书》", "4 characters")
    )
    assert job.drops == {
        "true_options: a source is not in the paper": 1,
        "true_options: too like another option": 1,
        "true_options: a source states it": 1,
        "true_options: a quotation is too short to look up": 1,
        "attributions: the paper does not name it": 1,
    }
    assert (metrics["true_options/kept_n"], metrics["n"]) == (6, 1)
    assert "伪书" not in "".join(job.questions[0].sources)
    drops = job.drops
    assert job.run()["true_options/kept_n"] == 6 and job.drops == drops


def test_a_correction_alone_mends_an_attribution_or_a_quotation(job):
    def misremember(call):
        found = viewpoints(call)
        if is_sent_back(call):
            return {"viewpoints": found[:2]}
        found[0]["sources"][0]["work"] = "《伪书》"
        found[1]["sources"][0]["quote"] = "这句话论文里没有。"
        return {"viewpoints": found}

    typeset(job.papers / "甲.pdf")
    job.play(true=misremember)
    metrics = job.run()
    assert (len(job.calls("true")), metrics["attributions/kept_n"], job.drops) == (2, 18, {})


def test_a_rejection_is_sent_back_once_before_anything_is_dropped(job):
    def judge(call):
        rejection = {"analysis": "无据", "verdict": "reject"}
        return {
            TRUE[0]: revision("政令或许与财力有关。") if is_sent_back(call) else rejection,
            TRUE[1]: rejection,
            TRUE[2]: revision(TRUE[3]),
        }.get(on_trial(call)["claim"])

    typeset(job.papers / "甲.pdf")
    job.play(check=judge)
    job.run()
    asked_about = Counter(on_trial(call)["claim"] for call in job.calls("check"))
    assert [asked_about[claim] for claim in TRUE[:4]] == [2, 2, 5, 1]
    assert [(row["reason"], row["detail"][:2]) for row in job.dropped] == [
        ("the check rejects it", "无据"),
        ("too like another option", TRUE[3][:2]),
    ]
    assert {option[2:] for option in job.questions[0].options} == {
        claim[2:] for claim in ("政令或许与财力有关。", *TRUE[3:6])
    }


@pytest.mark.parametrize("old_steps", ["left out", "repeated"])
def test_a_revised_claim_never_keeps_its_old_chain(job, old_steps):
    def judge(call):
        old = on_trial(call)
        claim = f"{old['claim'][:-2]}也。" if old["claim"] in TRUE else f"{old['claim'][:-2]}矣。"
        if is_sent_back(call):
            steps = [{**refuted(claim)["steps"][0], "conclusion": f"重新论证{claim}"}]
        else:
            steps = old["steps"] if old_steps == "repeated" else None
        return {"analysis": "", "verdict": "revise", "claim": claim, "steps": steps}

    job.add()
    job.play(check=judge)
    job.run("questions_per_paper=2", CONTRADICTED)
    pairs = [pair for q in job.questions for pair in zip(q.options, q.chains, strict=True)]
    assert {option[-2] for option, _ in pairs} == {"也", "矣"}  # true ones and false ones
    assert all(chain[-1].conclusion == f"重新论证{option}" for option, chain in pairs)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda claim: f"（不成立）{claim}", "state the claim alone"),
        (lambda claim: f"{claim[:-1]}，而且由来已久。", "its length gives it away"),
        (lambda claim: f"完全{claim[2:]}", "more sweeping"),
        (lambda claim: f"两者都{claim[3:]}", "a contrast a contrast"),
        (lambda claim: claim, "it is still true"),
    ],
)
def test_nothing_but_the_sources_tells_a_false_option_from_a_true_one(job, spoil, cause):
    job.add()
    job.play(false=lambda call: None if is_sent_back(call) else refuted(spoil(tagged(call, "原观点"))))
    job.run("questions_per_paper=2", CONTRADICTED)
    complaints = [call.prompt for call in job.calls("false") if is_sent_back(call)]
    assert complaints and all(cause in complaint for complaint in complaints)
    options = [option for question in job.questions for option in question.options]
    assert all(option in TRUE or option.startswith(FALSE) for option in options)
    assert sorted(map(len, options)) == sorted(map(len, TRUE[:8]))


def test_the_false_options_that_the_model_believes_most_without_sources_are_used(job):
    def belief(claim):
        return next(number for number, true in enumerate(TRUE) if true[2:] == claim[2:])

    job.add()
    job.play(guess=lambda call: {"probability": belief(tagged(call, "陈述"))})
    job.run("questions_per_paper=4", CONTRADICTED)
    assert job.calls("guess") and not any("史料1" in call.prompt for call in job.calls("guess"))
    for question in job.questions:
        kept_true = sorted(question.options, key=belief)[: len(question.answer)]
        assert set(kept_true) == set(question.options) & set(TRUE)


def test_a_false_option_that_fails_leaves_the_true_one(job):
    job.add()
    job.play(false=lambda _: "不会")
    job.run("questions_per_paper=2", CONTRADICTED)
    assert [question.answer for question in job.questions] == ["ABCD"] * 2
    assert job.drops["false_options: the reply is not the JSON asked for"] == len(job.calls("false")) / 3 > 0


def test_a_paper_with_too_few_conclusions_says_so_in_plain_words(job):
    job.add()
    job.play(true=lambda call: {"viewpoints": viewpoints(call)[:5]})
    assert job.run("questions_per_paper=3")["n"] == 1 and len(job.calls("true")) == 1
    assert job.dropped[-1]["detail"] == (
        "The model gave 5 conclusion(s) that rest on two or more sources which the paper quotes. "
        "A question needs 4, so 1 of 3 could be made."
    )


def test_progress_is_told_and_can_stop_a_build_that_then_goes_on(job):
    told = []

    def progress(step, done, total):
        told.append((step.split()[0], done, total))
        if (step.split()[0], done) == ("Checking", 2):
            raise InterruptedError

    job.add()
    with pytest.raises(InterruptedError):
        job.run("llm.concurrency=1", progress=progress)
    assert told == [("Finding", 0, 1), ("Finding", 1, 1), *(("Checking", done, 6) for done in range(3))]
    assert not (job.folder / "candidates.jsonl").exists()
    assert job.run()["llm/cached"] == 3 and len(job.questions) == 1


@pytest.mark.parametrize(
    ("kind", "later"),
    [("unsupported", [6]), ("contradicted", [12, 4, 6])],  # the papers have the same four claims to rate
)
def test_batch_files_give_the_same_questions_in_one_round_for_each_step(job, tmp_path, kind, later):
    job.overrides.append(f"false_options={kind}")
    for start, name in enumerate("甲乙丙丁"):
        job.add(name, start)
    job.run()
    folder, rounds = tmp_path / "batch", []
    batch = ["llm.base_url=null", "llm.cache=null", f"llm.batch={folder}", f"run_dir={tmp_path / 'batched'}"]
    for _ in range(2 + len(later)):
        with pytest.raises(Waiting):
            job.run(*batch)
        rounds.append(len(read_batch(max(folder.glob("requests-*")))))
        answer_batch(folder, lambda text: historian(SimpleNamespace(body={"messages": [{"content": text}]})))
    job.run(*batch)
    assert rounds[0] == 4 and rounds[2:] == later
    assert read_hrbench(tmp_path / "batched/hrbench.jsonl") == job.questions


def test_a_paper_and_its_year_are_read_in_the_encoding_that_is_named(job, tmp_path):
    job.add()
    paper, years = job.papers / "甲.md", tmp_path / "years.csv"
    paper.write_bytes(paper.read_text(encoding="utf-8").encode("gb18030"))
    years.write_bytes("论文,年份\n甲,2021\n".encode("gb18030"))
    with pytest.raises(UserError, match="encoding=gb18030"):
        job.run()
    job.run("encoding=gb18030", f"data.year_table={years}")
    assert [question.year for question in job.questions] == [2021]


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
    assert job.drops == {f"true_options: {reason}": 1, "questions: too few conclusions": 1}
    assert (job.folder / "questions.jsonl").read_bytes() == b""


def test_no_question_is_made_from_what_an_outage_left(job):
    job.add()
    job.play(check=lambda call: failure(503) if on_trial(call)["claim"] == TRUE[0] else None)
    assert job.run()["n"] == 0 and job.drops["questions: a call failed"] == 1
    job.play()
    metrics = job.run()
    assert (metrics["n"], metrics["llm/cached"]) == (1, 1 + 5)


def test_nor_from_a_first_reply_whose_correction_was_lost(job):
    def flawed(call):
        return {"viewpoints": [*viewpoints(call)[:5], viewpoints(call)[5] | {"steps": []}]}

    job.add()
    job.play(true=lambda call: failure(503) if is_sent_back(call) else flawed(call))
    assert job.run()["n"] == 0
    job.play()
    assert job.run()["true_options/kept_n"] == 6


def test_two_forms_of_a_paper_are_one_paper_whatever_their_names(job, tmp_path):
    typeset(job.papers / "下载.pdf")
    job.add("转换")
    assert job.run()["n"] == len(job.calls("true")) == job.drops["papers: a copy"] == 1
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
    parts = [
        asked(call) for call in job.calls("true") if not (is_sent_back(call) or tagged(call, "已有观点"))
    ]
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
    assert metrics["llm/calls"] <= 1 + 6 + 2 * 4 + 3 and job.drops["review: rejected"] == 1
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
    job.play(check=lambda _: (reached.set() or HANG) if len(job.server.calls) == 5 else None)
    command = [sys.executable, "prepare.py", *job.overrides, "llm.concurrency=1"]
    with subprocess.Popen(command, cwd=CONF.parent) as process:
        was_reached = reached.wait(180)
        process.kill()
    assert was_reached and not (job.folder / "metrics.json").exists()
    job.play()
    assert job.run()["llm/cached"] == 4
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
