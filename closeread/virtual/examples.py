"""The one-shot strategy's worked examples. The questions are model-written, on two well-known passages."""

from typing import Literal, NamedTuple

from closeread.options import lettered

Kind = Literal["summary", "detail"]


class _Example(NamedTuple):
    passage: str
    subject: str
    statements: list[tuple[str, str]]  # each as it is true, and as it is false
    chosen: int
    reason: str


_EXAMPLES: dict[Kind, _Example] = {
    "detail": _Example(
        "管宁、华歆共园中锄菜，见地有片金，管挥锄与瓦石不异，华捉而掷去之。"
        "又尝同席读书，有乘轩冕过门者，宁读如故，歆废书出看。宁割席分坐，曰：“子非吾友也。”",
        "原文内容",
        [
            ("两人在园中锄菜时，看见地上有一片金子。", "两人在园中锄菜时，从地下挖出了一坛金子。"),
            ("管宁把金子看得同瓦片石头一样，照旧锄地。", "管宁没有认出金子，把它当成瓦片扔掉了。"),
            ("华歆拾起金子，随后又把它扔掉了。", "华歆拾起金子，悄悄把它收了起来。"),
            ("有显贵经过门前，华歆放下书出去观看。", "有显贵经过门前，两人都放下书出去观看。"),
        ],
        2,
        "把各项的人物、动作和结果逐一同原文核对。原文说“华捉而掷去之”，可见华歆拾起金子后并没有留下它。",
    ),
    "summary": _Example(
        "宋人有耕者。田中有株，兔走触株，折颈而死。因释其耒而守株，冀复得兔。"
        "兔不可复得，而身为宋国笑。今欲以先王之政，治当世之民，皆守株之类也。",
        "文章主旨和写法",
        [
            ("文章先讲故事，再由故事引出治国的道理。", "文章先提出治国的道理，再举史实来证明。"),
            ("作者意在说明治国之法应当随时势而变。", "作者意在劝告君主遵循先王之法来治国。"),
            ("耕者的可笑，在于把偶然的事当成了常理。", "耕者的可笑，在于他守候得还不够长久。"),
            ("文中用守株的耕者比喻墨守成规的人。", "文中用触株的兔子比喻墨守成规的人。"),
        ],
        1,
        "先找出点明主旨的句子。末句把“以先王之政，治当世之民”比作守株，可见作者反对照搬旧法。",
    ),
}


def worked_example(kind: Kind, wrong: bool) -> str:
    """`wrong` is whether it asks for the wrong option."""
    example = _EXAMPLES[kind]
    options = [pair[(index == example.chosen) == wrong] for index, pair in enumerate(example.statements)]
    stem = f"下列对{example.subject}的理解，{'不' if wrong else ''}正确的一项是"
    answer = f"思路：{example.reason}\n答案：{'ABCD'[example.chosen]}"
    return "\n".join([example.passage, stem, lettered(options), answer])
