"""What becomes of an answer when the reply goes on and changes its mind.

Where it is clear that the answer was given up but not what for, there is no answer.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from closeread.answers.mentions import (
    ASIDE,
    LETTERS,
    MENTION,
    QUOTATION,
    UNDECIDED,
    VERDICT,
    follows,
    is_closed,
    is_set_aside,
    letters_in,
    narrowed,
    without_markup,
)
from closeread.answers.rivals import has_rival

_END = r"(?= ?(?:[,。.;!?(~\n…]|\Z)|吧|了|才| instead| then| after all| because|因为)"  # "。" after "改为C"
_START = r"(?:(?<=[。.!?…\n(—])|(?<=[A-H项)][,;])) ?"  # of a sentence, or of the clause after "答案是A,"
_PAUSE = r"(?=[,。.!:…\n—]| -|\Z)"  # "," after "不对"
# Before a verb whose subject is the model, and not the passage's "他" in "他再次考虑"
_SPEAKER = r"(?:(?<![\u4e00-\u9fff“])|(?<=[我们但过要得请经])|(?<=但是)|(?<=后来))"

# Another answer is named.
_REPLACED = re.compile(
    r"(?:(?:[改换变]|[更修纠订]正|调整)(?:一下)?[为成选作]"  # "改为C", "更正为C"
    r"|(?:应该?|应当|其实|还是|确实|必须|只能)[是为选]择?|(?<=[,。 ])还是"  # "应该是C", "所以,还是C"
    r"|我(?:的意思是|想说的是|要?选择?|更?倾向于?选?)"  # "我的意思是C", "我选C"
    r"|(?i:\b(?:should|must|has to) (?:be|have been)|\bI meant?|\bmake (?:that|it)"  # "should be C"
    r"|\b(?:go|going|stick|sticking|stay) with|\bI(?:'ll| will| now)? (?:choose|pick)"  # "I'll go with C"
    r"|\b(?:chang|switch|revis|correct|updat)\w{0,3} (?:\w{1,9} ){0,4}to))"  # "change my answer to C"
    rf"[ :]{{0,2}}{LETTERS}{_END}",
    re.M,
)
_PREFERRED = re.compile(
    rf"{LETTERS} ?(?:才对|才是对的|更(?:合适|恰当|符合题意)"  # "C才对", "C更合适"
    r"|instead\b(?! of)|is (?:the |a )?better|fits better)",  # "C instead", "C is better"
    re.M,
)
# The answer is taken back.
_RETRACTED = re.compile(
    rf"{_START}(?:[哦啊呃噢嗯][,!]?|(?i:oh|ah|hmm|actually),? )?"
    rf"(?:(?:这个)?不对|不|错了|(?i:no(?: wait)?|nope)){_PAUSE}"  # "哦,不对,"
    rf"|{_START}(?:抱歉|对不起|不好意思|(?i:sorry(?! for the (?!conf|mis|err))|oops|my bad"
    r"|apologies|I apologi[sz]e))"  # "抱歉,是C"
    rf"|{_START}(?:[更修纠订改]正(?:一下|后)?|勘误|(?i:correction|edit|update|revised)){_PAUSE}"  # "更正:C"
    rf"|(?:我|刚才|上面|前面)[^,。\n“”]{{0,4}}[写看选说搞弄想打答记]错了?{_PAUSE}"  # "我看错了,"
    rf"|[笔口]误{_PAUSE}"  # "笔误,"
    r"|(?:收回|撤回|放弃)(?:刚才|上面|之前|前面|这个|我的|答案)"  # "收回刚才的答案"
    r"|(?:答案|回答|(?:以上|上述|上面|此前|之前|前面|刚才)的?(?:判断|分析|结论|说的))"
    r"(?:有误(?!导)|作废|错了|不对|是错|不算)"  # "上面的答案有误", "此前的分析有误"
    rf"|(?:{_START}|我)改变?主意"  # "我改主意了"
    r"|(?i:\b(?:scratch|strike|disregard|ignore) (?:that|the above)|\bI take (?:that|it) back"
    r"|\bI (?:was wrong|misread|made a mistake|retract|withdraw|changed my mind)"  # "I misread"
    r"|\bnever mind|\b(?:changing my mind|correcting myself|my mistake)"  # "Never mind"
    r"|\b(?:let me|I need to|I must) (?:correct|revise)"  # "Let me revise"
    r"|(?<!; )\bthat(?: answer)?(?:'s| is| was) (?:wrong|not right|incorrect|a typo))"  # "that's wrong"
    r"|(?<=[A-H]) ?(?:~~|→|->|=>)"  # "~~A~~ C", "A → C"
)
# It is put in doubt.
_DOUBTED = re.compile(
    rf"{_START}(?:等等|等一?下|慢着|且慢|(?i:wait|hold on|hmm+)){_PAUSE}"  # "等等,"
    rf"|{_SPEAKER}(?:重新|再次?)(?:仔细)?(?:想|考虑|思考|分析|审题|检查|核对|[看读]了?一[遍下])"  # "再想想"
    rf"|{_SPEAKER}(?:转念|细想|仔细一?想|回过?头|复[核查]|再[看读]|想了想)"  # "转念一想"
    # "On second thought"
    r"|(?i:\bon (?:second thought|reflection)|(?<!us to )\b(?:reconsider|rethink|re-?read|re-?check)"
    r"|\blooking (?:again|closer|more (?:carefully|closely)))"
)
_CONFIRMED = re.compile(r"(?:确认无误|答案不变|(?i:confirmed))[ 。.!\n]{0,3}\Z")  # the end of a second look
_ITEM = re.compile(r"\n[ \-]{0,3}(?:选项)?\(?[A-Z][.、:)项][^\n]{0,200}\Z")  # "\nB. 他是宰相。" before "不对"
# What leads to a letter that is offered as an answer: "是" in "不对,是C", "it's " in "No, it's C"
_OFFERED = re.compile(r"(?:[是为选择,。.:!…\n—~>→]|只有|\b(?:is|be|say|for)|'s) ?\Z")
_AT_END = re.compile(_END)
_SWAPPED = re.compile(r"[A-H]项? ?\Z")  # "C" in "把C换成D", which leaves the rest of a set as it is

_OPENER = re.compile(r"(?:[\n。;]|析:) ?\Z")  # "解析:" before "B项"
_POINTING = r"(?:(?<=[是为选])|(?<=is |'s |be )|(?<=meant )|(?<=with ))(?:an? |the )?"  # "a " in "it's a pun"
_PLACES = {"一": 0, "二": 1, "三": 2, "四": 3, "first": 0, "second": 1, "third": 2, "fourth": 3}
# An option by another name than its capital: "第二个选项", "最后一项", "the last one", "c", but not "<b>"
_OTHER_NAME = re.compile(
    r"第(?P<han>[一二三四])(?:个选项|项|个(?=[吧才。,]))|最后一(?:个选项|项|个(?=[吧才。,]))"
    r"|\b[Tt]he (?:(?P<word>first|second|third|fourth)|last) (?:option|choice|one)\b"
    r"|(?<![A-Za-z0-9'.\-</\\_=&])(?P<small>[b-d](?![A-Za-z0-9'\-]|\. ?\d)|a(?=[吧项。]|\.?\Z))"
)


def stands(letters: str, rest: str, options: int, texts: Sequence[str] = ()) -> bool:
    """Whether a complete reply that chose `letters`, and went on with `rest`, keeps to them."""
    text = letters + without_markup(narrowed(rest))
    return revised(letters, text, len(letters), options, len(letters) > 1, False, texts) == letters


def revised(
    letters: str, text: str, at: int, options: int, multiple: bool, cut: bool, texts: Sequence[str]
) -> str:
    """The answer that stands at the end of `text`, which had chosen `letters` by `at`. Empty if none does."""
    if (aside := ASIDE.search(text, max(at - 84, 0), at)) and aside.end() == at:  # as in "D (or rather A)"
        at = aside.start()
    text = text[:at] + _with_capitals(text[at:], options, texts)
    turns = sorted(_turns(text, at), key=re.Match.start)
    for match in sorted(_replacements(text, at), key=re.Match.end, reverse=True):
        new = letters_in(match["letters"])
        has_turned = bool(turns) and turns[0].start() <= match.start()
        if set(new) < set(letters) and not has_turned:
            continue  # "答案:AC。A项有据,应选A" explains a part of the answer
        if UNDECIDED.match(text, match.end()) or (cut and not is_closed(text, match.end(), multiple)):
            return ""
        if len(letters) > 1 and follows(_SWAPPED, match):
            return ""
        letters, at = new, match.end()
        turns = [turn for turn in turns if turn.start() >= at]
        break
    if turns:
        is_retracted = any(turn.re is _RETRACTED for turn in turns)
        letters, at = ("", at) if cut else _after_turn(letters, text, at, turns[0].end(), is_retracted)
    mentions = [m for m in MENTION.finditer(text, at) if _are_options(letters_in(m["letters"]), options)]
    if cut and mentions and mentions[-1].end() == len(text) and follows(_OPENER, mentions[-1]):
        mentions.pop()  # nothing has been said of it yet
    return "" if has_rival(letters, mentions, at, options, multiple) else letters


def _with_capitals(rest: str, options: int, texts: Sequence[str]) -> str:
    """An option's text stands for its letter where a clause points to it, as in "It is a simile."."""
    for letter, text in zip(ascii_uppercase, texts, strict=False):
        if name := re.escape(narrowed(text).strip(" .。")):
            rest = re.sub(rf"{_POINTING}{name}{_END}", letter, rest, flags=re.I)
    return _OTHER_NAME.sub(lambda name: _capital(name, options), rest)


