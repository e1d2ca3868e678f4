"""What becomes of an answer when the reply goes on and changes its mind.

Where it is clear that the answer was given up but not what for, there is no answer.
"""

import re

from closeread.answers.mentions import (
    DENIED,
    LETTERS,
    MENTION,
    SUPPOSED,
    UNDECIDED,
    VERDICT,
    follows,
    is_closed,
    letters_in,
)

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
    rf"|{_START}(?:抱歉|对不起|不好意思|(?i:sorry|oops|my bad|apologies|I apologi[sz]e))"  # "抱歉,是C"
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
    rf"|{_SPEAKER}(?:转念|细想|仔细一?想|回过头看)"  # "转念一想"
    # "On second thought"
    r"|(?i:\bon (?:second thought|reflection)|(?<!us to )\b(?:reconsider|rethink|re-?read|re-?check)"
    r"|\blooking (?:again|closer|more (?:carefully|closely)))"
)
_CONFIRMED = re.compile(r"(?:确认无误|答案不变|(?i:confirmed))[ 。.!\n]{0,3}\Z")  # the end of a second look
# Explanations use these words too, so they count only just before a letter: "其实C正确", "Actually, C."
_TURN = re.compile(r"(?:其实|实际上|不过|但是?|然而|\b(?:actually|however|but|rather))[, ]{0,2}\Z", re.I)
_RIVAL = re.compile(
    r" ?(?:才(?![能华干])|更(?!改|强调|[侧注]重)|(?:is|seems|looks) (?:more(?! about)|the one|the real))"
)  # "C更站得住脚"
_ITEM = re.compile(r"\n[ \-]{0,3}(?:选项)?\(?[A-Z][.、:)项][^\n]{0,200}\Z")  # "\nB. 他是宰相。" before "不对"
# What leads to a letter that is offered as an answer: "是" in "不对,是C", "it's " in "No, it's C"
_OFFERED = re.compile(r"(?:[是为选择,。.:!…\n—~>→]|只有|\b(?:is|be|say|for)|'s) ?\Z")
# And to one that is not: "而不是A", "很多人会选B", "the trap is B"
_SET_ASIDE = re.compile(
    r"(?:不是|不[能应可]?该?选|[误错]选|排除|去掉|错误答案|迷惑|干扰|混淆|容易|[人生学]会"
    r"|\b(?:not|than|tempting|trap|distractor|out)\b|n't)[^,。.;\n]{0,12}\Z"
)
# "如果问地点,就" before "应该是B"
_CONDITION = re.compile(r"(?:如果|假如|假设|若|\b[Ii]f\b)[^。.;\n]{0,20}\Z")
# What puts a letter forward, from before it and from after it: "正确的是C", "I prefer C", "C项最符合题意"
_PUT_FORWARD = re.compile(
    r"(?:选择?|(?<!不)正确的?(?:选项)?[是为:]|有问题的是|结论[是为:]"
    r"|\b(?:I (?:choose|pick|prefer)|actually,? it(?:'s| is)"
    r"|(?:correct|right|best|final) (?:option|choice|one) is)) ?\Z",
    re.I,
)
_BACKED = re.compile(
    r" ?(?:最(?:符合|合适|恰当)|是对的|为准|比[A-H]项?更|[^。;\nA-H]{0,20},(?:当选|符合题意)"
    r"|is the (?:correct|right|best)|fits|matches|makes more sense)"
)
_QUALIFIED = re.compile(r"[^\n]{0,30}(?:但|其余|其他|\b(?:but|only)\b)")  # "B is true but beside the point"
_AT_END = re.compile(_END)
_LAST_WORDS = re.compile(r"[吧了]?[ 。.!)\n]{0,6}\Z")  # "吧。" after the reply's last letter


