import os
import re
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_as import write
from woodblock import FIRST, NOTE, WOODBLOCK, wrapped

from rpgcm.books import read_string
from rpgcm.pretrain.corpus import CODE_POINT, CorpusSpec, prepare_corpus
from rpgcm.tasks.marks import MARKS, take_marks
from rpgcm.tasks.punctuation import Punctuator, punctuate
from runkit.errors import UserError

RAW = "子曰学而时习之不亦说乎"


def test_raw_text_gets_marks_and_keeps_its_lines(folder):
    first, blank, latin, long = punctuate(folder, f"{RAW}\n\nno Han\n{RAW * 30}").split("\n")
    assert first.startswith("子曰：") and first.endswith("乎？") and (blank, latin) == ("", "no Han")
    assert long.count("曰：") == 30 and take_marks(long)[0] == RAW * 30


def book(punctuator, text):
    return "".join(punctuator.book(read_string(text)))


def bare(text):
    return re.sub(f"[{MARKS}]", "", text)


@pytest.fixture
def eager(punctuator, monkeypatch):
    """Its model wants a full stop after every character."""

    def stops(texts):
        return [np.eye(len(punctuator.model.classes))[[1] * len(text)] for text in texts]

    monkeypatch.setattr(punctuator.model, "tag_probabilities", stops)
    return punctuator


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("读《论语·学而》篇", "读。《论语·学而》。篇。"),
        ("“学而”乎……", "“学。而。”乎……"),
        ("甲&KR0628;⿰木公[口/月]葛\U000e0100", "甲。&KR0628;。⿰木公。[口/月]。葛\U000e0100。"),
        ("# 论语\n卷第一\n子曰（注也）学a1", "# 论语\n卷第一\n子。曰。（注。也。）学。a1"),
        (
            "#+TITLE: 三國志\n* 魏書\n1.1太¶\n<pb:卷_1a>祖(曹/操)",
            "#+TITLE: 三國志\n* 魏書\n1.1太。¶\n<pb:卷_1a>祖。(曹。/操。)",
        ),
        ("子曰，学而时习之。", "子曰，学而时习之。"),
    ],
)
def test_where_a_mark_may_go(eager, text, marked):
    assert book(eager, text) == marked


PARTS = [
    *"子曰乎也 　\r\n()/《》#*\ufeff",
    "\r\n",
    "¶\n",
    "<pb:卷_1a>",
    "&KR0628;",
    "⿰",
    "#+TITLE: 曰\n",
    RAW,
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=2).map(bare)).map("".join))
def test_removing_the_added_marks_gives_back_the_book(punctuator, text):
    assert bare(book(punctuator, text)) == text


def test_wrapped_and_unwrapped_text_get_the_same_marks(punctuator, paragraphs):
    texts = ["".join(filter(str.isalpha, text)) for text, _ in paragraphs[:80]]
    whole = book(punctuator, "\n\n".join(texts))
    assert whole.count("曰：") > 50
    for width in (12, 21):
        marked = book(punctuator, wrapped(texts, width, "\n\n"))
        assert [part.replace("\n", "") for part in marked.split("\n\n")] == whole.split("\n\n")


def test_text_and_commentary_are_read_apart(punctuator):
    marked = book(punctuator, WOODBLOCK)
    assert marked.split("\n")[:5] == WOODBLOCK.split("\n")[:5]
    found = [passage.text for block in read_string(marked, "wrapped") for passage in block.passages]
    first, note = punctuator([FIRST, NOTE])
    assert first in found[0] and found[1] == note != NOTE


def test_a_form_that_training_did_not_show_is_read_as_one_that_it_did(punctuator):
    assert punctuator.model.familiar("爲學而説⼈𠀀") == "为学而说人𠀀"


def test_a_private_use_character_takes_a_mark():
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


def test_the_command_keeps_a_windows_files_bytes(folder, punctuator, tmp_path, command):
    text = f"\ufeff{RAW}\r\n\r\n{RAW}"
    expected = text.replace(RAW, *punctuator([RAW]))
    assert command("punctuate", folder, write(tmp_path, "原文.txt", text)) == expected.encode()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[text.encode("gb18030")], daemon=True).start()
    assert command("punctuate", folder, pipe, "--encoding", "gb18030") == expected.encode("gb18030")


def test_the_command_mirrors_a_folder_and_never_writes_over_it(annotators, punctuator, tmp_path, command):
    books, out = tmp_path / "books", tmp_path / "out"
    write(books, "論語/001.txt", WOODBLOCK)
    command("punctuate", annotators, books, "-o", out)
    assert (out / "論語/001.txt").read_bytes() == book(punctuator, WOODBLOCK).encode()
    with pytest.raises(SystemExit, match="is an input"):
        command("punctuate", annotators, books, "-o", books)
    (tmp_path / "same.txt").hardlink_to(books / "論語/001.txt")
    with pytest.raises(SystemExit, match="is an input"):
        command("punctuate", annotators, books / "論語/001.txt", "-o", tmp_path / "same.txt")
    command("punctuate", annotators, books / "論語/001.txt", "-o", f"{tmp_path}/new/")
    assert (tmp_path / "new/001.txt").read_bytes() == (out / "論語/001.txt").read_bytes()
    with pytest.raises(SystemExit, match="need -o"):
        command("punctuate", annotators, books)
    (books / "論語/002.txt").write_bytes(f"\n{RAW}".encode("gbk"))
    with pytest.raises(SystemExit, match=r"002.txt, line 2: not UTF-8"):
        command("punctuate", annotators, books, "-o", tmp_path / "other")
    assert not (tmp_path / "other").exists()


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
