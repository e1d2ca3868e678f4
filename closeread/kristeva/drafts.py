"""A reading as questions of the 11 types. Later ones state the answers of earlier ones, as in Table 3.

No stem asks what stands out or matters most in the whole passage, since only the essay's writer could say.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from closeread.kristeva.notes import Context, Feature, Reading
from closeread.kristeva.words import words
from closeread.ledger import Ledger
from runkit.files.cache import fingerprint

STAGE = "drafts"
WRONG = 3  # options, at most


@dataclass(frozen=True)
class Draft:
    type: str
    passage: str
    stem: str
    right: str
    essay: str
    model: str  # that read the essay
    after: tuple[str, ...] = ()  # the ids of the questions whose answers it states
    wrong: tuple[str, ...] | None = None  # the essay's other notes; None where a model is to write them
    feature: Feature | None = None  # where the answer names it or quotes it

    @property
    def id(self) -> str:
        """The same where two essays make the same point."""
        return f"{self.type}-{fingerprint(self.passage, words(self.stem), words(self.right))[:10]}"


def sentence(text: str) -> str:
    """All options are written alike, so that no capital or full stop marks the right one."""
    text = text.strip().rstrip(",;:")
    is_ended = text.rstrip("\"'”’)").endswith((".", "!", "?", "。", "！", "？"))
    return label(text) if is_ended else f"{label(text)}."


def label(text: str) -> str:
    return text[:1].upper() + text[1:]


def device(text: str) -> str:
    """In sentence case, but "Allusion to Homer" keeps its capital."""
    text = text.strip(' ."“”')
    return label(text) if any(word.islower() for word in text.split()) else text.capitalize()


def _in_sentence(text: str) -> str:
    return (text := device(text))[:1].lower() + text[1:]


def _kind(text: str) -> str:
    return re.sub(" context$", "", text.strip(" ."), flags=re.I).capitalize()


def fact(kind: str, text: str) -> str:
    return f"{_kind(kind)}: {sentence(text)}"


def make_drafts(reading: Reading, passage: str, ledger: Ledger) -> list[Draft]:
    """In the order of their types."""
    drafts = []
    for draft in _Drafter(reading, passage).drafts():
        if draft.wrong == ():
            ledger.drop(STAGE, draft.id, "no other note to choose from", f"essay {reading.essay}")
        else:
            drafts.append(draft)
    return sorted(drafts, key=lambda draft: int(draft.type[1:]))


class _Drafter:
    def __init__(self, reading: Reading, passage: str) -> None:
        self._reading, self._passage = reading, passage
        self._earlier: dict[Feature | Context, list[str]] = {}

    def drafts(self) -> Iterator[Draft]:
        features, contexts = self._reading.features, self._reading.contexts
        for feature in features:
            yield from self._observe(feature)
        for context in contexts:
            stem = "Which of these facts from outside the work helps to explain this passage?"
            yield self._first(context, "Q7", stem, _shown(context))
        yield from self._weigh(features, "Q5", "Q6", "stylistic features")
        yield from self._weigh(contexts, "Q8", "Q9", "contexts")
        for link in self._reading.links:
            feature = next(feature for feature in features if feature.id == link.feature)
            context = next(context for context in contexts if context.id == link.context)
            linked = {other.feature for other in self._reading.links if other.context == link.context}
            others = [other for other in features if other.id not in linked]
            stem = f"{_stated(context)} Which of these stylistic features does it help to explain?"
            yield (matching := self._choice("Q10", stem, feature, [context], others))
            stem = f"{_stated(context)} {_stated(feature)} How does the one shed light on the other?"
            yield self._draft("Q11", stem, sentence(link.connection), [context, feature], after=matching)

    def _observe(self, feature: Feature) -> Iterator[Draft]:
        self._earlier[feature] = []
        if feature.location:
            stem = f"Which device is at work in “{feature.location}”?"
            pair = [self._draft("Q1", stem, device(feature.type), feature=feature)]
            stem = f"Where does the passage use {_in_sentence(feature.type)}?"
            pair.append(self._draft("Q2", stem, f"“{feature.location}”", feature=feature))
        elif words(feature.elements):  # as in the paper, the two become one
            stem = f"{sentence(feature.elements)} Which device of the passage is this?"
            pair = [self._draft("Q1", stem, device(feature.type), feature=feature)]
        else:
            pair = []
        self._earlier[feature] += [draft.id for draft in pair]
        yield from pair
        if words(feature.elements):
            stem = f"What is the {_named(feature)} made of?"
            yield self._first(feature, "Q3", stem, sentence(feature.elements))
        if words(feature.purpose):
            stem = f"{_stated(feature)} What purpose does this device serve?"
            yield self._draft("Q4", stem, sentence(feature.purpose), [feature])

    def _weigh(
        self, notes: Sequence[Feature] | Sequence[Context], ranking: str, inference: str, what: str
    ) -> Iterator[Draft]:
        """A note ranks above the others as evidence for the reading that the essay draws from it."""
        for note in (note for note in notes if words(note.significance)):
            ranked = None
            if words(note.supports):
                others = [other for other in notes if words(other.supports) != words(note.supports)]
                reading = f"Take this reading of the passage: {sentence(note.supports)}"
                stem = f"{reading} Which of these {what} is the best evidence for it?"
                yield (ranked := self._choice(ranking, stem, note, [], others))
            stem = f"{_stated(note)} Why does this matter to the passage, and to its reader?"
            yield self._draft(inference, stem, sentence(note.significance), [note], after=ranked)

    def _first(self, note: Feature | Context, kind: str, stem: str, right: str) -> Draft:
        """A question whose answer is from then on a part of how the note is stated."""
        earlier = self._earlier.setdefault(note, [])
        earlier.append((draft := self._draft(kind, stem, right, [note])).id)
        return draft

    def _choice(
        self,
        kind: str,
        stem: str,
        note: Feature | Context,
        stated: Sequence[Context],
        others: Sequence[Feature | Context],
    ) -> Draft:
        """Other questions get other rivals, where there are more than enough.

        An essay says most about what it ranks first, so elements are shown only if all the options have them.
        """
        rivals = sorted(others, key=lambda other: fingerprint(stem, _shown(note), _shown(other)))[:WRONG]
        in_full = all(words(option.elements) for option in (note, *rivals))
        right, *wrong = dict.fromkeys(_shown(option, in_full) for option in (note, *rivals))
        feature = note if isinstance(note, Feature) else None
        return self._draft(kind, stem, right, [*stated, note, *rivals], tuple(wrong), feature=feature)

    def _draft(
        self,
        kind: str,
        stem: str,
        right: str,
        about: Sequence[Feature | Context] = (),
        wrong: tuple[str, ...] | None = None,
        after: Draft | None = None,
        feature: Feature | None = None,
    ) -> Draft:
        earlier = [key for note in about for key in self._earlier[note]]
        earlier += [after.id] if after else []
        essay, model = self._reading.essay, self._reading.model
        return Draft(kind, self._passage, stem, right, essay, model, tuple(earlier), wrong, feature)


def _named(feature: Feature) -> str:
    where = f"“{feature.location}”" if feature.location else "the passage"
    return f"{_in_sentence(feature.type)} in {where}"


def _shown(note: Feature | Context, in_full: bool = True) -> str:
    if isinstance(note, Context):
        return fact(note.type, note.elements)
    return label(_named(note)) + (f": {sentence(note.elements)}" if in_full and words(note.elements) else ".")


def _stated(note: Feature | Context) -> str:
    if isinstance(note, Context):
        return f"Take this {_kind(note.type).lower()} context: {sentence(note.elements)}"
    return f"Take the {_named(note)}" + (f": {sentence(note.elements)}" if words(note.elements) else ".")