def revised(letters: str, text: str, at: int, multiple: bool, cut: bool) -> str:
    """The answer that stands at the end of `text`, which had chosen `letters` by `at`. Empty if none does."""
    turns = sorted(_turns(text, at), key=re.Match.start)
    for match in sorted(_replacements(text, at), key=re.Match.end, reverse=True):
        new = letters_in(match["letters"])
        has_turned = bool(turns) and turns[0].start() <= match.start()
        if set(new) < set(letters) and not has_turned:
            continue  # "答案:AC。A项有据,应选A" explains a part of the answer
        if UNDECIDED.match(text, match.end()) or (cut and not is_closed(text, match.end(), multiple)):
            return ""
        letters, at = new, match.end()
        turns = [turn for turn in turns if turn.start() >= at]
        break
    if turns:
        is_retracted = any(turn.re is _RETRACTED for turn in turns)
        return "" if cut else _after_turn(letters, text, turns[0].end(), is_retracted)
    others = [m for m in MENTION.finditer(text, at) if not set(letters_in(m["letters"])) <= set(letters)]
    # An explanation goes through the options. A reply that backs just one other has changed its mind.
    named = {letter for mention in others for letter in letters_in(mention["letters"])} - set(letters)
    own = (m for m in others if letters_in(m["letters"])[0] in named)  # not "A;B" in "故选A;B项排除"
    if len(named) == 1 and any(_is_backed(mention, cut) for mention in own):
        return ""
    return "" if any(_is_rival(mention, multiple, cut) for mention in others) else letters


def is_in_doubt(text: str, at: int) -> bool:
    return bool(_turns(text, at))


def _turns(text: str, at: int) -> list[re.Match[str]]:
    """In a line on one option, "不对" is a verdict on that option."""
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
    return [
        m
        for m in matches
        if not any(follows(words, m) for words in (SUPPOSED, DENIED, _SET_ASIDE, _CONDITION))
    ]


def _after_turn(letters: str, text: str, at: int, is_retracted: bool) -> str:
    mentions = list(MENTION.finditer(text, at))
    offered = [m for m in mentions if _is_offered(m) or (is_retracted and _is_called_right(m))]
    if len(named := {letters_in(mention["letters"]) for mention in offered}) == 1:
        return named.pop()
    if not (is_retracted or named) and _CONFIRMED.search(text, at):
        return letters
    is_questioned = any(letters_in(mention["letters"]) != letters for mention in mentions)
    return "" if is_retracted or is_questioned else letters


def _is_offered(mention: re.Match[str]) -> bool:
    """Whether the letters end a clause that points to them, as in "是C。" and "Sorry, C."."""
    text, end = mention.string, mention.end()
    is_meant = not (follows(SUPPOSED, mention) or follows(_SET_ASIDE, mention) or UNDECIDED.match(text, end))
    is_label = text.startswith(". ", end) and text[mention.start() - 1] == "\n"  # "\nB. 湖南"
    return is_meant and not is_label and follows(_OFFERED, mention) and bool(_AT_END.match(text, end))


def _is_called_right(mention: re.Match[str]) -> bool:
    """Not as one more, as in "C也正确"."""
    verdict = VERDICT.match(mention.string, mention.end())
    return bool(verdict and verdict["right"] and not re.search("也|also", verdict[0]))


def _is_backed(mention: re.Match[str], cut: bool) -> bool:
    """In a cut reply, "A正确" may only begin to go through the options."""
    text, end = mention.string, mention.end()
    if any(follows(words, mention) for words in (SUPPOSED, DENIED, _SET_ASIDE, _CONDITION)):
        return False
    if _QUALIFIED.match(text, end):
        return False
    if follows(_PUT_FORWARD, mention) and not text.startswith("的", end):  # not "选A的同学"
        return True
    return bool(_BACKED.match(text, end)) or (not cut and _is_called_right(mention))


def _is_rival(mention: re.Match[str], multiple: bool, cut: bool) -> bool:
    """Whether other letters are put forward in words that no pattern above knows."""
    text, end = mention.string, mention.end()
    if follows(_CONDITION, mention) or follows(SUPPOSED, mention):
        return False
    if not multiple and len(letters_in(mention["letters"])) > 1:
        return False
    verdict = VERDICT.match(text, end)
    is_one_more = verdict and re.match(r" (?:as well|too)", text[verdict.end() :][:8])  # "D is wrong too"
    is_judged = verdict and (verdict["right"] or not (multiple or is_one_more))
    if follows(_TURN, mention) and (_is_offered(mention) or is_judged):
        return True
    if multiple and verdict and verdict["right"] and not _is_called_right(mention):
        return True  # "答案:A。补充:C也正确"
    is_last = _LAST_WORDS.match(text, end) and not (cut and end == len(text))
    return bool(_RIVAL.match(text, end) or (is_last and _is_offered(mention)))
