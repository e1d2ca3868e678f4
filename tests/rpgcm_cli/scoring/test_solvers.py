import json
import re
import sys

import pytest
from saved_as import tables, write
from scripted_server import failure, scripted_server

from closeread.sources import read_questions
from rpgcm_cli.commands import answer
from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.scoring.ask import ask
from runkit.errors import UserError
from runkit.predictions import read_outcomes

PASSAGE = "宋人有耕者，${oc.env:HOME}。\n兔走触株，折颈而死。{0}因释其耒而守株。"
ROWS = [
    [
        "1",
        PASSAGE,
        "宋国有个农夫。兔子撞死了。他放下农具。从此守着。",
        "不正确的是",
        "宋人耕田",
        "兔子跑了",
        "B",
        "simple",
    ]
]
HEADER = ["id", "passage", "translation", "question", "A", "B", "answer", "difficulty"]


@pytest.fixture
def score(tmp_path):
    def evaluate(url, *overrides, name="run"):
        served = ["llm.model=m", f"llm.base_url={url}", f"llm.cache={tmp_path / 'cache'}", "logger=csv"]
        metrics = ask(load_config([*served, f"run_dir={tmp_path / name}", *overrides], "evaluate"))
        return metrics, next(iter(read_outcomes(tmp_path / name).values())).seeds[0]

    return evaluate


def test_both_solvers_share_a_table_by_difficulty_period_and_answer(score, shared_data, tmp_path):
    questions = read_questions(shared_data / "crisis/data/evidence_extraction_1_3.csv")

    def knows_with_evidence(call):
        prompt = re.sub(r"见?<[\d,译-]+>", "", call.prompt)
        question = next((q for q in questions if f"【文章】\n{q.passage}" in prompt), None)
        right = question and re.escape(question.options["ABCD".index(question.answer)])
        return "答案：" + (re.search(rf"^(.)\. {right}$", prompt, re.M)[1] if question else "A")

    task = ["task=crisis", f"data.path={shared_data / 'crisis'}"]
    with scripted_server(knows_with_evidence) as server:
        direct, _ = score(server.url, *task, "data.max_test=40", name="direct")
        task += ["data.max_test=12", "solver=virtual", f"against=[{tmp_path / 'direct'}]"]
        metrics, rows = score(server.url, *task)
        again, _ = score(server.url, *task)
    assert (direct["crisis_answer_A/accuracy"], direct["crisis_answer_B/accuracy"]) == (1, 0)
    assert (metrics["accuracy"], metrics["llm/calls"], metrics["llm/prompt_tokens"]) == (1, 24, 24 * 7)
    assert metrics["difference"] == pytest.approx(sum(row.gold != "A" for row in rows) / 12)
    assert metrics["p_value"] < 0.05 and again == metrics | {"llm/calls": 0, "llm/cached": 24}
    for parts in (("simple", "medium", "hard"), ("ancient", "middle", "near_ancient", "undated")):
        assert sum(metrics.get(f"crisis_{part}/n", 0) for part in parts) == 12
    table = (tmp_path / "run/results.md").read_text()
    assert "80.8" in table and table.count(str(tmp_path / "direct")) == table.count("this one") > 8


def test_each_ablation_in_the_manual_is_one_override_that_changes_the_prompts(score, small_bert, tmp_path):
    page = (CONF.parent / "docs/virtual.md").read_text().partition("## Ablations")[2].partition("\n## ")[0]
    overrides = re.findall(r"^\|.*`(solver[.=][^`]+)`", page, re.M)
    question = dict(zip(HEADER, ROWS[0], strict=True)) | {
        "B": "兔子撞到了树桩上面，随后折断脖子死了",
        "format_version": 1,
    }
    question["background"] = dict.fromkeys(["people", "offices", "eras", "dynasty"], "宋")
    data = write(tmp_path, "q.jsonl", json.dumps(question))
    words = write(tmp_path, "d.csv", "word,annotation\n株,树桩\n耕,种田\n")
    settings = ["task=exam", f"data.path={data}", "solver=virtual_paper", f"solver.dictionary={words}"]
    settings += [f"solver.encoder={small_bert}", "solver.max_distance=null"]
    with scripted_server("答案：B") as server:
        runs = [score(server.url, *settings, *change)[1][0].details for change in ([], *zip(overrides))]
    prompts = {str(re.findall(r"'prompt': '(.*?)'", str(details))) for details in runs}
    assert len(prompts) == len(runs) > 10


