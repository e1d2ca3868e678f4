"""An essay's close reading, as a model extracts it: features, contexts and the links between them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from closeread.kristeva.essays import Essay
from closeread.kristeva.names import HIDDEN, Names
from closeread.kristeva.words import quote, words
from closeread.ledger import REASONS, Ledger
from closeread.llm import Asker, Rejection
from runkit.errors import first_fault
from runkit.records import json_lines, read_records
from runkit.run_folder import write_whole

FORMAT_VERSION = 1
STAGE, NOTES = "readings", "notes"
NAMED = "names a student"
_MISQUOTED = "quotes what is not in the passage"
_ELSE = "if the name is someone else's, list it in data.public_names"
# What a model writes for a blank, and how it reports a claim. Either would mark the right answer.
_BLANK = re.compile(
    r"\W*(?:n/?a|null|none|unspecified|(?:not|none) (?:explicitly )?(?:applicable|specified|stated|given"
    r"|mentioned|discussed|provided|argued|addressed))(?: (?:in|by) the essay)?\W*",
    re.I,
)
_REPORTED = re.compile(r"^(?:according to the essay,|the essay(?:ist)? \w+s that) ", re.I)


def _one_line(value: object) -> object:
    if not isinstance(value, str | None):
        return value
    text = " ".join((value or "").replace("**", "").split())
    return "" if _BLANK.fullmatch(text) else _REPORTED.sub("", text)


def _one_quotation(value: object) -> object:
    return _one_line(" … ".join(map(str, value)) if isinstance(value, list) else value)


Line = Annotated[str, Field(max_length=1000), BeforeValidator(_one_line)]


class Feature(BaseModel, frozen=True):
    id: int
    type: Line
    location: Annotated[str, Field(max_length=1000), BeforeValidator(_one_quotation)] = ""
    elements: Line = ""
    purpose: Line = ""
    significance: Line = ""


class Context(BaseModel, frozen=True):
    id: int
    type: Line
    elements: Line
    significance: Line = ""


class Link(BaseModel, frozen=True):
    feature: int
    context: int
    connection: Line


class Notes(BaseModel):
    """What the model fills in for an essay, or for a part of a long one."""

    features: Annotated[list[Feature], Field(max_length=60)]
    contexts: Annotated[list[Context], Field(max_length=60)]
    links: Annotated[list[Link], Field(max_length=60)] = []


class Reading(BaseModel):
    """The notes that passed the checks, with the passage's own spelling and ids that count from 0."""

    format_version: int = FORMAT_VERSION
    essay: str
    model: str
    features: list[Feature] = []
    contexts: list[Context] = []
    links: list[Link] = []
    dropped: list[tuple[str, str]] = []  # reason and detail


def prompt(passage: str, essay: str) -> str:
    return f"""Below are a literary passage and an essay about it. Take notes on what the essay claims.

<passage>
{passage}
</passage>

<essay>
{essay}
</essay>

Reply with one JSON object of this shape, and nothing else:
{{"features": [{{"id": 1, "type": "", "location": "", "elements": "", "purpose": "", "significance": ""}}],
 "contexts": [{{"id": 1, "type": "", "elements": "", "significance": ""}}],
 "links": [{{"feature": 1, "context": 1, "connection": ""}}]}}

A feature is a device of style or form that the essay finds in this passage.
- type: the device's usual name, such as simile or anaphora.
- location: the passage's words that the essay quotes for it, copied exactly, with " … " between separate \
quotations.
- elements: what the device is made of, such as the things compared or the sounds repeated.
- purpose: what the essay says that it does.
- significance: why it matters to the passage as a whole, only if the essay goes on to argue that.
A context is a fact from outside the work that the essay brings in.
- type: literary, biographical, cultural or historical.
- elements: the fact itself.
- significance: as for a feature.
A link is a feature and a context that the essay explains by each other. Give their ids, and the explanation.

Write elements, purpose, significance and connection as one full sentence each. Add nothing of your own: \
where the essay is silent, leave the text or the list empty.
Never mention the essay, its writer or {HIDDEN}."""


