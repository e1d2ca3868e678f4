"""A long text in parts that each fit a prompt."""

from collections.abc import Sequence


def even_parts(text: str, limit: int, marks: Sequence[str]) -> list[str]:
    """Each has at most `limit` characters, and ends after the first of `marks` that is near enough."""
    parts = []
    while len(text) > limit:
        even = len(text) // -(-len(text) // limit)
        end = min(limit, even + limit // 10)
        cut = next((at + len(mark) for mark in marks if (at := text.rfind(mark, even // 2, end)) >= 0), even)
        parts.append(text[:cut])
        text = text[cut:]
    return [*parts, text]
