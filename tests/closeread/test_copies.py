import pytest

from closeread import copies
from closeread.copies import copies_among, join_copies


@pytest.fixture(scope="module")
def long_texts(paragraphs):
    return ["".join(text for text, _ in paragraphs[start : start + 6]) for start in range(0, 360, 6)]


def test_punctuation_script_width_and_case_make_no_other_text():
    texts = ["學而", "学，而。", "ＡB1", "ab 1", "ab2", "……", "？", ""]
    assert join_copies([*"abcdefgh"], texts) == [*"aaccefgh"]
    assert copies_among(texts, ["学而", "！"]) == {0, 1}


@pytest.mark.parametrize("most_runs", [10**6, 3000], ids=["all runs", "a sample"])
def test_excerpts_and_edited_copies_are_found_and_other_texts_are_not(long_texts, monkeypatch, most_runs):
    monkeypatch.setattr(copies, "_MOST_RUNS", most_runs)
    monkeypatch.setattr(copies, "_BLOCK", 7)
    scored, others = long_texts[:20], long_texts[20:]
    edited = [text[20:60] + "也" + text[61:] for text in scored[:10]] + ["".join(scored[10:])]
    assert copies_among(edited + others, scored) == set(range(11))


def test_a_prompts_fixed_words_join_nothing(paragraphs):
    prompt = "请把下面这段文言文翻译成通顺的现代汉语，不要添加任何解释，也不要遗漏任何内容："
    texts = [prompt + text[-14:] for text, _ in paragraphs[:300:10]]
    groups = join_copies([f"{n:02}" for n in range(31)], [*texts, texts[3] + "也"])
    assert len(set(groups)) == 30 and groups[30] == "03"
