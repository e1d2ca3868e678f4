"""A reply's answer, by the firmest sign that it gives."""

import json
import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from closeread.answers.mentions import (
    DENIED,
    LETTERS,
    MENTION,
    RIGHT,
    SUPPOSED,
    UNDECIDED,
    VERDICT,
    WRONG,
    follows,
    is_closed,
    letters_in,
    narrowed,
    without_markup,
)
from closeread.answers.withdrawals import revised, stands

_THOUGHT_START = re.compile(r"<(?:think|thinking|thought|reasoning)>", re.I)  # "<think>"
_THOUGHT_END = re.compile(r"</(?:think|thinking|thought|reasoning)>", re.I)  # "</think>"
# "final_answer", "正确答案"
_ANSWER_KEY = re.compile(r"(?:final|correct|正确|最终)?[ _]?(?:answers?|choice|option|答案)", re.I)
# "c" in "答案:c", "a, c" on its own
_LOWER_CASE = re.compile(
    r"(?:\A|(?<=[:是为选])|(?<=answer is)) ?\(?[a-h](?:[,、] ?[a-h]){0,7}\)?[.。]?$", re.M
)
_IN_ORDER = re.compile(r"(?<=答案:) ?a?b?c?d?(?=[.。]?$)", re.M)  # "ac", but not "bad"
_RANGE = re.compile(r"(?<![A-Za-z0-9])([A-H]) ?[-~至到] ?([B-H])(?![A-Za-z0-9])")  # "A-C", "A至C"
_DOTTED = re.compile(r"(?<=[ :][A-H])\. (?=[A-H]\.?$|[A-H]\. [A-H](?![a-z]))", re.M)  # "A. C. D."

# "应该是" in "答案应该是C", " would be " in "the answer would be C"
_LINK = (
    r"(?:[\s:=>\-—】\]\"'{]|~~|应该|应当|应|就|则|是|为|有|选择|选(?!项)|如下|包括"
    r"|(?i:is|are|would|should|must|be|therefore|clearly|thus)\b){0,16}+"
)
# "答案", "故选", "\boxed", "answer to this question"
_ANSWER = (
    r"答案|答:|(?:故|因此|所以|本题|此题|综上|最终),?应?该?选择?(?!项)|\\boxed|\\fbox"
    r"|(?i:(?<![a-z/])answers?(?: to (?:this|the) question)?(?![a-z]))"
)
# "正确的选项", "选", "best option", "pick"
_CHOICE = (
    r"(?<!不)(?<!不能)(?:正确|符合题意|最佳|最合适|最恰当|成立)的?(?:选项|说法|一项|项)?(?=[是为有:]|应|包括)"
    r"|选择?(?!项)"
    r"|(?i:\b(?:(?:correct|right|best) (?:option|choice|statement)s?|choose|select|pick)\b)"
)
_STATED = re.compile(rf"(?:{_ANSWER}){_LINK}{LETTERS}", re.M)  # "答案:A、C"
# "C是正确答案", "C is the best answer"
_STATED_AFTER = re.compile(
    rf"{LETTERS} ?(?:才?[是为](?:本题的?)?(?:正确|最佳|最终)?的?答案"
    r"|(?:is|are) the (?:\w{1,9} )?answers?)",
    re.M,
)
_CHOSEN = re.compile(rf"(?:{_CHOICE}){_LINK}{LETTERS}", re.M)  # "我选C", "正确的选项是C"
# "不正确的一项是C"
_ODD_ONE = re.compile(rf"(?:不正确|错误|有误|不恰当)的(?:选项|一项)?{_LINK}{LETTERS}", re.M)
_UNSTATED = re.compile(rf"(?:{_ANSWER}){_LINK}\Z")  # a reply that is cut after "答案应该是"
_SETTLED = re.compile(r"(?:排除|选|不是|(?:错误|不正确)的[是有])\Z")  # "排除" in "排除A、B,C正确"
# "错误" in "B. 郡县制:错误,时间不符", but not in "错误地估计"
_VERDICT_IN_LINE = re.compile(
    rf"(?:(?<=[ ,.。;:(—项])|(?<=说法)|(?<=表述))(?:(?P<right>{RIGHT})|{WRONG})(?![a-z的地了]| [a-z])"
    r"|与(?:材料|史料|题意|题干|主旨)无关"
)
_ALONE = re.compile(rf"^ ?{LETTERS}[.。]? ?$", re.M)  # "AC" on a line of its own
_OPENING = re.compile(rf"\A{LETTERS}(?=[。,]| ?(?:因为|because))", re.M)  # "C,因为…"
_BOLD = re.compile(r"\*\*([A-Z][A-Z、, 和]{0,30})\*\*")  # "**A、C**"

