"""What the model is asked. What a question's prompts share comes first, for a prefix cache."""

from collections.abc import Iterable, Mapping, Sequence

from closeread.options import lettered
from closeread.passages import Unit, spans
from closeread.questions import Question
from closeread.solving import Reading, rule
from closeread.virtual.evidence import Claim, Evidence, Quote

_BACKGROUND = {"people": "人物", "offices": "官职", "eras": "年号", "dynasty": "朝代"}
_NUMBERS = "<>内是检索到的句子编号，仅供参考。"
_CHECK = "请对照文章，每项写一句结论，末行写“答案：”和一个字母。"


def context(question: Question, evidence: Evidence, unit: Unit, background: Iterable[str]) -> str:
    """The passage with its quoted sentences numbered. It is the same in every order of the options."""
    quotes = [q for option in evidence.options for claim in (option, *option.clauses) for q in claim.quotes]
    quoted = {quote.position for quote in quotes if quote.side == "passage"}
    translated = {quote.position: quote.text for quote in quotes if quote.side == "translation"}
    numbered, done = "", 0
    for position, (start, _) in enumerate(spans(question.passage, unit)):
        if position in quoted:
            numbered += f"{question.passage[done:start]}<{position + 1}>"
            done = start
    known = question.background
    return _sections(
        {
            "文章": numbered + question.passage[done:],
            "今译": "\n".join(f"<译{at + 1}>{translated[at]}" for at in sorted(translated)),
            "背景": "\n".join(
                f"{_BACKGROUND[kind]}：{known[kind]}" for kind in background if known.get(kind)
            ),
            "词语": "\n".join(f"{word}：{note}" for word, note in evidence.notes.items()),
        }
    )


def choice(shared: str, stem: str, options: Sequence[Claim], read: Reading, example: str = "") -> str:
    """The options are the checklist: each has its own clauses and evidence, in whatever order it comes."""
    asked = _sections({"问题": f"{stem}\n{lettered([_with_evidence(option) for option in options])}"})
    ending = _NUMBERS + (_CHECK if read == "text" else rule(read, multiple=False))
    return "\n\n".join(filter(None, [_sections({"例题": example}), shared, asked, ending]))


def _with_evidence(option: Claim) -> str:
    """A clause that is a part of the option's text is cited in place. One in other words gets a line."""
    text, done, lines = "", 0, []
    for clause in option.clauses:
        if (start := option.text.find(clause.text, done)) < 0:
            lines.append(f"  - {clause.text}{_cited(clause.quotes)}")
        else:
            end = start + len(clause.text)
            text, done = text + option.text[done:end] + _cited(clause.quotes), end
    stretch = f"见{_cited(option.quotes)}" if option.quotes else ""
    return "\n".join([text + option.text[done:] + stretch, *lines])


def _cited(quotes: Sequence[Quote]) -> str:
    """As in <3-5,9,译7>. A translation with the number of a cited sentence is not named again."""
    literary = sorted(quote.position + 1 for quote in quotes if quote.side == "passage")
    runs: list[list[int]] = []
    for number in literary:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    names += [f"译{quote.position + 1}" for quote in quotes if quote.position + 1 not in literary]
    return f"<{','.join(names)}>" if names else ""


def kind(question: Question, read: Reading) -> str:
    """Its A is a summary, and its B a detail."""
    options = "\n".join(f"- {option}" for option in question.options)
    kinds = lettered(["概括题：考查主旨、写法或对全文的评价", "细节题：考查具体的人物、事件或词句"])
    asked = _sections({"一道阅读题": f"{question.stem}\n{options}"})
    return f"{asked}\n\n先不要解题。这道题属于哪一类？\n{kinds}\n\n{rule(read, multiple=False)}"


def verdict(shared: str, option: Claim, clause: Claim) -> str:
    whole = "" if clause is option else option.text + _cited(option.quotes)
    parts = _sections({"一个选项": whole, "要核对的说法": clause.text + _cited(clause.quotes)})
    ending = f"{_NUMBERS}只看这一条说法。它与文章相符就写 1，不相符就写 0，不要写别的。"
    return f"{shared}\n\n{parts}\n\n{ending}".lstrip()


def clauses(option: str, triples: Sequence[str]) -> str:
    parts = _sections({"句子": option, "它的 AMR 三元组（:arg0 是施事，:arg1 是受事）": "\n".join(triples)})
    return (
        f"{parts}\n\n参照三元组，把句子拆成几个短句，每句只说一件事。"
        "每句都写明主语，把代词换成它所指的人或物，不增减原意，不重复。"
        '只回复一个 JSON 对象：{"clauses": ["短句", "短句"]}'
    )


def _sections(parts: Mapping[str, str]) -> str:
    return "\n\n".join(f"【{title}】\n{text}" for title, text in parts.items() if text)
