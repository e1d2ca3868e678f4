import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_as import write

from rpgcm.pretrain.corpus import CODE_POINT, CorpusSpec, prepare_corpus
from rpgcm.tasks.marks import MARKS, take_marks
from rpgcm.tasks.punctuation import Punctuator, punctuate
from runkit.errors import UserError
from workbench import punctuate as command
from workbench.finetune import finetune

RAW = "子曰学而时习之不亦说乎"


@pytest.fixture(scope="module")
def folder(tuning, paragraphs, tmp_path_factory):
    """A model that has learned, from real text, what follows 曰 and 乎."""
    root = tmp_path_factory.mktemp("punctuation")
    data = write(root, "texts.txt", "\n".join(text for text, _ in paragraphs))
    settings = [
        "trainer.max_steps=80",
        "batch.size=16",
        "batch.length=32",
        "optimizer.lr=1e-2",
        "data.heldout=0",
    ]
    assert finetune(tuning("task=punctuation", f"data.path={data}", f"run_dir={root}", *settings))["f1"] > 0.3
    return root / "model"


@pytest.fixture(scope="module")
def punctuator(folder):
    return Punctuator(folder)


def test_raw_text_gets_marks_and_keeps_its_lines(folder):
    first, blank, latin, long = punctuate(folder, f"{RAW}\n\nno Han\n{RAW * 30}").split("\n")
    assert first.startswith("子曰：") and first.endswith("乎？") and (blank, latin) == ("", "no Han")
    assert long.count("曰：") == 30 and take_marks(long)[0] == RAW * 30


def test_a_mark_goes_outside_a_titles_brackets_and_never_beside_an_ellipsis(punctuator):
    title, trailing = punctuator(["《子曰》学而时习之", "不亦说乎……"])
    assert title.startswith("《子曰》：") and trailing.endswith("乎……")
    assert take_marks("子\ue123曰，\ue124。")[::2] == ("子\ue123曰\ue124", ((2, 3, "，"), (3, 4, "。")))


@settings(max_examples=40)
@given(st.lists(st.text("子曰乎也龘𠀀，。“” \na1.[]", max_size=60), max_size=3))
def test_nothing_is_lost_or_marked_twice(punctuator, texts):
    for text, result in zip(texts, punctuator(texts), strict=True):
        remaining = iter(result)
        assert all(character in remaining for character in text)
        (written, _, before), (kept, _, after) = take_marks(text), take_marks(result)
        assert kept == written and set(before) <= set(after)
        assert len(result) - len(text) == len(after) - len(before)
        assert all(mark in MARKS for *_, mark in after)


def test_the_command_prints_a_windows_files_lines(folder, punctuator, tmp_path, monkeypatch, capsys):
    file = write(tmp_path, "原文.txt", f"\ufeff{RAW}\r\n\r\n{RAW}\r\n")
    monkeypatch.setattr(sys, "argv", ["rpgcm-punctuate", str(folder), str(file)])
    command.main()
    assert capsys.readouterr().out == "{0}\n\n{0}\n".format(*punctuator([RAW]))


def test_another_model_is_no_punctuator(small_bert):
    with pytest.raises(UserError, match="not a punctuation model"):
        Punctuator(small_bert)


def test_the_corpus_punctuates_only_the_documents_that_lack_it(folder, punctuator, tmp_path):
    documents = [RAW * 3, "子曰有朋自远方来，不亦乐乎人不知而不愠不亦君子乎。", "子曰篇"]
    for number, document in enumerate(documents):
        write(tmp_path, f"{number}.txt", document)
    spec = CorpusSpec(path=tmp_path, punctuator=folder, segmenter="jieba", heldout=0, workers=1)
    corpus = prepare_corpus(spec, Punctuator)
    stream = corpus.stream("train", "text")
    stored = "".join(map(chr, stream.read(0, len(stream)) & CODE_POINT))
    assert stored == "".join([*punctuator(documents[:1]), *documents[1:]]) and stored.count("曰：") == 3

    with pytest.raises(UserError, match="was prepared with punctuator="):
        prepare_corpus(spec.model_copy(update={"punctuator": None, "prepared": corpus.folder}))
    os.utime(folder / "model.safetensors", (0, 0))  # as if it had been trained again
    assert prepare_corpus(spec, Punctuator).folder != corpus.folder