_LABEL = r"(?<![A-Za-z0-9])\(?(?P<letter>[A-Z])(?:[.、:)]|项:|选项:)(?![A-Z]\.)"  # "C.", "(C)", "C项:"
_TEXT = r"(?P<text>(?:(?![ ,、;和。]\(?[A-Z][.、:)])[^\n]){1,300}+)"  # "山东、山西", up to the next label
_ITEM = re.compile(rf"[\s,、;和。\-]{{0,6}}{_LABEL}{_TEXT}")  # "C. 山东、山西"
_ITEM_LINE = re.compile(rf"^[ \-]{{0,3}}(?:选项)?{_LABEL}(?P<text>[^\n]{{1,300}})", re.M)  # "- C. 山东"
# "说" in "答案是C,A项说的是…"
_RUNS_ON = re.compile(r"(?<=[A-Z项]) ?(?!because|since|as |因为|理由|原因|解[析释]|分析|[两三四]|这)\w")


class _Choice(NamedTuple):
    letters: str  # empty where the sign is unclear
    end: int  # where the reply has made it


def after_reasoning(text: str) -> str:
    """Nothing, if the reasoning has not ended."""
    text = _THOUGHT_END.split(text)[-1]
    return "" if _THOUGHT_START.search(text) else text


def extract_answer(
    text: str, options: int, *, multiple: bool, cut: bool = False, texts: Sequence[str] = ()
) -> str | None:
    """The chosen letters in order, such as "AC", or None for a reply that makes no clear choice.

    Args:
        options: How many the question has.
        multiple: Whether more than one may be right.
        cut: Whether the reply was stopped before its end.
        texts: The options' texts, by which a reply may change its answer without a letter.
    """
    if not (text := after_reasoning(narrowed(text))):
        return None
    if found := _json_answer(text):
        field, remarks = found
        if remarks and not stands(letters_in(field.upper()), remarks, options, texts):
            return None
        text, cut = f"答案:{field}\n\n{text.rpartition('}')[2]}", False
    bold = {letters_in(letters) for letters in _BOLD.findall(text)}
    text = without_markup(text).rstrip(" ").lstrip()
    for lower_case in (_LOWER_CASE, _IN_ORDER):
        text = lower_case.sub(lambda match: match[0].upper(), text)
    text = _RANGE.sub(
        lambda m: "".join(map(chr, range(ord(m[1]), ord(m[2]) + 1))) or m[0], _DOTTED.sub("、", text)
    )
    choice = _choice(text, options, multiple, cut)
    if choice is None and not cut and len(bold) == 1 and not any(_verdicts(text)):
        choice = _where_named(bold.pop(), text)
    if choice is None or not choice.letters:
        return None
    letters = revised(choice.letters, text, choice.end, options, multiple, cut, texts)
    if not letters or len(set(letters)) < len(letters) or not set(letters) <= set(ascii_uppercase[:options]):
        return None
    return "".join(sorted(letters)) if multiple or len(letters) == 1 else None


def _choice(text: str, options: int, multiple: bool, cut: bool) -> _Choice | None:
    """None where the reply gives no sign."""
    if cut and _UNSTATED.search(text):
        return _Choice("", 0)
    stated = sorted([*_STATED.finditer(text), *_STATED_AFTER.finditer(text)], key=re.Match.end)
    if multiple and stated and "答案" in stated[0][0]:  # "答案:AC。解析:…故选A;…故选C" corrects nothing
        listed = set(letters_in(stated[0]["letters"]))
        firsts = [letters_in(match["letters"].partition(";")[0]) for match in stated]
        stated[1:] = [
            m
            for m, first in zip(stated[1:], firsts[1:], strict=True)
            if "答案" in m[0] or first not in listed
        ]
    alone = list(_ALONE.finditer(text))
    if len({letters_in(match["letters"]) for match in alone}) > 1:  # they are headings
        alone = []
    if cut:
        return _last(stated or alone, text, multiple, cut)
    verdicts = dict(_verdicts(text))
    right = "".join(letter for letter, is_right in verdicts.items() if is_right)
    if multiple and len(right) > 1 and "".join(letters_in(match["letters"])[:1] for match in stated) == right:
        return _Choice(right, stated[-1].end())  # "A正确,故选A;C正确,故选C" corrects nothing
    for matches in (stated, alone, list(_OPENING.finditer(text)), list(_CHOSEN.finditer(text))):
        if choice := _last(matches, text, multiple, cut):
            return choice
    odd = None if multiple or len(right) == 1 else _last(list(_ODD_ONE.finditer(text)), text, False, False)
    if odd and odd.letters:
        return odd
    if right:
        return _where_named(right, text)
    letters, end = _written_out(text, 0)
    following = _ITEM_LINE.search(text, end)
    goes_through_all = len(letters) == options or (
        letters[:1] == "A" and following and following["letter"] > letters[-1]
    )
    return None if not letters or goes_through_all or letters[0] in verdicts else _where_named(letters, text)


