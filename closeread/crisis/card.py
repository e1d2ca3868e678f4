"""The data card: the built set's statistics beside those of the CRISIS paper."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from closeread.crisis.augmenting import KINDS, text_of
from closeread.crisis.periods import DYNASTIES
from closeread.crisis.plots import LENGTHS, PERPLEXITY, by_decile
from closeread.crisis.splitting import LETTERS
from closeread.ledger import DROPPED, Ledger
from closeread.questions import Question
from runkit.metrics.results import markdown

# The paper's Table 1: questions, and the mean lengths of passage, stem, option and translation.
_SOURCES = {
    "ACRE": (3655, 645.7, 22.4, 54.0, 978.9),
    "CCLUE": (414, 604.2, 22.9, 50.0, 854.9),
    "WYWEB": (323, 585.8, 22.1, 51.3, 876.4),
    "GaoKao": (9, 637.8, 23.0, 58.9, 981.7),
    "AGIEval": (8, 713.8, 26.0, 53.75, 1066.5),
    "AC-Eval": (5, 592.8, 22.6, 60.1, 885.2),
    "E-Eval": (1, 865.0, 27.0, 55.75, 1341.0),
}
_TOTAL = (4415, 637.6, 22.4, 53.5, 959.9)
_DYNASTIES = (26, 235, 72, 441, 132, 204, 297, 136, 427, 91, 1242, 158, 725, 229)  # Table 2
_AUGMENTATIONS = (4415, 2747, 5956, 381, 14)  # Table 3
_PROFILE = 121.6  # Table 12


def card(parts: Mapping[str, Sequence[Question]], ledger: Ledger, notes: Sequence[str]) -> str:
    """As Markdown, for the folder that holds the plots. `notes` say how it was built."""
    questions = [question for part in parts.values() for question in part]
    sections = [
        "# Literary Chinese reading comprehension",
        f"{len(questions):,} exam questions with four options, built in the way of CRISIS (Rao, Zhou, "
        "Chen and Jiang, 2025). It is not their set. Rules chose the questions, and no person has checked "
        "them. Answers are the sources'. ACRE and WYWEB state no licence: mind that before you share it.",
        "\n".join(f"- {note}" for note in notes),
        "## Parts",
        _parts(parts),
        "## Stages",
        f"`{DROPPED}` has each item. From difficulty on, a stage drops replies and never a question, and an "
        "augmentation counts passages.",
        ledger.table(),
        "## Sources and lengths",
        "Mean characters. The paper's Table 1 is in brackets.",
        _sources(questions),
        f"![Lengths of options and passages]({LENGTHS})",
        "## Dynasties",
        f"Dated by: {_counted(q.tags.get('period_by', 'nothing') for q in questions)}. `signs` are the reign "
        "titles, cited histories and people of a model-compiled table.",
        _dynasties(questions),
        "## Augmentations",
        "What a model wrote is unchecked, except that each name occurs in its passage.",
        _augmentations(questions),
        "## Perplexity",
        _deciles(questions),
        f"![Perplexity and the rater's accuracy]({PERPLEXITY})",
    ]
    return "\n\n".join(section.rstrip() for section in sections) + "\n"


def _parts(parts: Mapping[str, Sequence[Question]]) -> str:
    levels = ("simple", "medium", "hard")
    rows = []
    for name, part in parts.items():
        answers, rated = Counter(q.answer for q in part), Counter(q.tags.get("difficulty") for q in part)
        counts = [f"{count:,}" for count in (len(part), len({q.group for q in part}))]
        shares = [f"{answers[letter] / len(part):.1%}" for letter in LETTERS]
        unrated = len(part) - sum(rated[level] for level in levels)
        rows.append([name, *counts, *shares, *(f"{rated[level]:,}" for level in levels), f"{unrated:,}"])
    return markdown(["part", "questions", "passage groups", *LETTERS, *levels, "unrated"], rows)


def _sources(questions: Sequence[Question]) -> str:
    def row(name: str, own: Sequence[Question], paper: Sequence[float] | None) -> list[str]:
        cells = [f"{len(own):,}", _mean(q.passage for q in own), _mean(q.stem for q in own)]
        cells += [_mean(option for q in own for option in q.options), _mean(q.translation for q in own)]
        return [name, *([f"{a} ({b:,})" for a, b in zip(cells, paper, strict=True)] if paper else cells)]

    grouped: dict[str, list[Question]] = {name: [] for name in _SOURCES}
    for question in questions:
        grouped.setdefault(question.tags["source"], []).append(question)
    rows = [row(_escaped(name), own, _SOURCES.get(name)) for name, own in grouped.items()]
    columns = ["source", "questions", "passage", "stem", "option", "translation"]
    return markdown(columns, [*rows, row("all", questions, _TOTAL)])


def _dynasties(questions: Sequence[Question]) -> str:
    ours = Counter(question.tags.get("dynasty") for question in questions)

    def share(count: int, total: int) -> str:
        return f"{count:,} ({count / total:.1%})"

    rows = [
        [period, name, share(ours[name], len(questions)), share(paper, _TOTAL[0])]
        for (name, period), paper in zip(DYNASTIES.items(), _DYNASTIES, strict=True)
    ]
    unknown = ["", "unknown", share(ours[None], len(questions)), ""]
    return markdown(["period", "dynasty", "questions", "the paper's Table 2"], [*rows, unknown])


def _augmentations(questions: Sequence[Question]) -> str:
    rows = []
    for kind, paper in zip(KINDS, _AUGMENTATIONS, strict=True):
        having = [question for question in questions if text_of(question, kind)]
        texts = [text_of(question, kind) for question in having]
        names = {line.partition("：")[0] for text in texts for line in text.split("\n")}
        length = _mean(texts) + {"translation": f" ({_TOTAL[4]})", "people": f" ({_PROFILE})"}.get(kind, "")
        distinct = f"{len(set(texts) if kind == 'translation' else names):,} ({paper:,})"
        makers = _counted(question.tags.get(f"{kind}_by", "the source") for question in having)
        rows.append([kind, f"{len(having):,}", distinct, length, makers or "not made"])
    return markdown(["kind", "questions", "distinct (Table 3)", "mean length (Table 12)", "made by"], rows)


def _deciles(questions: Sequence[Question]) -> str:
    rows = []
    for decile, (values, right) in by_decile(questions).items():
        accuracy = f"{fmean(right):.1%} of {len(right):,}" if right else "not rated"
        rows.append([str(decile), f"{len(values):,}", f"{min(values):.0f} to {max(values):.0f}", accuracy])
    return markdown(["decile", "questions", "perplexity", "the rater's accuracy"], rows)


def _mean(texts: Iterable[str]) -> str:
    lengths = [len(text) for text in texts if text]
    return f"{fmean(lengths):,.1f}" if lengths else "-"


def _counted(names: Iterable[str]) -> str:
    return ", ".join(f"{_escaped(name)} {count:,}" for name, count in Counter(names).most_common())


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&$])", r"\\\1", " ".join(text.split()))
