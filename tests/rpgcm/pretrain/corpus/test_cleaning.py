import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpgcm.pretrain.corpus.cleaning import cut, documents


def texts(lines, size):
    return [document for _, document in documents(lines, size)]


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


@given(st.lists(st.text("子曰。，」 a")), st.integers(1, 9))
def test_a_text_can_be_taken_up_at_any_document(lines, size):
    whole = list(documents(lines, size))
    for number, (place, _) in enumerate(whole):
        assert list(documents(lines, size, place)) == whole[number:]