def _capital(name: re.Match[str], options: int) -> str:
    if name["small"]:
        return name["small"].upper()
    letter = ascii_uppercase[:options][-1]
    if place := name["han"] or name["word"]:
        letter = ascii_uppercase[_PLACES[place]]
    return f"option {letter}" if name[0].isascii() else f"{letter}项"


def _are_options(named: str, options: int) -> bool:
    """Not the rhyme scheme "ABAB"."""
    return set(named) <= set(ascii_uppercase[:options]) and (len(set(named)) == len(named) or len(named) < 4)


def _turns(text: str, at: int) -> list[re.Match[str]]:
    """In a line on one option, "不对" is a verdict on that option. A quotation is in another's voice."""
    text = text[:at] + QUOTATION.sub(lambda quoted: "“" * len(quoted[0]), text[at:])
    return [
        match
        for pattern in (_RETRACTED, _DOUBTED)
        for match in pattern.finditer(text, at)
        if not (
            match[0].strip().lower() in ("不对", "不", "错了", "no")
            and _ITEM.search(text, max(at, match.start() - 210), match.start())
        )
    ]


def _replacements(text: str, at: int) -> list[re.Match[str]]:
    matches = [*_REPLACED.finditer(text, at), *_PREFERRED.finditer(text, at)]
    return [match for match in matches if not is_set_aside(match)]


