"""Whether a question asks for the option that is wrong, as most do."""

import re

from closeread.letters import letters

_QUOTED = re.compile(r"“[^”]*”|‘[^’]*’|《[^》]*》|「[^」]*」|\"[^\"]*\"")
_ASIDE = re.compile(r"[(（][^()（）]*[)）]")  # a blank for the answer, or the marks
_ERROR = "(错误|错|误|语病|偏差|问题)"
_NO_ERROR = re.compile(f"(没有|无|不存在){_ERROR}")
_RIGHT = re.compile("(?<![不欠])(?<!不太)(?<!不够)(?<!不完全)(正确|恰当|准确)的[^不]{0,6}$")
_WRONG = re.compile(
    f"(有|存在){_ERROR}|错误|错的|无关|相悖|违背|欠妥|欠当|失当|没有|[并未]未|未能"
    "|不(太|够|完全|很)?(正确|对|符|合|恰当|准确|确切|当|妥|属|是|能|包括|包含|相符|一致|同的|同于|同类|含|相同|切|适|可能|应)"
)
_BIDDING = re.compile("请?(选择|作答|回答)(一项|答案)?|单选题?")
_ENGLISH = re.compile(r"\b(NOT|(?i:except|incorrect|inaccurate|untrue|false|not (true|correct|accurate)))\b")


def asks_for_the_wrong_one(stem: str) -> bool:
    """By the last sentence's words, outside quotations."""
    stem = _ASIDE.sub("", _QUOTED.sub("", stem[-200:]))
    said = (
        text for text in reversed(re.split("[。？！?!]|\\. ", stem)) if not _BIDDING.fullmatch(letters(text))
    )
    sentence = next(filter(letters, said), "")
    if _ENGLISH.search(sentence):
        return True
    last = letters(sentence)
    if _RIGHT.search(last):
        return False
    return bool(_WRONG.search(_NO_ERROR.sub("", last)))
