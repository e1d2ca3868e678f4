"""Spans of characters as one tag for each character, and back."""

from collections.abc import Iterable, Sequence

from runkit.predictions import Span

OUTSIDE = "O"


def tag_set(kinds: Sequence[str], single: bool) -> list[str]:
    """`single` is for spans that are always one character long, such as the one before a comma."""
    return [OUTSIDE, *(f"{role}-{kind}" for kind in kinds for role in ("S" if single else "BI"))]


def to_tags(spans: Iterable[Span], length: int, single: bool) -> list[str]:
    tags = [OUTSIDE] * length
    for start, stop, kind in spans:
        tags[start:stop] = [f"{'S' if single else 'B'}-{kind}", *[f"I-{kind}"] * (stop - start - 1)]
    return tags


def to_spans(tags: Iterable[str]) -> tuple[Span, ...]:
    """Reads BIO and BIOES. As in CoNLL's scorer and seqeval, an I that continues nothing starts a span."""
    spans: list[Span] = []
    open_kind = None
    for index, tag in enumerate(tags):
        role, _, kind = tag.partition("-")
        if role in "IME" and kind == open_kind:
            spans[-1] = (spans[-1][0], index + 1, kind)
        elif role != OUTSIDE:
            spans.append((index, index + 1, kind))
        open_kind = kind if role in "BIM" else None
    return tuple(spans)