def _after_turn(letters: str, text: str, at: int, turn: int, is_retracted: bool) -> tuple[str, int]:
    """The answer after a second look from `turn` on, and where the reply has settled on it."""
    mentions = list(MENTION.finditer(text, turn))
    offered = [m for m in mentions if _is_offered(m) or (is_retracted and _is_called_right(m))]
    if len(named := {letters_in(mention["letters"]) for mention in offered}) == 1:
        return named.pop(), offered[-1].end()
    if not (is_retracted or named) and _CONFIRMED.search(text, turn):
        return letters, len(text)
    is_questioned = any(letters_in(mention["letters"]) != letters for mention in mentions)
    return "" if is_retracted or is_questioned else letters, at


def _is_offered(mention: re.Match[str]) -> bool:
    """Whether the letters end a clause that points to them, as in "是C。" and "Sorry, C."."""
    text, end = mention.string, mention.end()
    is_meant = not (is_set_aside(mention) or UNDECIDED.match(text, end))
    is_label = text.startswith(". ", end) and text[mention.start() - 1] == "\n"  # "\nB. 湖南"
    return is_meant and not is_label and follows(_OFFERED, mention) and bool(_AT_END.match(text, end))


def _is_called_right(mention: re.Match[str]) -> bool:
    """Not as one more, as in "C也正确"."""
    verdict = VERDICT.match(mention.string, mention.end())
    return bool(verdict and verdict["right"] and not re.search("也|also", verdict[0]))
