"""The paper's two instruction sets, made from the rows of reasoning chains that give no option away."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from closeread.letters import letters
from hrtune.chains import Row
from hrtune.hrbench import HistoryQuestion, numbered_sources
from hrtune.instructions import Conversation

INTERPRET = "请说明下面这则史料反映了什么。"
DEDUCE = "请先说明下面每则史料反映了什么，再综合它们得出一个推论。"
_PREFIX = 4  # an option of at least this many letters is looked for in the rows of other questions too


def make_lessons(
    questions: Sequence[HistoryQuestion],
    everything: Sequence[HistoryQuestion],
    sets: Collection[str],
    cite: bool,
) -> tuple[list[Conversation], Counter[str]]:
    """The distinct examples, and how many rows were used or left out for each reason.

    Args:
        everything: All the questions, scored ones included, whose options may not be trained on.
        sets: "interpretation", "deduction" or both.
        cite: Whether a deduction says which source each of its premises comes from.
    """
    holds_an_option = _option_finder(everything)
    lessons: dict[object, Conversation] = {}
    counts = Counter(used=0, option=0, deduction=0, numbered=0)
    for question in questions:
        own = [text for option in question.options if (text := _bare(option))]
        for chain in question.chains:
            for number, row in enumerate(chain, 1):
                cited = [question.sources[n - 1] for premise in row.premises for n in premise.sources]
                texts = [_bare(text) for text in (*cited, row.prose)]
                leaks = any(holds_an_option(text) or any(option in text for option in own) for text in texts)
                # A last row states or refutes its option, in whatever words.
                if leaks or row.verdict or number == len(chain) or "选项" in row.prose:
                    counts["option"] += 1
                elif any(premise.deductions for premise in row.premises) or row.mentions("推论"):
                    counts["deduction"] += 1
                elif row.mentions("史料"):  # by a number that renumbering would make wrong
                    counts["numbered"] += 1
                else:
                    counts["used"] += 1
                    for asked, reply in _exchanges(question.sources, row, sets, cite):
                        turns = (("user", asked), ("assistant", reply))
                        lessons.setdefault(turns, Conversation(turns, question.group, question.place))
    return list(lessons.values()), counts


def _exchanges(
    sources: Sequence[str], row: Row, sets: Collection[str], cite: bool
) -> Iterator[tuple[str, str]]:
    if "interpretation" in sets:
        for premise in (premise for premise in row.premises if premise.text and len(premise.sources) == 1):
            yield f"{INTERPRET}\n{sources[premise.sources[0] - 1]}", premise.text
    if "deduction" in sets:
        shown = list(dict.fromkeys(number for premise in row.premises for number in premise.sources))
        parts = []
        for premise in row.premises:
            citation = "、".join(f"史料{shown.index(number) + 1}" for number in premise.sources)
            parts.append(f"{premise.text}（{citation}）" if cite else premise.text)
        listed = numbered_sources(sources[number - 1] for number in shown)
        yield f"{DEDUCE}\n{listed}", f"{' + '.join(filter(None, parts))} -> {row.conclusion}（推论）"


def _bare(text: str) -> str:
    return letters(text, digits=True)


def _option_finder(questions: Sequence[HistoryQuestion]) -> Callable[[str], bool]:
    by_start: dict[str, set[str]] = {}
    for option in (_bare(option) for question in questions for option in question.options):
        if len(option) >= _PREFIX:
            by_start.setdefault(option[:_PREFIX], set()).add(option)

    def holds_an_option(text: str) -> bool:
        starts = range(len(text) - _PREFIX + 1)
        return any(
            text.startswith(option, i) for i in starts for option in by_start.get(text[i : i + _PREFIX], ())
        )

    return holds_an_option
