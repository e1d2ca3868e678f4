"""Names of fields and labels, as they are compared and as messages quote them."""

import re
import unicodedata
from functools import lru_cache

Names = str | tuple[str, ...]  # a field's name, or the names that it may go by

# Zero-width spaces and joiners, direction marks and soft hyphens, which come along from web pages.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text).strip()


def plain(value: object) -> str:
    """A name or label as it is compared: whatever its case, width and spacing, and with 1.0 as 1."""
    text = " ".join(unicodedata.normalize("NFKC", visible(str(value))).casefold().split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


field_name = lru_cache(maxsize=1024)(plain)  # every row has the same few


def aliases(names: Names) -> list[str]:
    return [field_name(name) for name in ((names,) if isinstance(names, str) else names)]


def excerpt(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
