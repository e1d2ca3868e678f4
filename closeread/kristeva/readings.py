"""An essay's close reading: the notes that a model takes on it, checked against the essay and the passage."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from closeread.kristeva.drafts import Draft, make_drafts
from closeread.kristeva.essays import Essay
from closeread.kristeva.giveaways import gives_away
from closeread.kristeva.names import HIDDEN, Names
from closeread.kristeva.notes import FORMAT_VERSION, Context, Feature, Link, Notes, Reading
from closeread.kristeva.words import mostly_in, pieces, quote, words
from closeread.ledger import REASONS, Ledger
from closeread.llm import Asker, Rejection
from runkit.errors import first_fault
from runkit.files.atomic import write_whole
from runkit.files.records import json_lines, read_records

STAGE, NOTES = "readings", "notes"
NAMED = "names a student"
_MISQUOTED = "quotes what is not in the passage"
_UNQUOTED = "a location that the essay does not quote"
_ELSE = "if the name is someone else's, list it in data.public_names"
_ONCE_MORE = "correct these, and give all the notes again"


def prompt(passage: str, essay: str) -> str:
    return f"""Below are a literary passage and an essay about it. Take notes on what the essay claims.

<passage>
{passage}
</passage>

<essay>
{essay}
</essay>

Reply with one JSON object of this shape, and nothing else:
{{"features": [{{"id": 1, "type": "", "location": "", "elements": "", "purpose": "", "significance": "", \
"supports": ""}}],
 "contexts": [{{"id": 1, "type": "", "elements": "", "significance": "", "supports": ""}}],
 "links": [{{"feature": 1, "context": 1, "connection": ""}}]}}

A feature is a device of style or form that the essay finds in this passage.
- type: the device's usual name, such as simile or anaphora.
- location: the passage's words that the essay quotes for it, copied exactly, with " … " between separate \
quotations.
- elements: what the device is made of, such as the things compared or the sounds repeated. Do not name the \
device, or say what it does.
- purpose: what the essay says that it does.
- significance: why it matters to the passage as a whole, only if the essay goes on to argue that.
- supports: only with a significance, the claim about the whole passage for which this is the essay's best \
evidence. Do not name the device or quote its words, since a reader will be asked to find the evidence.
A context is a fact from outside the work that the essay brings in.
- type: literary, biographical, cultural or historical.
- elements: the fact itself, without naming a device or quoting the passage.
- significance and supports: as for a feature.
A link is a feature and a context that the essay explains by each other. Give their ids, and the explanation.

Write elements, purpose, significance, supports and connection as one full sentence each, which does not \
repeat another. Add nothing of your own: where the essay is silent, leave the text or the list empty.
Never mention the essay, its writer or {HIDDEN}."""


def extract(
    essays: Sequence[Essay], names: Names, asker: Asker, ledger: Ledger, characters: int, tries: int
) -> dict[str, Reading]:
    """By essay. A fault is shown to the model, and if it stays, only that quotation or question is lost."""
    parts = [(essay, text) for essay in essays for text in essay.parts(characters)]
    best: dict[int, tuple[int, Notes]] = {}  # with the number of questions that they give

    def check(index: int, notes: Notes) -> str | None:
        for listed in (notes.features, notes.contexts):
            if len({note.id for note in listed}) < len(listed):
                return "two features, or two contexts, have the same id"  # its links could mean either
        essay, is_first = parts[index][0], index not in best
        _add(reading := Reading(essay=essay.id, model=asker.model), notes, essay, names)
        drafts = make_drafts(reading, essay.passage, Ledger())
        spoilt = [*filter(gives_away, drafts)]
        if is_first or len(drafts) - len(spoilt) >= best[index][0]:
            best[index] = len(drafts) - len(spoilt), notes
        faults = _faults(reading, spoilt) if is_first else []
        faults += [f"“{text}” is not the passage's exact words" for text in _lost(reading, _MISQUOTED)]
        return "; ".join([*faults, _ONCE_MORE]) if faults else None

    replies = asker.fill([prompt(essay.passage, text) for essay, text in parts], Notes, check, tries)
    readings = {essay.id: Reading(essay=essay.id, model=asker.model) for essay in essays}
    for index, ((essay, _), reply) in enumerate(zip(parts, replies, strict=True)):
        if essay.id not in readings:
            continue
        if isinstance(reply, Rejection) and (reply.kind == "failed" or index not in best):
            del readings[essay.id]  # whole, so that the next run reads it again
            ledger.drop(STAGE, essay.line, REASONS[reply.kind], names.hide(reply.cause))
        else:
            _add(readings[essay.id], best[index][1], essay, names)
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


def _lost(reading: Reading, reason: str) -> list[str]:
    return [detail for why, detail in reading.dropped if why == reason]


def _faults(reading: Reading, spoilt: Sequence[Draft]) -> list[str]:
    """Those that are sent back only once, since the essay itself may be their cause."""
    return [
        *(f"the essay does not quote “{text}”" for text in _lost(reading, _UNQUOTED)),
        *(f"the question “{draft.stem}” would give away its answer, “{draft.right}”" for draft in spoilt),
    ]


def _located(feature: Feature, essay: Essay, reading: Reading) -> Feature | None:
    """With the quotations that both texts bear out. With none in the passage, it is of some other work."""
    given, found, kept = pieces(feature.location), [], []
    for piece in given:
        if not (exact := quote(piece, essay.passage)):
            reading.dropped.append((_MISQUOTED, piece))
            continue
        found.append(exact)
        if mostly_in(exact, essay.text):
            kept.append(exact)
        else:
            reading.dropped.append((_UNQUOTED, exact))
    return feature.model_copy(update={"location": " … ".join(kept)}) if found or not given else None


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
    for given in (feature for feature in notes.features if fits(feature, feature.type)):
        if feature := _located(given, essay, reading):
            same = "location" if feature.location else "elements"
            features[feature.id] = _merge(reading.features, feature, same)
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
