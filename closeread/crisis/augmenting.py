"""What a model adds to a passage: its translation, people, offices, reign titles and dynasty."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from closeread import translating
from closeread.crisis.periods import DYNASTIES, named_dynasty
from closeread.ledger import REASONS, Ledger
from closeread.letters import letters
from closeread.llm import Asker, Rejection
from closeread.questions import Question

_JSON = "只回复一个 JSON 对象，格式为："
_AS_WRITTEN = "name 照抄文中的写法，不要补全。文中没有的不要写；一个也没有，就给空列表。"
_TASKS = {
    "people": f"为上文的主要人物（至多三人）各写一则小传，每项一句话。{_AS_WRITTEN}{_JSON}"
    '{"entries": [{"name": "人名", "traits": "性格", "ability": "才能", '
    '"times": "时代背景", "summary": "总评"}]}',
    "offices": f"列出上文提到的官职，各用一句话说明它在当时的职责。{_AS_WRITTEN}{_JSON}"
    '{"entries": [{"name": "官名", "note": "职责"}]}',
    "eras": f"列出上文提到的年号，各用一句话说明它属于哪朝哪位君主，以及起止年份。{_AS_WRITTEN}{_JSON}"
    '{"entries": [{"name": "年号", "note": "说明"}]}',
    "dynasty": f"上文所记的事发生在哪个朝代？不记事的，以写作年代为准。"
    f"从这些里选一个：{'、'.join(DYNASTIES)}。{_JSON}"
    '{"dynasty": "朝代"}',
}
KINDS = ("translation", *_TASKS)
TRANSLATION_TOKENS = 3072  # a higher llm.max_tokens is room to reason, and makes no piece longer


class _Note(BaseModel):
    name: str
    note: str

    def prose(self) -> str:
        return self.note


class _Person(BaseModel):
    name: str
    traits: str
    ability: str
    times: str
    summary: str

    def prose(self) -> str:
        parts = {"性格": self.traits, "才能": self.ability, "时代": self.times, "总评": self.summary}
        return "".join(f"【{title}】{text}" for title, text in parts.items() if text.strip())


class _Notes(BaseModel):
    entries: list[_Note]


class _People(BaseModel):
    entries: list[_Person]


class _Dynasty(BaseModel):
    dynasty: str


def text_of(question: Question, kind: str) -> str:
    return question.translation if kind == "translation" else question.background.get(kind, "")


def prompts(questions: Sequence[Question], kind: str, max_tokens: int) -> list[str]:
    passages = _lacking(questions, kind)
    if kind == "translation":
        return translating.prompts(passages, min(max_tokens, TRANSLATION_TOKENS))
    return [f"{passage}\n\n{_TASKS[kind]}" for passage in passages]


def augment(questions: Sequence[Question], kind: str, llm: Asker, ledger: Ledger) -> list[Question]:
    """The tag `<kind>_by` names the model. A question whose reply is rejected stays, without that text."""
    passages, asked = _lacking(questions, kind), prompts(questions, kind, llm.max_tokens)
    names = {question.passage: question.id for question in reversed(questions)}
    results: Sequence[str | Rejection | _Notes | _People]
    if kind == "translation":
        results = list(translating.translate(passages, llm, min(llm.max_tokens, TRANSLATION_TOKENS)).values())
    elif kind == "dynasty":
        forms = llm.fill(asked, _Dynasty, _check_dynasty)
        results = [
            form if isinstance(form, Rejection) else named_dynasty(form.dynasty) or "" for form in forms
        ]
    else:
        results = llm.fill(asked, _People) if kind == "people" else llm.fill(asked, _Notes)
    texts = {}
    for passage, result in zip(passages, results, strict=True):
        if isinstance(result, Rejection):
            ledger.drop(kind, names[passage], REASONS[result.kind], result.cause)
        elif isinstance(result, str):
            texts[passage] = result
        else:
            texts[passage], strangers = _grounded(result.entries, passage)
            for stranger in strangers:
                ledger.drop(kind, names[passage], "name that is not in the passage", stranger)
    ledger.close(kind, len(texts))
    return [
        _with(q, kind, texts[q.passage], llm.model) if q.passage in texts and not text_of(q, kind) else q
        for q in questions
    ]


def _lacking(questions: Sequence[Question], kind: str) -> list[str]:
    return list(dict.fromkeys(q.passage for q in questions if not text_of(q, kind)))


def _with(question: Question, kind: str, text: str, model: str) -> Question:
    question = replace(question, tags={**question.tags, f"{kind}_by": model})
    if kind == "translation":
        return replace(question, translation=text)
    return replace(question, background={**question.background, kind: text}) if text else question


def _check_dynasty(_: int, form: _Dynasty) -> str | None:
    return None if named_dynasty(form.dynasty) else "the dynasty is not one of those listed"


def _grounded(entries: Sequence[_Note | _Person], passage: str) -> tuple[str, list[str]]:
    """A line for each name that the passage has, and the other names."""
    text, lines, strangers = letters(passage), {}, []
    for entry in entries:
        if not (name := letters(entry.name)) or name not in text:
            strangers.append(entry.name)
        elif prose := " ".join(entry.prose().split()):
            lines[name] = f"{''.join(entry.name.split())}：{prose}"
    return "\n".join(lines.values()), strangers
