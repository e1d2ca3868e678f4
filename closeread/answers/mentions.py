"""Where a reply names options by their letters, and what it says of them there."""

import re

from closeread.han import COMMON_HAN

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: " ", 0xA0: " ", 0x0D: None}
_NARROW |= {0x2019: "'"}
_MARKUP = re.compile(r"[*`$#]|__|\\(?:text|math)[a-z]{0,2}\b|\\[()\[\], ]")  # "**", "\text", "\("

# "A good reading", but not "option A covers", "A fits" or "A would"
_ARTICLE = (
    r"(?<![a-z,] )A (?!(?:and|or|is|are|was|because|since|as|but|only|it|instead|then|after|[cw]ould|should"
    r"|[a-z]+[^\Wsuia]s|has|better (?:fits|captures))\b)[a-z]"
)
# Capitals that are no options: "I think", "200 BC", "U.S."
_WORD = rf"(?:I(?: [a-z]|'[a-z])|{_ARTICLE}|(?<=\d )(?:AD|BC)|[A-Z]\.[A-Z]\.|(?<=[A-Z]\.)[A-Z]\.)"
_RUN = rf"(?<![A-Za-z0-9])(?!{_WORD})(?:[A-H]{{2,8}}|[A-Z])(?![A-Za-z0-9]|-[a-z])"  # "C", "ACD"
_OPEN, _CLOSE = r"""[(\[{【「“"']""", r"""[)\]}】」”"']"""  # the brackets of "(C)" and "【C】"
# "选项C", "(C)", "C项(山东)"
_NAMED = (
    rf"(?:选项|(?i:options?|choice) )?{_OPEN}{{0,3}}{_RUN}{_CLOSE}{{0,3}}"
    r"(?:选项|项)?(?: ?\([^()\n]{2,80}\))?"
)
_AND = r" ?(?:[,、;/&+] ?)?(?:(?:和|与|及|以及|还有|and) ?)?"  # "、", ", and "
LETTERS = rf"(?P<letters>(?>{_NAMED}(?:(?:{_AND}|\n(?=[A-Z]$)){_NAMED}){{0,25}}))"  # "A、C和D"
MENTION = re.compile(LETTERS, re.M)

# What stands before a mention.
SUPPOSED = re.compile(
    r"(?:如果|假如|假设|若(?!干)|有人|\b(?:if|suppose|whether)\b)[^,。.;:\n]{0,12}\Z"  # "如果" in "如果选B"
    r"|(?:之前|先前|刚才|原来|最初)的\Z|\b(?:previous|earlier|initial|original) \Z",  # "刚才的答案是A"
    re.I,
)
# "不能" in "不能选A", "误" in "误选A", "not " in "not choose A"
DENIED = re.compile(r"(?:不[能应可]?该?|[未别勿误错]|错误的|排除|\b(?:not|wrong|incorrect) |n't )\Z", re.I)
# "而不是A", "很多人会选B", "rather than B", "the trap is B", "如果问地点,就选B"
_SET_ASIDE = re.compile(
    r"(?:不是|并非|而非|不[能应可]?该?选|不要|[误错]选|排除|去掉|错误答案|迷惑|干扰|混淆|容易|[人生学]会"
    r"|相比|不同于|虽|尽管|次优|(?:之前|先前|刚才|原来)的答案"
    r"|\b(?:not|than|tempting|trap|distractor|(?<!nothing rules )out|none of|unlike|neither|nor"
    r"|instead of|eliminates?|considered|despite|(?:al)?though|compared|confuse|runner-up"
    r"|no (?:evidence|support)|(?:earlier|previous) answer"
    r"|(?:readers?|students?|some|one) (?:might|may|often|choose))\b|n't)"
    r"(?:(?!而是|[就只后剩]|leav|(?-i:[A-H])\b(?! or ))[^,。.;:!?\n—]){0,12}\Z"
    r"|(?:[既也并毫]不|没有|\b(?:with|has|is|are) no|[.\n] ?While) ?\Z"  # "没有" in "诗中没有B"
    r"|(?:如果|假如|假设|若(?!干)|\bif\b)(?:(?!我|\bI\b)[^。.;\n]){0,56}\Z",
    re.I,
)

# What follows one.
UNDECIDED = re.compile(rf" ?,? ?(?:或者?是?|还是|or ) ?{_NAMED}|吗| ?\?")  # "或C" in "A或C"
# "正确", "符合题意", "✓", but not "正确吗"
RIGHT = (
    rf"(?:正确|对(?![{COMMON_HAN}])|符合(?:题意|史料)|(?:能够?|可以)?成立(?![于了])|当选|[√✓✔]"
    r"|(?i:correct|right|true)\b)(?![吗?]|与否)"
)
# "有误", "不成立", "incorrect"
WRONG = r"(?:错误|错|有误|不正确|不对|不符|不能?成立|不选|排除|[×✗✘]|(?i:incorrect|wrong|false|not)\b)"
# "两项均", " are both "
_IS = r"(?:[ :.\-—\"(]|的?(?:说法|表述)|[两三四]项|均|都|也|是|(?:is|are|both|all|also)\b){0,6}+"
VERDICT = re.compile(rf"{_IS}(?:(?P<right>{RIGHT})|{WRONG})")  # "的说法正确", " is wrong"

_CLOSED = re.compile(
    r"[。<]"  # "答案:A。", "<answer>A</answer>"
    r"|[.\s]{0,4}\n(?![\s\-(]{0,6}(?:[A-Z](?![a-z])|\Z))"  # "A\n解析", where no letter is next
    rf"|(?<=[}}\]]) ?(?![和与及以还或选])[{COMMON_HAN}]"  # "\boxed{A} 因"
    r'|(?<=["\]]),\s{0,9}"\w{1,30}":'  # '"A", "reason":'
)
_REASON = re.compile(r"[,. ]{1,2}(?:因为|理由|because)")  # ",因为"
QUOTATION = re.compile(r'“[^“”]{0,80}”|"[^"\n]{0,80}"')  # "“不受”", whose 不 is the passage's
ASIDE = re.compile(r"(?<=[A-Z项]) ?\([^()]{2,80}\)")  # "(山东的GDP)" after "C"


def narrowed(text: str) -> str:
    """With the ASCII forms of full-width letters and punctuation."""
    return text.translate(_NARROW)


def without_markup(text: str) -> str:
    return re.sub(r"[ \t]+", " ", _MARKUP.sub("", text))


def follows(words: re.Pattern[str], match: re.Match[str]) -> bool:
    return bool(words.search(match.string, max(0, match.start() - 64), match.start()))


def is_set_aside(mention: re.Match[str]) -> bool:
    is_conditional = mention.string.startswith(" only if", mention.end())
    return is_conditional or any(follows(words, mention) for words in (SUPPOSED, DENIED, _SET_ASIDE))


def letters_in(named: str) -> str:
    return "".join(re.findall(r"[A-Z](?![a-z])", ASIDE.sub(" ", named)))


def is_closed(text: str, end: int, multiple: bool) -> bool:
    """Whether no more letters can have been on their way when the reply was cut."""
    is_enough = not multiple and text[end : end + 1] in ("\n", ".", ":", ")")
    return is_enough or bool(_CLOSED.match(text, end) or _REASON.match(text, end))