def _where_named(letters: str, text: str) -> _Choice:
    """The choice is taken to be made where its first letter is first named."""
    ends = (m.end() for m in MENTION.finditer(text) if letters[0] in letters_in(m["letters"]))
    return _Choice(letters, next(ends, 0))


def _last(matches: list[re.Match[str]], text: str, multiple: bool, cut: bool) -> _Choice | None:
    """The last that is meant, since models correct themselves."""
    for match in reversed(matches):
        if follows(SUPPOSED, match) or follows(DENIED, match):
            continue
        start, end = match.span("letters")
        named, verdict = match["letters"], VERDICT.match(text, end)
        # After a stop or a bracket, "错误地估计了形势" is the option's text.
        rejected = verdict and not verdict["right"] and not re.search("[.:(]", verdict[0])
        before, _, last = named.replace(";", ",").rpartition(",")
        runs_on = not verdict and _RUNS_ON.match(text, end) and not re.search("and|[和、]", last)
        if before and (rejected or runs_on) and match.end() == end:  # as in "答案是C,A项说的是…"
            named = before
        elif rejected or (multiple and verdict and (verdict["right"] or "\n" in match[0])):
            continue  # "答案:A正确,B错误,C正确" only begins to go through the options
        if UNDECIDED.match(text, end):
            return _Choice("", end)
        letters = letters_in(named)
        listed, listed_end = _written_out(text, start)
        if len(letters) == 1 and listed.startswith(letters) and (len(listed) > 1 or multiple):
            letters, end = listed, listed_end
        if cut and not is_closed(text, end, multiple):
            return _Choice("", end)
        return _Choice(letters, start + len(named))
    return None


def _written_out(text: str, at: int) -> tuple[str, int]:
    """The options that are repeated with their text from `at` on, and where they end."""
    letters = ""
    while (item := _ITEM.match(text, at)) and item["letter"] > letters[-1:]:
        verdict = _VERDICT_IN_LINE.search(f" {item['text']}")
        if letters and verdict and not verdict["right"]:
            break
        letters, at = letters + item["letter"], item.end()
    return letters, at


def _verdicts(text: str) -> Iterator[tuple[str, bool]]:
    """Each letter that is called right or wrong, and which."""
    for line in _ITEM_LINE.finditer(text):
        if verdicts := list(_VERDICT_IN_LINE.finditer(f" {line['text']}")):
            yield line["letter"], bool(verdicts[-1]["right"])
    for match in MENTION.finditer(text):
        verdict = VERDICT.match(text, match.end())
        if verdict and not follows(SUPPOSED, match):
            named = match["letters"]
            if re.search("[、;]", named) or follows(_SETTLED, match):  # as in "排除A、B,C正确"
                named = re.split("[,;]", named)[-1]
            yield from ((letter, bool(verdict["right"])) for letter in letters_in(named))


def _json_answer(text: str) -> tuple[str, str] | None:
    """The answer field of the reply's JSON object, and the texts in the fields after it."""
    try:
        fields = json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False)
    except (ValueError, RecursionError):
        return None
    remarks = ""
    for key, value in reversed(fields.items()):
        if _ANSWER_KEY.fullmatch(key) and not isinstance(value, dict):
            return narrowed("、".join(map(str, value if isinstance(value, list) else [value]))), remarks
        if isinstance(value, str):
            remarks = f"\n{value}{remarks}"
    return None
