"""Whether the text after an answer only explains it, or may be putting another option in its place.

The ways of changing one's mind cannot be listed, so the burden is on the explanation: another option may be
named only to dismiss it, or as one of several that are gone through. One that is singled out is a rival.
"""

import re
from collections import defaultdict
from typing import Literal

from closeread.answers.mentions import ASIDE, QUOTATION, VERDICT, follows, is_set_aside, letters_in

_Stance = Literal["chosen", "right", "wrong", "faulted", "set aside", "reported", "described"]

# What stands before a mention.
# Before the subject of a clause: "。而", "- ", ", while "
_SUBJECT = re.compile(
    r"(?:\A|[\n,。.;:!?(|—、])[\s\-•\d)]{0,6}"
    r"(?:而且?|故|但是?|因此|所以|至于|对于|其[中余他实]的?|另外|可见|因为"
    r"|\b(?:and|but|so|yet|while|whereas|because|since|as for|both|choices|the)\b| ){0,4}\Z",
    re.I,
)
# Before an option that follows from a reason: ",故", ", while "
_LINKED = re.compile(
    r"(?:而|故选?|因此|所以|因为|至于|其[他余]\w{0,4}|\b(?:while|whereas|because|as|so)) ?\Z", re.I
)
# All that may stand between an answer and its explanation: "。\n\n解析:", ". Note that "
_HEADING = re.compile(
    r"(?:是正确答案|正确)?\W{0,20}"
    r"(?:(?:解析|分析|说明|理由|注意?|Explanation|Reason(?:ing)?|Note(?: that)?)\W{0,20})?(?:选|答案|只有)?"
)
_TOPIC = re.compile(r"(?:至于|对于|[Aa]s for )\Z")  # "至于" in "至于B,它曲解了文意"
# "\n- " before "B. 湖南"
_ITEM_START = re.compile(r"(?:\n|[解分]析[:】]|理由:)[^\w\n]{0,4}(?:\d[.)、] ?)?\Z")
_DISOWNED = re.compile(r"[。.!\n] ?(?:不是|不选|Not )\Z")  # ". Not " before the answer's own letter
_BECAUSE = re.compile(r"(?:因为|because )\Z")  # "because " in "It is A because B is late"
# "只保留" in "只保留A", "drop " in "drop D"
_NARROWING = re.compile(
    r"(?:[只仅留删撤]|[去拿划]掉|\b(?:only|just|keep|leave|drop|remov|minus|without))[^,。.;\n]{0,10}\Z", re.I
)
# A reply that speaks of itself, or turns against what came before: "我", "前面", "。不过", "\nActually"
_SELF = r"我(?![们国])|[前上]面|刚才|\b(?:I|[Mm]y|me|mine|above|earlier)\b"
_TURN = re.compile(
    rf"{_SELF}|(?:\A,|[。.!?\n(]) ?(?:其实|实际上|事实上|不过|但|可是|然而|(?i:actually|however|but|yet)\b)"
)

# What is said of an option.
_SENTENCE = re.compile(r"[^。.;!?\n]*")  # "说的是河南" in "A项说的是河南。"
_WRAPPED = re.compile(r"\A\n(?=项|说法)")  # the line break in "D\n项错误"
_WRITTEN_OUT = re.compile(r"\. ?\w")  # ". 山东" after "C"
_PERSONAL = re.compile(_SELF)  # "I" in "C is what I wanted"
_CONDITIONAL = re.compile(r" ?would [^,]{0,40}\bif\b")  # "B would be right if he had left"
# "C项才是曲解文意的", "C更站得住脚", "C is the only one that does not…"
_FAVOUR = re.compile(
    r"才[是对符正合算为有]|得更"
    r"|\A[^,]{0,12}?(?:更(?![改侧注强多像偏不无没])|最(?![后终初早多不具有容易]))"
    r"|(?<!不)(?:当选|应选|要选|选它|符合题意|所求)"
    r"|\A[^,]{0,30}(?<!not )(?<!not the )\b(?:better(?! descri| suit)|best|stronger"
    r"|instead(?! of)|after all|wins|the (?:only|one|real|answer))\b"
)
# What takes praise back: "但" in "B说法正确,但与题意无关"
_BUT = re.compile(r"但|却|然而|不过|实则|排除|只是|看似|\b(?:but|yet|though|however)\b")
# "与原文一致", "fits", "不会错", but not "不符合"
_PRAISE = re.compile(
    r"(?<![不没无难])(?<!不[能太够])(?<!不能够)(?<!的)"
    r"(?:正确|准确|恰当|符合|相符|一致|成立|吻合|贴切|有依?据|无误|是对的)"
    r"|(?:没有?|不会|并不|并无)(?:任何)?(?:问题|错|矛盾|遗漏|不妥)"
    r"|(?:n't|\bno|\bnot) (?:\w{1,5} ){0,2}(?:wrong|contradict|problem|flaw|error|fault)"
    r"|(?<!not )(?<!n't )\b(?:[Cc]orrect|right(?! away)|true|fits|matches|captures|holds|works|explains"
    r"|accurate|supported|survives|remains|stands)\b"
)
_WRONG = re.compile(r"错误|有误|不符|不正确|[×✗✘❌]|\b(?:[Ii]ncorrect|wrong|false)\b")  # "…,与原文不符"
# "与原文矛盾", "无中生有", "overstates the tone"
_FAULT = re.compile(
    r"[不无未没非错误太]|矛盾|相[反悖去]|曲解|夸大|偷换|混淆|颠倒|张冠李戴|以偏概全|片面|绝对|过[于度]"
    r"|忽[略视]|干扰|迷惑"
    r"|n't|\b(?:no|not|never|nothing|too|only|(?:is|are|ruled) out|off|fails?|lacks?|ignores?|omits?"
    r"|confuses?|contradicts?|(?:mis|over)[a-z]{3,}|un(?!der)[a-z]{4,}|inaccurate|irrelevant|absent|weak\w*"
    r"|tempting|distractors?|eliminated)\b",
    re.I,
)
# "A项见第一段", "A项说的是河南", "B would need a comparison"
_REPORT = re.compile(r" ?(?:见|说|[讲写指]的是|(?:says|claims|refers|would (?:need|require))\b)")
_ONE_MORE = re.compile(r"[^,]{0,8}(?:也|同样|\b(?:also|too|as well)\b)")  # "D也对"
# "D不算", "D should not be there"
_DROPPED = re.compile(
    r"[^,。.;\n]{0,16}(?:[去拿划删]掉|不[算要该应选]|多[写选余]|n't|\bnot\b|accident|mistake|slip)"
)