@pytest.mark.parametrize(
    ("task", "folder", "count"), [("c3", "c3", 3816), ("acre", "acre", 3108), ("ac_eval", "ac-eval", 65)]
)
def test_the_same_solvers_run_on_other_sets(score, shared_data, task, folder, count):
    settings = [f"task={task}", f"data.path={shared_data / folder}", "llm.model=m"]
    assert ask(load_config([*settings, "solver=direct", "dry_run=true"], "evaluate"))["n"] == count
    with scripted_server("答案：B") as server:
        metrics, rows = score(server.url, *settings, "solver=virtual", "data.max_test=8")
    assert {row.predicted for row in rows} == {"B"} and metrics["n"] == len(rows)


def test_a_file_however_saved_gives_the_same_prompts(score, tmp_path):
    with scripted_server("答案：B") as server:
        for name, text in [*tables(HEADER, [[cell.replace("\n", "") for cell in row] for row in ROWS])][::5]:
            metrics, _ = score(server.url, "task=exam", f"data.path={write(tmp_path, name, text)}")
            assert metrics["accuracy"] == 1
    [call] = server.calls  # all the others came from the cache
    assert PASSAGE.replace("\n", "") in call.prompt


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["solver=virtual", "solver.clauses=file"], "needs solver.clause_file"),
        (["solver=virtual", "solver.clause_file=c.txt"], "only read with solver.clauses=file"),
        (["solver=virtual", "solver.strategy=cot"], "solver.strategy=cot: Input should be"),
        (["solver=virtual", "solver.encoder=./absent"], "solver.encoder=./absent: could not be loaded"),
        (["solver=virtual", "task.multiple=true"], "only solver=direct"),
        (["solver=virtual", "solver.overlap=0"], "needs solver.encoder"),
        (["data.cut=0.5"], "data.cut has no use"),
    ],
)
def test_a_bad_setting_says_what_to_change(score, tmp_path, overrides, message):
    data = write(tmp_path, *next(tables(HEADER, ROWS)))
    with scripted_server("A") as server, pytest.raises(UserError, match=message):
        score(server.url, "task=exam", f"data.path={data}", *overrides)


def test_a_dry_run_shows_virtuals_own_prompt_and_checks_its_files(tmp_path, caplog):
    data = write(tmp_path, *next(tables(HEADER, ROWS)))
    with scripted_server("A") as server, caplog.at_level("INFO", "rpgcm_cli"):
        words = ["task=exam", f"data.path={data}", "solver=virtual", "dry_run=true"]
        words += ["llm.model=m", f"llm.base_url={server.url}"]
        ask(load_config([*words, "task.by=[dificulty]"], "evaluate"))
        with pytest.raises(UserError, match=r"absent\.csv: cannot be read"):
            ask(load_config([*words, "solver.dictionary=absent.csv"], "evaluate"))
    assert "<2>兔走触株" in caplog.text and not server.calls
    assert (
        "no question has dificulty, so it gets no rows. There are answer, period, difficulty" in caplog.text
    )


def test_the_table_says_what_an_answer_went_without_and_each_prompt_is_kept_once(score, tmp_path):
    data = write(tmp_path, *next(tables(HEADER, [[*ROWS[0][:-1], "a|b"]])))
    with scripted_server("答案：B", failure(400)) as server:
        words = ["solver=virtual", "llm.concurrency=1", "task.by=[difficulty]"]
        metrics, _ = score(server.url, "task=exam", f"data.path={data}", *words)
    table = (tmp_path / "run/results.md").read_text()
    assert metrics["accuracy"] == 1 and "1 call(s) failed; 1 abstention(s)" in table and r"a\|b" in table
    assert (tmp_path / "run/predictions.jsonl").read_text().count('"votes"') == 1


def test_one_passage_and_a_question_get_an_answer_with_evidence(tmp_path, monkeypatch, capsys):
    (passage := tmp_path / "文.txt").write_text(PASSAGE, encoding="gbk", newline="\r\n")
    modern = "宋国有个人在种地，田里有个树桩，一只兔子跑过来撞死了。"
    with scripted_server(lambda call: modern if "译成" in call.prompt else "答案：B") as server:
        words = [passage, "-q", "不正确的是", "-o", "A. 宋人耕田", "-o", "B. 兔子触株后跑了", "llm.model=m"]
        words += [f"llm.base_url={server.url}", f"llm.cache={tmp_path}", "--encoding", "gbk"]
        monkeypatch.setattr(sys, "argv", ["rpgcm-answer", *map(str, words)])
        answer.main()
    printed = capsys.readouterr().out
    second = printed.partition("B. 兔子触株后跑了\n")[2]
    assert (
        "     passage 2: 兔走触株，折颈而死。\n" in second
        and "translation 2: 一只兔子跑过来撞死了。" in second
    )
    assert printed.splitlines()[-3:] == [
        "Votes: B (in the order AB), A (in the order BA)",
        "A tie between A and B: the earliest vote counts",
        "Answer: B. 兔子触株后跑了",
    ]
    assert PASSAGE in re.sub(r"<\d>", "", server.calls[-1].prompt)
