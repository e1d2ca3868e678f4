import csv
import json
from pathlib import Path

import pytest
import torch
from saved_as import lines, table, workbook, write
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from closeread.sources import read_questions
from rpgcm.apply import predict
from rpgcm.apply.annotate import models_in
from rpgcm.encoders import Encoder
from rpgcm.evergreen.answering import answer
from rpgcm.tasks.network import Card, TaskNetwork

RELEASED = Path(__file__).parents[2] / "released/v1"
QUESTION = {
    "passage": "子曰学而时习之。有朋自远方来。",
    "question": "何也",
    "options": ["学", "习", "朋友", "远方"],
}


@pytest.fixture(scope="module")
def untrained(small_bert, tmp_path_factory):
    def export(head, labels=(), paired=False):
        torch.manual_seed(0)
        network = TaskNetwork(Encoder(small_bert), Card("task", head, labels, 32, paired=paired))
        torch.nn.init.normal_(network.model.classifier.weight, std=2)
        network.save(folder := tmp_path_factory.mktemp(head))
        return folder

    return export


@pytest.fixture
def predicted(command, tmp_path):
    def run(model, file, *flags):
        command("predict", model, file, "-o", tmp_path / "out.jsonl", *flags)
        return list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines()))

    return run


def test_rows_come_back_whole_and_in_order_with_the_models_own_answer(
    untrained, paragraphs, predicted, tmp_path, monkeypatch
):
    monkeypatch.setattr(predict, "_ROWS_AT_ONCE", 4)
    model = untrained("classes", ["甲", "乙", "丙"])
    texts = ["".join(filter(str.isalpha, text))[: 5 + 2 * n] for n, (text, _) in enumerate(paragraphs[:10])]
    given = [{"ID": n, "Text": text, "More": {"a": [n]}} for n, text in enumerate([*texts, "子曰" * 100])]
    rows = predicted(model, write(tmp_path, "in.jsonl", lines(given)))
    assert [{name: row[name] for name in given[0]} for row in rows] == given
    network = AutoModelForSequenceClassification.from_pretrained(model)
    inputs = AutoTokenizer.from_pretrained(model)(texts, padding=True, return_tensors="pt")
    for row, shares in zip(rows, network(**inputs).logits.softmax(-1).tolist(), strict=False):
        own = shares[network.config.label2id[row["prediction"]]]
        assert row["probability"] == pytest.approx(own, abs=0.03) and own > max(shares) - 0.03


def test_a_workbook_becomes_a_table_that_runs_no_formula(untrained, command, tmp_path):
    file = workbook(tmp_path / "in.xlsx", rows=[["No.", "句", "Note"], [-1, "子曰\n学而", "@SUM(A1)"]])
    command("predict", untrained("classes", ["甲", "乙"]), file, "-o", tmp_path / "out.csv", "--text", "句")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        header, row = csv.reader(stream)
    assert header == ["No.", "句", "Note", "prediction", "probability"]
    assert row[:3] == ["-1", "子曰\n学而", "'@SUM(A1)"] and row[3] in ("甲", "乙")


def test_spans_and_marks(annotators, punctuator, predicted, tmp_path):
    text = " &KR0001;孔子曰学而时习之不亦说乎"
    file, models = write(tmp_path, "in.csv", table([["text"], [text]])), models_in(annotators)
    [row] = predicted(models["entities"], file)
    assert [(text[s["start"] : s["stop"]], s["label"]) for s in row["prediction"]] == [("孔", "PER")]
    assert row["probability"] == row["prediction"][0]["probability"]
    assert predicted(models["punctuator"], file)[0]["prediction"] == punctuator([text])[0] != text


def test_a_questions_answer_follows_its_option(untrained, predicted, tmp_path):
    turned = QUESTION | {"options": QUESTION["options"][::-1]}
    rows = predicted(untrained("choices"), write(tmp_path, "in.jsonl", lines([QUESTION, turned])))
    assert len({row["options"]["ABCD".index(row["prediction"])] for row in rows}) == 1


def test_version_1_exports_predict(predicted, tmp_path):
    model = RELEASED / "evergreen/model"
    [row] = predicted(model, write(tmp_path, "in.jsonl", lines([QUESTION])))
    [scored] = answer(
        model, read_questions(write(tmp_path, "gold.jsonl", lines([QUESTION | {"answer": "B"}])))
    )
    assert row["prediction"] == scored.predicted
    assert row["probability"] == scored.details["probabilities"][scored.predicted]
    [row] = predicted(RELEASED / "finetune/model", write(tmp_path, "in.csv", "text\n三人行"))
    assert row["prediction"] in ("甲", "乙")


@pytest.mark.parametrize(
    ("paired", "content", "cause"),
    [
        (False, "text,id\n子曰,1\n,2", "line 3: text is empty"),
        (False, "text,Prediction\n子曰,甲", "has a column prediction"),
        (False, "text\n", "holds no rows"),
        (True, "text\n子曰", "was trained on pairs"),
    ],
)
def test_bad_input_is_refused_and_an_earlier_output_stays(
    untrained, predicted, tmp_path, paired, content, cause
):
    earlier = write(tmp_path, "out.jsonl", "earlier")
    with pytest.raises(SystemExit, match=cause):
        predicted(untrained("classes", ["甲", "乙"], paired), write(tmp_path, "in.csv", content))
    assert earlier.read_text() == "earlier"