def extract(
    essays: Sequence[Essay], names: Names, asker: Asker, ledger: Ledger, characters: int, tries: int
) -> dict[str, Reading]:
    """By essay. A misquotation is shown to the model, and if it stays, only its feature is lost."""
    parts = [(essay, text) for essay in essays for text in essay.parts(characters)]
    latest: dict[int, Notes] = {}

    def check(index: int, notes: Notes) -> str | None:
        for listed in (notes.features, notes.contexts):
            if len({note.id for note in listed}) < len(listed):
                return "two features, or two contexts, have the same id"  # its links could mean either
        latest[index], passage = notes, parts[index][0].passage
        wrong = [f.id for f in notes.features if words(f.location) and not quote(f.location, passage)]
        return f"the location is not the passage's exact words in the features {wrong}" if wrong else None

    replies = asker.fill([prompt(essay.passage, text) for essay, text in parts], Notes, check, tries)
    readings = {essay.id: Reading(essay=essay.id, model=asker.model) for essay in essays}
    for index, ((essay, _), reply) in enumerate(zip(parts, replies, strict=True)):
        if essay.id not in readings:
            continue
        if isinstance(reply, Rejection) and (reply.kind == "failed" or index not in latest):
            del readings[essay.id]  # whole, so that the next run reads it again
            ledger.drop(STAGE, essay.line, REASONS[reply.kind], names.hide(reply.cause))
        else:
            _add(readings[essay.id], latest[index], essay, names)
    for reading in readings.values():
        if not (reading.features or reading.contexts or reading.dropped):
            reading.dropped.append(("none were taken", ""))
    return readings


def without_names(reading: Reading, names: Names, passage: str) -> Reading:
    """A stored reading, held to names that were listed after it was taken."""

    def unnamed(notes: list) -> list:
        return [note for note in notes if not _is_named(note, names, passage)]

    features, contexts = unnamed(reading.features), unnamed(reading.contexts)
    ends = {(feature.id, context.id) for feature in features for context in contexts}
    links = [link for link in unnamed(reading.links) if (link.feature, link.context) in ends]
    lost = len([*reading.features, *reading.contexts, *reading.links]) - len([*features, *contexts, *links])
    dropped = [(reason, names.hide(detail, passage)) for reason, detail in reading.dropped]
    dropped += [(NAMED, _ELSE)] * lost
    return reading.model_copy(
        update={"features": features, "contexts": contexts, "links": links, "dropped": dropped}
    )


def write_readings(path: Path, readings: Iterable[Reading]) -> None:
    write_whole(path, json_lines(reading.model_dump() for reading in readings))


def read_readings(path: Path) -> dict[str, Reading]:
    readings = {}
    for record in read_records(path, ()) if path.exists() else ():
        record.check_version(FORMAT_VERSION)
        try:
            reading = Reading.model_validate(record.fields)
        except ValidationError as error:
            raise record.error(first_fault(error)) from error
        features, contexts = ({note.id for note in notes} for notes in (reading.features, reading.contexts))
        if any(link.feature not in features or link.context not in contexts for link in reading.links):
            raise record.error("a link is to a feature or a context that is not there")
        readings[reading.essay] = reading
    return readings


def _add(reading: Reading, notes: Notes, essay: Essay, names: Names) -> None:
    def fits(note: Feature | Context | Link, *needed: str) -> bool:
        if _is_named(note, names, essay.passage):
            reading.dropped.append((NAMED, _ELSE))
        elif not all(map(words, needed)):
            reading.dropped.append(("left blank", type(note).__name__.lower()))
        else:
            return True
        return False

    features, contexts = {}, {}
    for feature in (feature for feature in notes.features if fits(feature, feature.type)):
        location = quote(feature.location, essay.passage) or ""
        if words(feature.location) and not location:
            reading.dropped.append((_MISQUOTED, feature.location))
            continue
        if location and not quote(location, essay.text):
            reading.dropped.append(("a location that the essay does not quote", location))
            location = ""
        feature = feature.model_copy(update={"location": location})
        features[feature.id] = _merge(reading.features, feature, "location" if location else "elements")
    for context in (c for c in notes.contexts if fits(c, c.type, c.elements)):
        contexts[context.id] = _merge(reading.contexts, context, "elements")
    for link in (link for link in notes.links if fits(link, link.connection)):
        if link.feature in features and link.context in contexts:
            ends = {"feature": features[link.feature], "context": contexts[link.context]}
            reading.links.append(link.model_copy(update=ends))
        else:
            reading.dropped.append(("a link with an end missing", link.connection))


def _merge(kept: list, note: Feature | Context, field: str) -> int:
    """Adds the note, or fills in the blanks of an earlier one on the same thing. Returns its id there."""
    for number, earlier in enumerate(kept):
        if all(words(getattr(earlier, name)) == words(getattr(note, name)) for name in ("type", field)):
            kept[number] = note.model_copy(update={k: v for k, v in earlier if v != ""})
            return number
    kept.append(note.model_copy(update={"id": len(kept)}))
    return len(kept) - 1


def _is_named(note: BaseModel, names: Names, passage: str) -> bool:
    return any(names.are_in(value, passage) for _, value in note if isinstance(value, str))
