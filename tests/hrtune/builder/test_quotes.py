import pytest

from hrtune.builder.blocks import Block
from hrtune.builder.papers import Paper
from hrtune.builder.quotes import Finder, Quote, merge

BODY = [
    "《史记》说：“京师之钱累巨万①，贯朽而不可校。[2]太仓之粟陈陈相因，充溢露积于外。”",
    "《汉书·食货志》又说：“富者田连仟伯……亡立锥之地。”1568年清理盐法，增引30万。",
    "3.5万户迁入关中，岁入增长12.5%，同上年。",
    "如孔光论日食，薄昭与淮南厉王书，见《胜传》。",
    "富者田连阡陌，贫者无立锥之地。" + "闲话" * 300 + "其后天下大乱。",
]
FINDER = Finder(
    Paper("a", [*(Block("body", text) for text in BODY), Block("note", "① 司马迁书，见卷三十所引。")])
)


@pytest.mark.parametrize(
    ("quotation", "source"),
    [
        ("京师之钱累巨万,贯朽而\n不可校", "京师之钱累巨万，贯朽而不可校。"),
        ("“京師之錢累巨萬①，貫朽而不可校。”[2]", "京师之钱累巨万，贯朽而不可校。"),
        ("京师之钱累巨万……充溢露积于外", "京师之钱累巨万……充溢露积于外。"),
        ("...京师之钱...陈陈相因（中略）露积于外......", "京师之钱……陈陈相因……露积于外。"),
        ("富者田连仟伯，亡立锥之地", "富者田连仟伯……亡立锥之地。"),
        ("仟伯……亡立", "仟伯……亡立"),
        ("汉书·食货志又说：富者田连仟伯……亡立锥之地", "《汉书·食货志》又说：“富者田连仟伯……亡立锥之地。”"),
        ("１５６８年清理盐法，增引30万", "1568年清理盐法，增引30万。"),
        ("万户迁入关中，岁入增长", "3.5万户迁入关中，岁入增长12.5%"),
        ("见卷三十所引", "见卷三十所引。"),
    ],
)
def test_a_source_is_the_papers_own_text(quotation, source):
    assert FINDER.text(FINDER.find(quotation)) == source


@pytest.mark.parametrize(
    "quotation",
    [
        "京师之钱累百万",
        "京师之钱累巨万，太仓之粟陈陈相因",  # an omission that is not shown
        "太仓之粟……京师之钱",
        "京师……之粟……贫者……大乱",
        "京师之钱……天下大乱",
        "1569年清理盐法",
        "30年清理盐法，增引1568万",
        "京师",
        "……",
    ],
)
def test_anything_else_is_not_found(quotation):
    assert FINDER.find(quotation) is None


@pytest.mark.parametrize(
    "work",
    [
        "司马迁《史记》",
        "《汉书·食货志》",
        "孔光语",
        "孔光之言",
        "據孔光所上疏",
        "薄昭致淮南厉王书",
        "孔光语（《胜传》）",
        "",
    ],
)
def test_an_attribution_stands_if_the_paper_has_its_names(work):
    assert FINDER.attribution(work) == work


@pytest.mark.parametrize(
    ("work", "kept"),
    [
        ("《史记·平准书》", "《史记》"),
        ("《史记》卷31", "《史记》"),
        ("孔光语，《汉书·孔光传》", "孔光语，《汉书》"),
        ("谷永语，《胜传》", "《胜传》"),
        ("《孔光论语》", ""),
        ("孔光与谷永书", ""),
        ("王文", ""),
        ("同上", ""),
        ("无", ""),
    ],
)
def test_only_what_the_paper_does_not_name_is_left_off(work, kept):
    assert FINDER.attribution(work) == kept


def test_merging_loses_no_words_and_keeps_one_viewpoints_sources_apart():
    def cite(*texts):
        return [Quote(FINDER.find(text).spans, "《史记》" if "京师" in text else "") for text in texts]

    first = cite("京师之钱累巨万，贯朽而不可校", "富者田连仟伯……亡立锥之地")
    second = cite("贯朽而不可校。太仓之粟陈陈相因", "富者田连阡陌，贫者无立锥之地")
    money = "京师之钱累巨万，贯朽而不可校。太仓之粟陈陈相因\n——《史记》"
    land = ["富者田连仟伯……亡立锥之地。", "富者田连阡陌，贫者无立锥之地。"]
    assert merge(FINDER, [first, second], 0.4) == ([money, "\n".join(land)], [0, 1, 0, 1])
    assert merge(FINDER, [first, second], 0.9) == ([land[0], money, land[1]], [1, 0, 1, 2])
    assert merge(FINDER, [[first[1], second[1]]], 0.4) == (land, [0, 1])
