"""Which documents lack punctuation. The model that adds it is passed in."""

from collections.abc import Callable
from pathlib import Path

from rpgcm.hanzi.strokes import HAN
from rpgcm.pretrain.corpus.spec import CorpusSpec

Punctuator = Callable[[list[str]], list[str]]
PunctuatorLoader = Callable[[Path], Punctuator]

_SPARSE = 50  # Han characters for each mark; punctuated prose has about 6
_SHORTEST = 20  # Han characters; a title needs no full stop


def lacks_punctuation(document: str) -> bool:
    characters, marks = len(HAN.findall(document)), sum(map(document.count, "。，、；：？！,.;"))
    return characters >= _SHORTEST and marks * _SPARSE < characters


def open_punctuator(spec: CorpusSpec, load: PunctuatorLoader | None) -> Punctuator:
    """Leaves punctuated documents as they are, and all of them if the corpus names no model."""
    if spec.punctuator is None:
        return list
    if load is None:
        raise ValueError("a corpus with a punctuator needs `load_punctuator`")
    model = load(spec.punctuator)

    def punctuate(documents: list[str]) -> list[str]:
        bare = list(dict.fromkeys(filter(lacks_punctuation, documents)))
        restored = dict(zip(bare, model(bare), strict=True))
        return [restored.get(document, document) for document in documents]

    return punctuate
