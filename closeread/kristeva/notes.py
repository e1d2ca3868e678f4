"""What a model notes of an essay: its features, its contexts and the links between them."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

FORMAT_VERSION = 1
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
    supports: Line = ""  # the reading of the whole passage for which it is evidence


class Context(BaseModel, frozen=True):
    id: int
    type: Line
    elements: Line
    significance: Line = ""
    supports: Line = ""  # the reading of the whole passage for which it is evidence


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
