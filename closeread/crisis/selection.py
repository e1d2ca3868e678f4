"""Which questions test the understanding of a literary passage. The paper's annotators chose by hand."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from string import ascii_uppercase

from closeread.han import COMMON_HAN
from closeread.ledger import Ledger
from closeread.letters import letters
from closeread.questions import Question

_NUMBER = re.compile(
    r"^(?:小题\s*\d+\s*[:：]|[(（]?\d{1,3}\s*[)）.．、](?!\d)|\d{1,2}\s*(?=[下以对])|[.．：])\s*"
)
_SCORE = re.compile(r"[(（〔]\s*(?:\d{0,2}\s*分\s*)?[)）〕]")  # or the blank for the candidate's answer
_LEAK = re.compile(
    r"(?<=[是项组句为：:？?。])\s*(?:答案\s*[:：]?)?\s*[(（【]?\s*[A-DＡ-Ｄ]\s*[)）】]?[\s。]*$"
)
_WATERMARK = re.compile(r"[\[【]来源[:：][^\]】]{0,30}[\]】]|@@@|</?a\b[^<>]{0,80}>")
_RUN_ON = re.compile(
    rf"(?:下列|以下).{{0,40}}的一[项组]是|[\s。][B-D][.．。]\s*[{COMMON_HAN}]|【(?:答案|解析)】"
)

_HAN = re.compile(f"[{COMMON_HAN}]")
_MODERN = re.compile("[的了们这么]")
_LITERARY = re.compile("[之也曰矣乎焉哉其者而以于乃遂]")
_ON_VERSE = re.compile("首[宋唐小]?[诗词曲]|[本全此该][诗词曲]|诗[歌意中人]|词人|[首颔颈尾]联|[上下][阕片]")
_ON_PUNCTUATION = re.compile("断句|停顿|节奏|标点|句读|波浪|断开")
_ON_WORDS = re.compile(
    "加[的着]?[点粗黑横]|[画划]横?线的?[词字]|[虚实]词|[词字]的?[义意]|词[语句组类性]|字词|用法|使用方法|句式|通假|活用|古今|读音|注音"
    "|解释|释义|翻译|译[文成句]|意[思义](?:完全|都)?[相不]|含[义意]|的意思|填[入写在]|依次填|成语|[字词]的?(?:表述|理解|解说)"
    "|(?:语句|句子).{0,5}(?:理解|了解|表述)|例句|[状宾主谓定]语|指代|理解相同|正确意思"
)
_ON_FACTS = re.compile("常识|知识|文化|解说|文体|体裁")
_DEFINITION = re.compile(
    "[是即泛特代多本原专也中处里]指|指的是|指代|古[代时人]|旧时|我国|封建|官名|官署|官职名|[之的尊谦别简合俗统代]称|[又也亦]称|称为|称谓"
    "|意思是|意为|文中[是为]|年号|庙号|谥号|科举制|一种"
)
_NUMBERED = re.compile("[①-⑳]")


def select(questions: Sequence[Question], kinds: Collection[str], ledger: Ledger) -> list[Question]:
    """Tidied, and without those that are broken or of one of the `kinds`, which are keys of `UNWANTED`."""
    kept = []
    for question in map(tidy, questions):
        if reason := why_not(question, kinds):
            ledger.drop("select", question.place, reason, question.stem[:60])
        else:
            kept.append(question)
    ledger.close("select", len(kept))
    return kept


def tidy(question: Question) -> Question:
    """Without the exam paper's numbers, scores and labels, or an answer that was left after the stem."""
    stem = _LEAK.sub("", _SCORE.sub("", _NUMBER.sub("", _WATERMARK.sub("", question.stem))).strip()).strip()
    options = (
        # Its own letter is a label, unless the option is about it, as A和B and A项 are.
        re.sub(rf"^(?:{letter}(?![A-Za-z项]|\W?[和与及或]?\s*[A-H]))?[\s.．、。:：]*", "", option)
        for letter, option in zip(ascii_uppercase, question.options, strict=False)
    )
    passage, *bare = (_WATERMARK.sub("", text).strip() for text in (question.passage, *options))
    return replace(question, passage=passage, stem=stem, options=tuple(bare))


def why_not(question: Question, kinds: Collection[str]) -> str | None:
    if len(question.options) != 4 or len(question.answer) != 1:
        return "not four options and one answer"
    if len(_HAN.findall(question.passage)) < 10:
        return "no Chinese passage"
    unwanted = (reason for kind, (reason, applies) in UNWANTED.items() if kind in kinds and applies(question))
    return next(unwanted, None) or _fault(question)


def _fault(question: Question) -> str | None:
    if not question.stem or not all(question.options) or len(set(question.options)) < 4:
        return "an empty stem, or an empty or repeated option"
    if any(map(_RUN_ON.search, question.options)) or "【答案】" in question.passage + question.stem:
        return "runs into another question or an answer"
    cited = {mark for text in question.options if not _HAN.search(text) for mark in _NUMBERED.findall(text)}
    if not cited <= set(question.stem) and not cited <= set(question.passage):
        return "its numbered sentences are missing"
    return None


def _is_modern(question: Question) -> bool:
    """Only if plainly so. `is_literary` would also drop verse and annals that have no particle at all."""
    text = letters(question.passage)
    return len(_MODERN.findall(text)) > max(0.015 * len(text), 0.6 * len(_LITERARY.findall(text)))


def _is_verse(question: Question) -> bool:
    text = letters(question.passage)
    lines = [len(line) for line in re.findall(f"[{COMMON_HAN}]+", question.passage)]
    regular = sum(length for length in lines if length in (5, 7)) > 0.6 * sum(lines)
    asked = letters(question.stem + "".join(question.options))
    return len(_LITERARY.findall(text)) < 0.04 * len(text) and (regular or bool(_ON_VERSE.search(asked)))


def _is_on_punctuation(question: Question) -> bool:
    cut = sum(len(re.findall("[/／∕|]", option)) > 1 for option in question.options) > 2
    return cut or bool(_ON_PUNCTUATION.search(letters(question.stem)))


def _definitions(question: Question) -> int:
    return sum(bool(_DEFINITION.search(letters(option))) for option in question.options)


def _retells(question: Question) -> bool:
    """Web pages often put a gloss's stem over options that retell the passage."""
    # A gloss opens with its word, and a mark after it.
    sentences = all(len(text) >= 30 and re.match(f"[{COMMON_HAN}]{{6}}", text) for text in question.options)
    return sentences and _definitions(question) < 2 and not re.search("译|句", question.stem)


def _is_on_facts(question: Question) -> bool:
    asked = _ON_FACTS.search(letters(question.stem))
    return _definitions(question) > 2 or (bool(asked) and not _retells(question))


def _is_on_words(question: Question) -> bool:
    stem = letters(_NUMBERED.split(question.stem)[0] or question.stem)
    return bool(_ON_WORDS.search(re.sub("原文的?意思|文章的?意思", "", stem))) and not _retells(question)


def _is_on_lists(question: Question) -> bool:
    """Such as ①③④, for the sentences that show a trait. CRISIS's 442 have no such question."""
    return not _HAN.search(options := "".join(question.options)) and bool(_NUMBERED.search(options))


UNWANTED: dict[str, tuple[str, Callable[[Question], bool]]] = {
    "modern": ("modern passage", _is_modern),
    "verse": ("verse", _is_verse),
    "punctuation": ("on punctuation", _is_on_punctuation),
    "facts": ("on rote facts", _is_on_facts),
    "words": ("on words, grammar or translation", _is_on_words),
    "lists": ("options that are lists of numbers", _is_on_lists),
}
