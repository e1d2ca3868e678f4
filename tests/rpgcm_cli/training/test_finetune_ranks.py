"""Fine-tuning on two real ranks, beside one process and beside the reference metrics."""

import operator
from functools import cache, partial

import pytest
from saved_as import lines, table, write
from seqeval import metrics as seqeval
from sklearn import metrics as sklearn

from rpgcm.tasks.tags import to_tags
from rpgcm_cli.config import load_config
from rpgcm_cli.scoring.evaluate import evaluate
from rpgcm_cli.training.evergreen import evergreen
from rpgcm_cli.training.finetune import finetune
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout
from runkit.history import read_history
from runkit.predictions import read_outcomes

# Each head under another strategy. Spans go through evaluate.py, with an RPGCM.
STRATEGIES = {"classes": "ddp", "spans": "fsdp2", "choices": "zero3", "evergreen": "zero2"}


@pytest.fixture(scope="module")
def runs(tuning, small_bert, small_rpgcm, paragraphs, tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("tuned"), paragraphs[::8]
    texts = [text for text, _ in rows]
    classes = table(
        [["text", "label"], *((text, f"{book}也" if "也" in text else book) for text, book in rows)]
    )
    spans = [{"text": t, "label": [[i, i + 1, "x"] for i, c in enumerate(t) if c in "，。之"]} for t in texts]
    questions = [
        {"passage": text, "question": "何也", "options": list("仁義禮智信"[i % 2 :][:4]), "answer": i % 3}
        for i, text in enumerate(texts)
    ]
    ragged = [
        question | {"options": question["options"][: 3 + i % 2]} for i, question in enumerate(questions)
    ]
    files = {"classes.csv": classes, "spans.jsonl": lines(spans), "choices.jsonl": lines(ragged)}
    files |= {"train.jsonl": lines(questions[:20]), "test.jsonl": lines(questions[20:27])}
    path = {name.partition(".")[0]: write(root, name, text) for name, text in files.items()}

    def jobs(ranks):
        def settings(name, *overrides):
            shared = ["batch.length=32", "batch.tokens=200", "data.heldout=0.2", "trainer.log_every=1"]
            if ranks > 1:
                shared.append(f"trainer={STRATEGIES[name]}")
            return [*shared, *overrides, f"run_dir={root / f'{name}-{ranks}'}"]

        learn = ["trainer.max_steps=12", "batch.size=8", "optimizer.lr=1e-2"]
        small = [
            f"model.name={small_bert}",
            "model.channels=4",
            "model.heads=2",
            "model.layers=1",
            "batch.size=4",
        ]
        small += ["trainer.max_steps=2", "trainer.precision=32-true", "trainer.accelerator=cpu", "logger=csv"]
        tagging = ["task=entities", f"data.path={path['spans']}", f"model.name={small_rpgcm}", *learn]
        return [
            partial(
                finetune,
                tuning(*settings("classes", "task=classification", f"data.path={path['classes']}", *learn)),
            ),
            partial(evaluate, tuning(*settings("spans", *tagging), script="evaluate")),
            partial(finetune, tuning(*settings("choices", "task=choice", f"data.path={path['choices']}"))),
            partial(
                evergreen,
                load_config(
                    [
                        "experiment=evergreen",
                        *settings(
                            "evergreen", *small, f"data.path={path['train']}", f"data.test={path['test']}"
                        ),
                    ]
                ),
            ),
        ]

    @cache
    def on_two_ranks():
        found = launch(partial(list, map(operator.call, jobs(2))), Layout("ddp", devices=2))
        return dict(zip(STRATEGIES, found, strict=True))

    @cache
    def metrics(name, ranks):
        return on_two_ranks()[name] if ranks > 1 else dict(zip(STRATEGIES, jobs(1), strict=True))[name]()

    def run(name, ranks):
        folder = root / f"{name}-{ranks}" / ("entities/seed-0" if name == "spans" else "")
        return (
            metrics(name, ranks),
            next(iter(read_outcomes(folder).values())).seeds[0],
            read_history(folder),
        )

    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", STRATEGIES)
def test_two_ranks_train_and_predict_as_one_does(runs, name):
    (_, alone, history), (_, shared, shared_history) = runs(name, 1), runs(name, 2)
    assert shared == alone and history.keys() == shared_history.keys()
    for step, row in history.items():
        compared = {
            k: v for k, v in row.items() if k.startswith(("train/loss", "val/", "test/", "optimizer/"))
        }
        assert {key: shared_history[step][key] for key in compared} == pytest.approx(
            compared, rel=2e-3, abs=1e-5
        )
    assert history[0]["val/n"] > 1


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_reported_metrics_are_those_of_scikit_learn_and_seqeval(runs, ranks):
    metrics, rows, _ = runs("classes", ranks)
    gold, predicted = [row.gold for row in rows], [row.predicted for row in rows]
    assert 0 < metrics["accuracy"] == pytest.approx(sklearn.accuracy_score(gold, predicted))
    assert metrics["macro_f1"] == pytest.approx(sklearn.f1_score(gold, predicted, average="macro"))
    assert metrics["n"] == len(rows) == len({row.group for row in rows})

    metrics, rows, _ = runs("spans", ranks)
    gold, predicted = (
        [to_tags(getattr(row, side), 80, False) for row in rows] for side in ("gold", "predicted")
    )
    for name in ("f1", "precision", "recall"):
        assert 0 < metrics[name] == pytest.approx(getattr(seqeval, f"{name}_score")(gold, predicted))
