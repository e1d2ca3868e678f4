import json
import re
import sys

import pytest
from batch_service import answer_batch
from scripted_server import completion, failure, scripted_server

from hrtune.files import TINY, read_hrbench
from rpgcm_cli.commands import evaluate as evaluate_command
from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.recipes import run_recipe
from rpgcm_cli.scoring.ask import ask
from runkit.errors import UserError
from runkit.predictions import read_outcomes

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def config(tmp_path):
    def load(*overrides):
        settings = [
            "task=hrbench",
            "data.path=tiny",
            f"llm.cache={tmp_path / 'cache'}",
            f"run_dir={tmp_path / 'run'}",
        ]
        return load_config([*settings, "logger=csv", *overrides], "evaluate")

    return load


def by_question(*replies):
    """A server's step that gives each of the tiny set's questions its own reply."""
    questions = read_hrbench(TINY)
    return lambda call: next(
        r for q, r in zip(questions, replies, strict=True) if q.options[0] in call.prompt
    )


def test_only_the_exact_set_counts_and_what_is_no_answer_is_reported_apart(config, tmp_path):
    # The answers are AB, BD, ACD, BD, A, ABCD, BC, AC, ACD and D. Numbers 3, 5, 8 and 9 are hard.
    replies = [
        "答案：B、A",
        "答案：B",
        "**ACD**",
        "答案：BCD",
        "不知道",
        completion("答案：AB", "length"),
        failure(500),
    ]
    with scripted_server(by_question(*replies, "答案：AC", "答案：A", "D")) as server:
        served = ["llm.model=m", f"llm.base_url={server.url}", "llm.retries=0"]
        first = ask(config(*served, "task.test_year=null"))
        assert {call.body["temperature"] for call in server.calls} == {0}
        again = ask(
            config(
                *served, "task.test_year=null", f"against={tmp_path / 'run'}", f"run_dir={tmp_path / 'again'}"
            )
        )
        test_split = ask(config(*served))
    assert (first["n"], first["accuracy"], first["chance"]) == (10, 0.4, pytest.approx(1 / 15))
    assert (first["hrbench_hard/n"], first["hrbench_hard/accuracy"]) == (4, 0.5)
    assert [first[f"{kind}_n"] for kind in ("unreadable", "cut", "failed")] == [1, 1, 1]
    assert (first["llm/calls"], again["llm/calls"], again["hrbench_hard/difference"]) == (10, 1, 0)
    assert (test_split["n"], test_split["accuracy"], test_split["llm/calls"]) == (3, pytest.approx(2 / 3), 0)
    assert read_outcomes(tmp_path / "again")["hrbench"].seeds[0][4].details["reply"] == "不知道"
    assert (
        "1 unreadable; 1 cut; 1 failed; model-written questions"
        in (tmp_path / "again/results.md").read_text()
    )


def test_there_is_no_score_if_every_call_fails(config, tmp_path):
    with (
        scripted_server(lambda call: failure(400) if "史料" in call.prompt else "Hello") as server,
        pytest.raises(UserError, match="every call failed"),
    ):
        ask(config("llm.model=m", f"llm.base_url={server.url}"))
    assert not (tmp_path / "run/metrics.json").exists()


def test_a_new_run_dir_asks_the_server_again_unless_it_names_a_cache(config, tmp_path):
    with scripted_server(*["答案：AC"] * 3, "答案：D") as server:  # it gets other weights after one run

        def run(name, cache="null"):
            served = ["llm.model=m", f"llm.base_url={server.url}", f"llm.cache={cache}"]
            metrics = ask(config(*served, f"run_dir={tmp_path / name}"))
            answers = {row.predicted for row in read_outcomes(tmp_path / name)["hrbench"].seeds[0]}
            return answers, metrics["llm/calls"], metrics["llm/cached"]

        assert [run("old"), run("new"), run("old")] == [({"AC"}, 3, 0), ({"D"}, 3, 0), ({"AC"}, 0, 3)]
        assert run("asked", tmp_path / "old/replies") == ({"AC"}, 0, 3)


def test_a_run_dir_of_the_first_release_keeps_its_replies(config, tmp_path, monkeypatch):
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / "shared"))
    with scripted_server("答案：D") as server:
        served = ["llm.model=m", f"llm.base_url={server.url}"]
        ask(config(*served, f"llm.cache={tmp_path / 'shared/llm'}"))
        (tmp_path / "run/config.yaml").write_text("recipe: ask\nllm: {model: m, cache: null}\n")
        folders = [tmp_path / name for name in ("run", "run", "new")]
        runs = [run_recipe(config(*served, "llm.cache=null", f"run_dir={folder}")) for folder in folders]
    assert [metrics["llm/calls"] for metrics in runs] == [0, 0, 3]
    assert "3 of 3 replies were cached" in (tmp_path / "run/results.md").read_text()


def test_there_is_no_score_if_nearly_all_replies_are_cut(config, tmp_path):
    with (
        scripted_server("答案：D", completion("先看史料一，", "length")) as server,
        pytest.raises(UserError, match=r"of 10 replies, 9 were cut .* raise llm\.max_tokens"),
    ):
        ask(config("llm.model=m", f"llm.base_url={server.url}", "task.test_year=null"))
    assert not (tmp_path / "run/metrics.json").exists()


