"""Students' names, taken out of a text before any model or file sees it.

A student may be called Lenore, Poe or Will. So a whole name always goes, and a part of one goes unless it is
the passage's own word, a public person's surname or plainly a common word.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise, permutations

from closeread.han import CJK
from closeread.kristeva.words import find_words, unaccented, visible, words

HIDDEN = "[name]"
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}", re.A)
_CODE = re.compile(r"[A-Za-z\d]{5,}")
_WITHIN_NAME = re.compile(r"[\s,._*'’-]{1,6}(?:[A-Z]\.? ){0,2}")
_ENDS_SENTENCE = re.compile(r"(?:\A|[.!?\n])[\s\"“'‘(]*\Z")
_GRAMMAR = {"an", "can", "do", "he", "her", "may", "my", "no", "so", "to", "will", "you"}

Span = tuple[int, int]


class Names:
    def __init__(self, private: Iterable[str], public: Iterable[str] = ()) -> None:
        """`private` has names, addresses and ids. `public` has the authors and others who may be named."""
        self._public = [*filter(None, map(words, public))]
        self._bearers: dict[str, set[int]] = defaultdict(set)
        self._joined: set[str] = set()
        self._given: set[str] = set()  # of Chinese names, which no space sets apart
        self._codes: set[str] = set()
        exact: set[str] = set()
        for number, name in enumerate(unaccented(visible(name)).partition("@")[0] for name in private):
            if sorted(words(name)) in map(sorted, self._public):
                continue
            if len(han := "".join(re.findall(f"[{CJK}]", name))) > 1:
                exact.add(r"\s?".join(han))
                self._given.add(han[-2:])
            for code in re.findall(r"[A-Za-z]*\d[A-Za-z\d]*", name):
                if len(code) > 4:  # a shorter one may be a line's number or a year
                    self._codes.add(code.lower())
            parts = [part for part in words(name) if len(part) > 1 and part.isalpha() and part != "student"]
            for part in parts:
                self._bearers[part].add(number)
            self._joined |= set(map("".join, permutations(parts[:6], 2)))
        self._exact = re.compile("|".join(sorted(exact, key=lambda p: (-len(p), p))) or "(?!)")

    @property
    def parts(self) -> Collection[str]:
        return self._bearers.keys()

    def hide(self, text: str, passage: str = "", own: Collection[str] = ()) -> str:
        """`own` has the parts of the writer's name that go even in lower case."""
        text = visible(text)
        hidden = [False] * len(text)
        for start, end in self._spans(text, passage, own):
            hidden[start:end] = [True] * (end - start)
        runs = groupby(zip(hidden, text, strict=True), key=lambda pair: pair[0])
        return "".join(HIDDEN if is_name else "".join(c for _, c in run) for is_name, run in runs)

    def are_in(self, text: str, passage: str = "") -> bool:
        """Or were, before they were hidden."""
        return HIDDEN in text.lower() or any(self._spans(visible(text), passage, ()))

    def has_whole(self, text: str) -> bool:
        return any(self._whole(text, find_words(text)))

    def _spans(self, text: str, passage: str, own: Collection[str]) -> Iterator[Span]:
        found = find_words(text)
        yield from self._whole(text, found)
        yield from (match.span() for match in _ADDRESS.finditer(unaccented(text)))
        for start in range(len(text)) if self._given else ():
            if (given := text[start : start + 2]) in self._given and given not in passage:
                yield start, start + 2
        plain = [match[0].casefold() for match in found]
        for index, (match, part) in enumerate(zip(found, plain, strict=True)):
            word = match[0]
            if part in self._joined and not word.islower() and word.title() not in _spellings(passage):
                yield match.span()
            if part not in self._bearers or {word, word.title()} & _spellings(passage):
                continue
            if part in _GRAMMAR:
                before = text[max(match.start() - 8, 0) : match.start()]
                opens = _ENDS_SENTENCE.search(before) and re.match(
                    " [a-z]", text[match.end() : match.end() + 2]
                )
                is_name = not word.islower() and not opens
            else:
                is_name = not word.islower() or part in own
            if is_name and not self._is_public(plain, index):
                yield match.span()
        # Run together in lower case, a short name may be a word, as Ma Son is.
        yield from (m.span() for m in found if m[0] in self._joined and len(m[0]) > 6)

    def _whole(self, text: str, found: Sequence[re.Match[str]]) -> Iterator[Span]:
        yield from (match.span() for match in self._exact.finditer(unaccented(text)))
        yield from (m.span() for m in _CODE.finditer(unaccented(text)) if m[0].lower() in self._codes)
        parts = [match for match in found if match[0].casefold() in self._bearers]
        for one, other in pairwise(parts):
            first, second = one[0].casefold(), other[0].casefold()
            if (
                first != second
                and self._bearers[first] & self._bearers[second]
                and _WITHIN_NAME.fullmatch(text, one.end(), other.start())
                and not ({first, second} <= _GRAMMAR and other[0].islower())
                and not any({first, second} <= set(name) for name in self._public)
            ):
                yield one.start(), other.end()

    def _is_public(self, plain: Sequence[str], index: int) -> bool:
        """A surname, or a given name that stands with the rest of its name."""
        word, following = plain[index], next((w for w in plain[index + 1 : index + 4] if len(w) > 1), "")
        return any(word == name[-1] or (word in name and following in name[1:]) for name in self._public)


@lru_cache(maxsize=32)
def _spellings(passage: str) -> set[str]:
    return {match[0] for match in find_words(passage)}
