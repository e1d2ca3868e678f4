import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeread.passages import cut
from rpgcm.pretrain.corpus.cleaning import documents


def texts(lines, size):
    return [document.text for document in documents(lines, size) if document.text]


@pytest.mark.parametrize(
    ("lines", "document"),
    [
        (["\u3000\u3000子曰：\n", "\n", "“学\u200b而\x00时\ufeff习之”\t\n"], "子曰：“学而时习之”"),
        (['<p class="a">子曰<br/>&ldquo;仁&#x77E3;&rdquo;</p><!-- 注 -->'], "子曰“仁矣”"),
        (["读<論語>与<The Analects>，R&D; a<b"], "读<論語>与<The Analects>，R&D; a<b"),
        (["\x1b[32m子曰\x1b[0m"], "子曰"),
        (["明月光\u3000 地上霜"], "明月光 地上霜"),
        (["孔子 the", "Master", "曰"], "孔子 the Master曰"),
        (["說説说，Ａ１\uf900𠀀①"], "說説说，Ａ１\uf900𠀀①"),
    ],
)
def test_cleaning(lines, document):
    assert texts(lines, 100) == [document]


@pytest.mark.parametrize(
    ("lines", "text", "dropped"),
    [
        (
            ["子<style>p{}</style>曰<SCRIPT src='a'>", "var 名 = 1<2", "</script >学"],
            "子曰学",
            {"scripts": 55},
        ),
        (["写<script>标签", "即可"], "写标签即可", {"markup": 8}),
        (
            ["子曰学而时习之".encode("gbk").decode(errors="replace"), "不亦\ufffd乎"],
            "不亦\ufffd乎",
            {"garbled": 9},
        ),
        (["锟斤拷锟斤拷时习之"], "", {"garbled": 9}),
    ],
)
def test_what_is_not_text_is_dropped_and_counted(lines, text, dropped):
    assert list(documents(lines, 100)) == [((0, 0), text, dropped)]


def test_long_texts_are_cut_at_paragraphs_then_sentences():
    assert texts(["甲乙。丙丁", "戊己。庚辛", "壬癸"], 8) == ["甲乙。丙丁", "戊己。庚辛壬癸"]
    assert texts(["甲曰「乙。」丙，丁戊己。"], 8) == ["甲曰「乙。」", "丙，丁戊己。"]


@given(st.text("子曰。，」 a"), st.integers(1, 9))
def test_cutting_loses_nothing(text, size):
    pieces = list(cut(text, size))
    assert "".join(pieces) == text
    assert all(0 < len(piece) <= size for piece in pieces)


@given(st.lists(st.text(st.characters() | st.sampled_from("子。 \n\r\u2028\ud800"))), st.integers(1, 20))
def test_documents_are_single_lines_within_the_size(lines, size):
    for document in texts(lines, size):
        assert document.splitlines() == [document.strip()]
        assert len(document) <= size
        document.encode()


LINES = st.lists(
    st.lists(st.sampled_from([*"子曰。，」 a\ufffd", "<b>", "<style>", "</style>"])).map("".join)
)


@given(LINES, st.integers(1, 9))
def test_a_text_can_be_taken_up_after_any_document(lines, size):
    whole = list(documents(lines, size))
    for number, document in enumerate(whole):
        again = list(documents(lines, size, document.place))
        assert again[0].text == document.text and again[1:] == whole[number + 1 :]
