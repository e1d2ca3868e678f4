"""Every Mandarin reading of a character. No reading is chosen from context: that fails on classical text."""

from functools import cache
from typing import NamedTuple

from pypinyin import Style, pinyin
from pypinyin.contrib.tone_convert import to_finals, to_initials, to_tone3

from closeread import letters

MAX_READINGS = 6
NEUTRAL_TONE = "5"


class Reading(NamedTuple):
    """One syllable. The initial is empty in syllables such as ān."""

    initial: str
    final: str
    tone: str

    def __str__(self) -> str:
        return "".join(self)


@cache
def readings(character: str) -> tuple[Reading, ...]:
    """Up to six readings, commonest first, then those of the simplified form. Empty if none is known."""
    syllables = [
        syllable
        for form in (character, simplified(character))
        for group in pinyin(form, style=Style.TONE, heteronym=True, errors="ignore")
        for syllable in group
    ]
    return tuple(dict.fromkeys(map(_split, syllables)))[:MAX_READINGS]


def simplified(character: str) -> str:
    """The simplified form of a character, or the character itself."""
    return letters.simplified(character) if character.isalpha() else character


@cache
def _split(syllable: str) -> Reading:
    numbered = to_tone3(syllable, neutral_tone_with_five=True)
    tone = numbered[-1] if numbered[-1].isdigit() else NEUTRAL_TONE
    return Reading(to_initials(syllable, strict=False), to_finals(syllable, strict=False), tone)
