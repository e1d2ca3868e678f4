import json
import tarfile

import pytest
from saved_as import table, write
from scripted_server import completion, failure, scripted_server

from rpgcm.tasks.marks import take_marks
from rpgcm_cli.config import load_config
from rpgcm_cli.scoring.evaluate import evaluate
from rpgcm_cli.scoring.fewshot import fewshot
from runkit.errors import UserError
from runkit.predictions import read_outcomes


@pytest.fixture
def config(tmp_path):
    def load(*overrides, url="null"):
        settings = ["llm.model=m", f"llm.base_url={url}", "llm.retries=0", f"llm.cache={tmp_path / 'cache'}"]
        return load_config([*settings, f"run_dir={tmp_path / 'run'}", "logger=csv", *overrides], "evaluate")

    return load


@pytest.fixture(scope="module")
def rows(paragraphs):
    return paragraphs[::20]


def test_an_llm_is_scored_on_an_encoders_examples_and_shares_its_table(config, tuning, rows, tmp_path):
    books = write(tmp_path, "我的.csv", table([["text", "label"], *rows]))
    task = ["task=classification", f"data.path={books}", "data.cut=0.6"]
    encoder = evaluate(tuning(*task, f"run_dir={tmp_path / 'bert'}", script="evaluate"))
    scored = read_outcomes(tmp_path / "bert")["classification"].seeds[0]
    texts = [rows[int(row.details["place"].split()[-1]) - 2][0] for row in scored]
    script = dict(rows) | {texts[0]: "不知道", texts[1]: completion("论语", "length"), texts[2]: failure(500)}
    task += [f"against={tmp_path / 'bert'}", "task.instruction=这是哪一部书？"]
    with scripted_server(lambda call: script[call.prompt]) as server:
        metrics = fewshot(config(*task, url=server.url))
        bodies = [call.body for call in server.calls]
        sample = fewshot(config(*task, "data.max_test=6", f"run_dir={tmp_path / 'sample'}", url=server.url))

    n = len(scored)
    assert (metrics["n"], metrics["accuracy"], metrics["data/shots_n"]) == (n, (n - 3) / n, 4)
    assert metrics["macro_f1"] > 0.8 and metrics["chance"] == encoder["chance"]
    assert metrics["difference"] == pytest.approx(metrics["accuracy"] - encoder["accuracy"])
    assert [metrics[f"{kind}_n"] for kind in ("unreadable", "cut", "failed")] == [1, 1, 1]
    assert (metrics["llm/calls"], metrics["llm/completion_tokens"]) == (n, 3 * (n - 1))
    assert sample["n"] == 6 and sample["llm/calls"] == sample["failed_n"] and "p_value" in sample
    assert {(body["temperature"], body["top_p"]) for body in bodies} == {(0.3, 0.9)}
    [shared] = {json.dumps(body["messages"][:-1], ensure_ascii=False) for body in bodies}
    assert "这是哪一部书？" in shared and not any(text in shared for text in texts)
    printed = (tmp_path / "run/results.md").read_text()
    assert "1 unreadable; 1 cut; 1 failed; scored on a cut" in printed and "bert" in printed