def test_a_model_that_reasons_by_default_is_scored_by_default(config):
    def deepseek(call):
        has_room = call.body["max_tokens"] > 3000
        return completion(
            "答案：D" if has_room else "", "stop" if has_room else "length", reasoning_content="嗯"
        )

    with scripted_server(deepseek) as server:
        metrics = ask(config("llm.model=m", f"llm.base_url={server.url}"))
    assert (metrics["cut_n"], metrics["accuracy"], metrics["llm/requests"]) == (0, pytest.approx(1 / 3), 6)


def test_batch_mode_waits_with_a_status_of_its_own_and_then_scores(tmp_path, monkeypatch, capsys):
    words = ["task=hrbench", "data.path=tiny", "llm.model=m", f"llm.batch={tmp_path / 'batch'}", "logger=csv"]
    monkeypatch.setattr(sys, "argv", ["evaluate.py", *words, f"run_dir={tmp_path / 'run'}"])
    with pytest.raises(SystemExit) as stop:
        evaluate_command.main()
    assert stop.value.code == 75 and "waiting: Run " in capsys.readouterr().err
    assert not (tmp_path / "run/metrics.json").exists()
    assert len(answer_batch(tmp_path / "batch", lambda prompt: "答案：D")) == 3
    evaluate_command.main()
    assert json.loads((tmp_path / "run/metrics.json").read_bytes())["accuracy"] == pytest.approx(1 / 3)


def test_another_seed_repeats_only_the_calls_that_sample(config):
    with scripted_server("答案：A") as server:
        served = ["llm.model=m", f"llm.base_url={server.url}"]
        calls = [
            ask(config(*served, f"llm.temperature={temperature}", f"seed={seed}"))["llm/calls"]
            for temperature in (0, 0.5)
            for seed in (0, 1)
        ]
    assert calls == [3, 0, 3, 3]


def test_no_key_reaches_the_log_the_folder_or_wandb(tmp_path, monkeypatch, capfd, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with scripted_server(f"答案：A {KEY}", failure(500, f"bad {KEY}")) as server:
        settings = [
            "task=hrbench",
            "data.path=tiny",
            "llm.model=m",
            f"llm.base_url={server.url}",
            "llm.retries=0",
        ]
        monkeypatch.setattr(
            sys, "argv", ["evaluate.py", *settings, f"llm.cache={tmp_path}", f"run_dir={tmp_path}"]
        )
        evaluate_command.main()
    assert server.calls[0].authorization == f"Bearer {KEY}" and list(tmp_path.glob("wandb/*/*.wandb"))
    assert json.loads((tmp_path / "metrics.json").read_bytes())["failed_n"] == 2
    assert KEY not in "".join(capfd.readouterr()) + caplog.text and "bad [key]" in caplog.text
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "set model.name or llm.model"),
        (["llm.model=m", f"llm.api_key_env={KEY}"], "the name of an environment variable"),
        (["llm.model=m", f"llm.base_url='http://me:{KEY}@localhost/v1'"], "may hold no user"),
        (["model.name=m", "task=fspc", "solver=direct"], "solver has no use for an encoder"),
        (["llm.model=m", "data.path=null"], "set data.path"),
        (["llm.model=m", "task.test_year=2030"], "no question from 2030 or later"),
        (["llm.model=m", "task.multiple=false"], "the answer is AC: set task.multiple=true"),
    ],
)
def test_a_bad_setting_says_what_to_change_and_quotes_no_key(config, overrides, message):
    with pytest.raises(UserError, match=message) as caught:
        ask(config(*overrides))
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("task", "folder"), [("gaokao_history", "gaokao-bench"), ("agieval_history", "agieval")]
)
def test_a_local_model_is_scored_on_real_exam_questions(
    config, small_qwen, shared_data, tmp_path, task, folder
):
    settings = [
        f"task={task}",
        f"data.path={shared_data / folder}",
        f"model.name={small_qwen()}",
    ]
    assert (
        ask(config(*settings, "dry_run=true"))["n"] == {"gaokao_history": 287, "agieval_history": 235}[task]
    )
    metrics = ask(config(*settings, "data.max_test=4", "solver=direct", "solver.read=logprobs"))
    assert (metrics["n"], metrics["llm/calls"], metrics["llm/completion_tokens"], metrics["chance"]) == (
        4,
        4,
        4,
        0.25,
    )
    assert "paper" not in (tmp_path / "run/results.md").read_text()


def test_the_manuals_question_is_scored_beside_the_papers_figures(config, tmp_path):
    (question,) = re.findall(r"```text\n(.*?)```", (CONF.parent / "docs/hrtune.md").read_text("utf-8"), re.S)
    (tmp_path / "q.md").write_text(question, "utf-8")
    with scripted_server("答案：A") as server:
        settings = [
            f"data.path={tmp_path / 'q.md'}",
            "task.test_year=2021",
            "llm.model=m",
            f"llm.base_url={server.url}",
        ]
        assert ask(config(*settings))["accuracy"] == 1
    assert "史料2：\n京师之钱" in server.calls[0].prompt and "推论" not in server.calls[0].prompt
    assert re.search(r"paper: a0.*56\.5", (tmp_path / "run/results.md").read_text(), re.S)