def has_rival(letters: str, mentions: list[re.Match[str]], at: int, options: int, multiple: bool) -> bool:
    """`mentions` are all those from `at` on, where the reply chose `letters`."""
    if not mentions:
        return False
    text, own = mentions[0].string, set(letters)
    turn = _TURN.search(text[at:])
    others: dict[_Stance, set[str]] = defaultdict(set)
    parts: dict[_Stance, set[str]] = defaultdict(set)  # of an answer that has several letters
    is_afterthought = False
    for mention, following in zip(mentions, [*mentions[1:], None], strict=False):
        named = set(letters_in(mention["letters"]))
        said = _said(mention, following.start() if following else len(text))
        stance = _stance(mention, said)
        if named >= own and follows(_DISOWNED, mention):
            return True
        if named < own:
            if _is_narrowed(mention, said, stance):
                return True
            parts["described" if _WRITTEN_OUT.match(text, mention.end()) else stance] |= named
        if named <= own or (stance != "chosen" and named <= others["set aside"]):
            continue
        if multiple and stance in ("right", "described") and _ONE_MORE.match(said):
            return True
        if not any(others.values()) and stance != "set aside":
            is_after_turn = bool(turn and at + turn.start() < mention.start())
            is_afterthought = is_after_turn or not (stance == "reported" or _is_in_place(mention, at))
        others[stance] |= named - own
    if parts and parts.keys() <= {"chosen", "faulted"} and set().union(*parts.values()) < own:
        return True
    if others["chosen"] or (others["right"] and others["wrong"]):
        return True
    if len(set().union(*others.values())) == 1:
        # Even a fault may choose it, since a question may ask for the wrong statement: "糟糕。C项有误"
        is_only_other = options - len(own) == 1
        return is_afterthought or bool(others["right"] or (others["described"] and not is_only_other))
    return len(others["right"]) == 1 and others["described"] | others["reported"] <= others["right"]


def _is_subject(mention: re.Match[str]) -> bool:
    return follows(_SUBJECT, mention) or ";" in mention[0]  # as in "故选A;B项…"


def _is_in_place(mention: re.Match[str], at: int) -> bool:
    """Whether it opens the explanation, follows from a reason, or is an item of a list."""
    is_item = follows(_ITEM_START, mention) and _WRITTEN_OUT.match(mention.string, mention.end())
    return bool(is_item or _HEADING.fullmatch(mention.string, at, mention.start())) or follows(
        _LINKED, mention
    )


def _said(mention: re.Match[str], stop: int) -> str:
    """The rest of the mention's sentence, or of its line if it starts an item of a list, up to `stop`."""
    said = _WRAPPED.sub("", mention.string[mention.end() : min(stop, mention.end() + 200)])
    if follows(_ITEM_START, mention):
        said = said.lstrip(" .:,、|\n").partition("\n")[0].replace("。", ",")
    elif follows(_TOPIC, mention) or (mention[0].endswith("项") and _is_subject(mention)):
        said = said.lstrip(" ,:")
    elif said.startswith(","):
        said = ""
    return _SENTENCE.findall(QUOTATION.sub("…", "".join(ASIDE.findall(mention[0])) + said))[0]


def _stance(mention: re.Match[str], said: str) -> _Stance:
    verdict = VERDICT.match(said)
    is_favoured = _FAVOUR.search(said) and "," not in mention[0]  # "相比C,A更全面" favours only A
    if _CONDITIONAL.match(said) or (is_set_aside(mention) and not is_favoured):
        return "set aside"
    if _FAVOUR.search(said) or _PERSONAL.search(said):
        return "chosen"
    if _BUT.search(said):
        return "faulted"
    if verdict:
        return "right" if verdict["right"] else "wrong"
    if _PRAISE.search(said):
        return "right"
    if _WRONG.search(said):
        return "wrong"
    if _FAULT.search(said) or follows(_BECAUSE, mention):
        return "faulted"
    if not ((said.strip(" )") and _is_subject(mention)) or follows(_ITEM_START, mention)):
        return "chosen"
    return "reported" if _REPORT.match(said) else "described"


def _is_narrowed(mention: re.Match[str], said: str, stance: _Stance) -> bool:
    """Whether a part of the answer is dropped, or is kept alone."""
    is_wrong = stance == "wrong" and VERDICT.match(said)  # not by a word in the option's own text
    is_dropped = is_wrong or stance == "set aside" or _DROPPED.match(said) or _PERSONAL.search(said)
    return bool(is_dropped) or follows(_NARROWING, mention)