def test_a_suite_has_translation_for_an_llm_alone_and_not_in_its_mean(config, tuning, rows, tmp_path):
    bench = [
        {"classical_Chinese": text, "modern_Chinese": f"{text}也就是说", "source": book}
        | {"category": {"论语": "儒", "孟子": "史"}[book], "entity": ["孟子"] if "孟子" in text else []}
        for text, book in rows
    ]
    write(tmp_path, "C3_bench.json", json.dumps(bench))
    known = {row["classical_Chinese"]: row for row in bench}
    known |= {take_marks(text)[0]: row for text, row in known.items()}

    def answer(call):
        row, instruction = known[call.prompt], call.body["messages"][0]["content"].split("\n")[0]
        text = row["classical_Chinese"]
        right = {"典籍": row["category"], "哪一部": "论语", "专名": text.replace("孟子", "[孟子|entity]")}
        return next(reply for word, reply in (right | {"": text}).items() if word in instruction)

    suite = ["task=c3bench", f"data.path={tmp_path}"]
    with scripted_server(answer) as server:
        planned = fewshot(config(*suite, "dry_run=true", url=server.url))
        assert not server.calls and not (tmp_path / "run").exists()
        metrics = fewshot(config(*suite, url=server.url))
    assert planned["llm/requests"] == metrics["llm/calls"] == len(server.calls)
    assert [metrics[f"c3bench_{name}"] for name in ("cls/accuracy", "ner/f1", "punc/f1")] == [1, 1, 1]
    assert metrics["average"] == pytest.approx((3 + metrics["c3bench_retr/accuracy"]) / 4)
    for name in ("bleu", "rouge_l"):
        assert 0.5 < metrics[f"c3bench_trans/{name}"] == metrics[f"c3bench_trans/copy_{name}"] < 1
    printed = (tmp_path / "run/results.md").read_text()
    assert "paper: deepseek r1" in printed and "56.2" in printed and "mean of 4" in printed

    encoder = tuning(*suite, script="evaluate")
    assert (len(encoder.tasks), encoder.translations) == (4, ["c3bench_trans"])


def test_questions_are_asked_with_their_options(config, shared_data, tmp_path):
    folder = shared_data / "chid/datasets/chid"
    with scripted_server("答案：A") as server:
        metrics = fewshot(
            config("task=fewclue_chid", f"data.path={folder}", "data.max_test=20", url=server.url)
        )
    golds = [row.gold for row in read_outcomes(tmp_path / "run")["fewclue_chid"].seeds[0]]
    assert 0 < metrics["accuracy"] == golds.count("A") / 20
    call = server.calls[0]
    assert len(call.body["messages"]) == 5 and "【？】" in call.prompt and "\nG. " in call.prompt


def test_the_public_translations_are_read_from_their_own_files(config, shared_data, tmp_path):
    def count(*overrides):
        return fewshot(config(*overrides, "dry_run=true"))["n"]

    with tarfile.open(shared_data / "classical-modern/parallel.tar.gz") as archive:
        archive.extractall(tmp_path, (m for m in archive if "/论语/" in m.name), filter="data")
    assert count("task=classical_modern", f"data.path={tmp_path}") == 1171 - 64
    cclue = ["task=aligned", f"data.path={shared_data / 'cclue/data/retrieval'}", "data.max_test=50"]
    assert count(*cclue, "task.columns.text=.zh", "task.columns.label=.classical_zh") == 50
    with pytest.raises(UserError, match="the sources read as modern Chinese"):
        count(*cclue, "task.columns.text=.classical_zh", "task.columns.label=.zh")


def test_a_local_model_whose_translations_are_all_cut_gets_no_score(small_qwen, rows, tmp_path):
    pairs = write(tmp_path, "a.csv", table([["原文", "译文"], *((text[:5], text) for text, _ in rows[:10])]))
    settings = ["task=translation", f"data.path={pairs}", f"llm.model={small_qwen()}", "llm.max_tokens=2"]
    with pytest.raises(UserError, match="of 8 replies, 8 were cut"):
        fewshot(load_config([*settings, f"run_dir={tmp_path / 'run'}", "logger=csv"], "evaluate"))


def test_a_task_whose_calls_all_fail_gets_no_score(config, rows, tmp_path):
    books = write(tmp_path, "a.csv", table([["text", "label"], *rows]))
    with (
        scripted_server(
            lambda call: failure(400, "too long") if call.body["messages"][1:] else "好"
        ) as server,
        pytest.raises(UserError, match=r"every call failed.*too long.*lower shots=2"),
    ):
        fewshot(config("task=classification", f"data.path={books}", url=server.url))
    assert not (tmp_path / "run/metrics.json").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task=fspc", "shots=65"], "shots=65: Input should be less than or equal to 64"),
        (["task=wywmt", "task.metric=f1"], "head=translation needs metric=bleu or rouge_l"),
        (["task=ccmrc"], r"no public source.*task.suite.clt=null leaves this task out"),
    ],
)
def test_a_bad_setting_says_what_to_change(config, overrides, message):
    with pytest.raises(UserError, match=message):
        fewshot(config(*overrides))
