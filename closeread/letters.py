"""Text in the form in which two editions of it are equal."""

import re
from functools import cache

from opencc import OpenCC


def letters(text: str, digits: bool = False) -> str:
    """Without punctuation and spaces, and in simplified characters. Digits are often footnotes' marks."""
    return re.sub(r"[\W_]+" if digits else r"[\W\d_]+", "", simplified(text))


def simplified(text: str) -> str:
    return _converter().convert(text)


@cache
def _converter() -> OpenCC:
    return OpenCC("t2s")
