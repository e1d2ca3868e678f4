"""Other ways to write a character, from Unihan and OpenCC. `data/README.md` says how the table is made."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from rpgcm.hanzi.readings import simplified

TABLE_PATH = Path(__file__).with_name("variants.tsv")
# One of these after a character asks a font for another shape of it.
SELECTORS = "".join(map(chr, [*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)]))


class Forms(NamedTuple):
    """One row of the table. Any field may be empty."""

    base: str = ""  # for a radical or a compatibility ideograph, the unified ideograph that it is
    usual: str = ""  # for a form that is not in common use, the one that is
    variants: str = ""  # nearest first


@cache
def variant_table() -> Mapping[str, Forms]:
    rows = (line.split("\t") for line in TABLE_PATH.read_text(encoding="utf-8").splitlines())
    return MappingProxyType({character: Forms(*fields) for character, *fields in rows})


def base_character(character: str) -> str:
    """The radical ⼈ (U+2F08) is read as 人, and so on. Any other character is itself."""
    return variant_table().get(character, Forms()).base or character


def variants(character: str) -> tuple[str, ...]:
    """Nearest first: forms of the same script, such as 為 for 爲, and then those of the other."""
    return tuple(variant_table().get(base_character(character), Forms()).variants)


def usual_form(character: str) -> str:
    """為 for 爲. A character in common use, traditional or simplified, is itself."""
    base = base_character(character)
    return variant_table().get(base, Forms()).usual or base


def search_form(text: str) -> str:
    """The same for every variant and script of a text, and of the same length: 为 for 為 and 爲."""
    return "".join(map(_search_form, text))


@cache
def _search_form(character: str) -> str:
    return simplified(usual_form(character))
