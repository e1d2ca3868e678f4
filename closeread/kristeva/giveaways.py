"""Whether a question's own words hold its answer."""

from closeread.kristeva.drafts import Draft
from closeread.kristeva.words import pieces, words

_ROOT = 5  # letters by which "alliterative" is the same word as "alliteration"
_RUN = 3  # words of a quotation that identify it
_REPEATED = 0.7  # the share of an answer's words at which the question has said it already
_GENERAL = "about device does feature from have into passage that their there these this what which with word"


def gives_away(draft: Draft) -> bool:
    """By naming the device, quoting its place, or saying most of what the right option says."""
    stem = _roots(draft.stem)
    if draft.type == "Q2":  # its stem names the device, and its answer is the passage's own words
        return False
    if not draft.feature:
        right = _roots(draft.right)
        return len(right) >= _RUN and len(right & stem) >= _REPEATED * len(right)
    # What a wrong option shares with the right one does not point to either.
    rivals = " ".join(draft.wrong or ())
    if (_roots(draft.feature.type) - _roots(rivals)) & stem:
        return True
    quoted = {run for piece in pieces(draft.feature.location) for run in _runs(piece)} - _runs(rivals)
    return draft.type != "Q1" and bool(quoted & _runs(draft.stem))


def _roots(text: str) -> set[str]:
    """Of the words that carry meaning. In Chinese those are single characters."""
    roots = {word[:_ROOT] for word in words(text) if len(word) > 3 or not word.isascii()}
    return roots - {word[:_ROOT] for word in _GENERAL.split()}


def _runs(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return {found[start : start + _RUN] for start in range(len(found) - _RUN + 1)}
