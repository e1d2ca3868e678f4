"""What `rpgcm-annotate` finds, and the record of it in JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rpgcm.books.document import Kind
from runkit.files.records import Record

FORMAT_VERSION = 1
LAYERS = ("marks", "words", "entities", "variants", "loans")


class Annotation(NamedTuple):
    start: int  # in its passage's `text`, in code points
    stop: int
    text: str
    label: str  # the mark, the part of speech, the entity's kind, the usual form, or the likeliest original
    probability: float | None  # None for a variant, which comes from a table
    page: str | None
    line: int
    originals: tuple[tuple[str, float], ...] = ()  # of a loan, with their probabilities, likeliest first


@dataclass
class AnnotatedPassage:
    """A paragraph, a heading or a note. Notes come after the passage that they stand in."""

    file: str
    page: str | None
    line: int
    kind: Kind
    text: str  # without markup, and with the added marks
    anchor: int | None = None  # of a note: its offset in the `text` of that passage, if there is one
    pages: list[tuple[int, str]] = field(default_factory=list)  # the offsets at which other pages begin
    marks: list[Annotation] = field(default_factory=list)
    words: list[Annotation] = field(default_factory=list)
    entities: list[Annotation] = field(default_factory=list)
    variants: list[Annotation] = field(default_factory=list)
    loans: list[Annotation] = field(default_factory=list)  # likeliest first

    def record(self) -> dict[str, Any]:
        layers = {layer: list(map(_record, getattr(self, layer))) for layer in LAYERS}
        return {"format_version": FORMAT_VERSION} | vars(self) | layers


def read_annotations(path: Path) -> Iterator[AnnotatedPassage]:
    """From the JSON Lines that `rpgcm-annotate` wrote. A line is a paragraph, and so may be very long."""
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            fields = json.loads(line)
            Record(f"{path}, line {number}", fields).check_version(FORMAT_VERSION)
            del fields["format_version"]
            layers = {layer: [Annotation(**found) for found in fields[layer]] for layer in LAYERS}
            yield AnnotatedPassage(**fields | layers)


def _record(annotation: Annotation) -> dict[str, Any]:
    fields = annotation._asdict()
    if not annotation.originals:
        del fields["originals"]
    return fields
