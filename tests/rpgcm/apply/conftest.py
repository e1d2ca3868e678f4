import importlib
import re
import sys

import pytest
from saved_as import write

from rpgcm.apply.annotate import models_in
from rpgcm.tasks.punctuation import Punctuator
from rpgcm_cli.scoring.evaluate import evaluate

NAMES = "孔|曾|孟|千乘|管仲"  # each told by its characters alone, which so small a model can learn


@pytest.fixture(scope="session")
def annotators(tuning, paragraphs, tmp_path_factory):
    """The run_dir of task=annotators, on real text in the layouts of its three data sets.

    The models learn what follows 曰 and 乎, and a few names.
    """
    root = tmp_path_factory.mktemp("annotators")
    texts = [text for text, book in paragraphs if book == "论语"]
    named = [text[: n % 29] + NAMES.split("|")[n % 5] + text[n % 29 : 28] for n, text in enumerate(texts)]

    def words(text):
        found = re.findall(f"{NAMES}|\\S", text)
        return " ".join(
            f"{word}/{'nr' if len(word) > 1 else 'v' if word.isalpha() else 'w'}" for word in found
        )

    def conll(word):
        roles = ["B-PER", "I-PER"] if re.fullmatch(NAMES, word) else ["O"]
        return "".join(f"{character}\t{role}\n" for character, role in zip(word, roles, strict=False))

    def tags(text):
        found = re.findall(f"{NAMES}|\\S", text)
        return "".join(map(conll, found))

    files = {
        "古文原文/甲/上/text.txt": texts[20:],
        "古文原文/乙/上/text.txt": texts[:20],
        "data_and_doc/zuozhuan_train_utf8.txt": map(words, named[8:]),
        "data_and_doc/EvaHan_testa_gold.txt": map(words, named[:8]),
        "ner/train.txt": map(tags, named[8:]),
        "ner/test.txt": map(tags, named[:8]),
    }
    for name, lines in files.items():
        write(root, name, "\n".join(lines))
    settings = [
        "trainer.max_steps=60",
        "batch.size=16",
        "batch.length=32",
        "optimizer.lr=1e-2",
        "data.heldout=0",
    ]
    settings += ["task.suite.punctuator.train=['甲/*']", "task.suite.punctuator.test=['乙/*']"]
    settings += ["trainer.validate_every=60", f"data.path={root}", f"run_dir={root}/run"]
    scores = evaluate(tuning("task=annotators", *settings, script="evaluate"))
    assert scores["punctuator/f1"] > 0.3 and scores["words/f1"] > 0.8 and scores["entities/f1"] > 0.8
    return root / "run"


@pytest.fixture(scope="session")
def folder(annotators):
    return models_in(annotators)["punctuator"]


@pytest.fixture(scope="session")
def punctuator(folder):
    return Punctuator(folder)


@pytest.fixture
def command(monkeypatch, capsysbinary):
    """Runs rpgcm-<name> in this process, and gives the bytes that it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [f"rpgcm-{name}", *map(str, arguments)])
        importlib.import_module(f"rpgcm_cli.commands.{name}").main()
        return capsysbinary.readouterr().out

    return run
