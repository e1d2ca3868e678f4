"""Learn pieces from stroke sequences with BPE, WordPiece or Unigram."""

import string
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import Literal

from tokenizers import Tokenizer, models, trainers

from rpgcm.hanzi.strokes import stroke_table
from rpgcm.tokenization.vocabulary import Vocabulary

Method = Literal["bpe", "wordpiece", "unigram", "characters"]

# The trainers take text, not counts, so token counts are scaled to about this many characters.
_SAMPLE_SIZE = 500_000
ALWAYS_KNOWN = string.printable + "　，。、；：？！“”‘’「」『』《》〈〉（）【】〔〕—…·□"
_PRIVATE_USE = 0xF0000


def stroke_symbols(characters: Iterable[str]) -> dict[str, list[str]]:
    """A unique list of stroke symbols for each of these characters that has strokes.

    Where sequences collide, every character but the first gets a number on its last stroke. The first stays
    plain so that it can be the same piece as the component that it is in other characters.
    """
    table = stroke_table()
    seen: Counter[str] = Counter()
    symbols = {}
    for character in filter(table.__contains__, characters):
        sequence = table[character].sequence
        seen[sequence] += 1
        symbols[character] = [*sequence[:-1], f"{sequence[-1]}{seen[sequence] if seen[sequence] > 1 else ''}"]
    return symbols


def train_vocabulary(
    counts: Mapping[str, int],
    *,
    size: int,
    method: Method = "bpe",
    weighting: Literal["types", "tokens"] = "types",
    predicted: int | None = None,
    also_predict: Iterable[str] = (),
) -> Vocabulary:
    """Learn about `size` stroke pieces and spell every character with them.

    Args:
        counts: How often each character occurs in the training text.
        method: "characters" learns no pieces: each character stands whole, as in a Chinese BERT.
        weighting: "types" counts each character once, which finds components. "tokens" counts occurrences,
            which keeps common characters whole.
        predicted: The most characters that the character head has. The rest share one class.
        also_predict: Characters for the character head beyond those in `counts`, such as a backbone's.
    """
    table = stroke_table()
    seen = list(dict.fromkeys(chain(sorted(counts, key=lambda c: (-counts[c], c)), also_predict)))
    predicted = len(seen[:predicted])
    if method == "characters":  # any other would have a row that nothing trains, so it is left to its bytes
        return Vocabulary({c: [] for c in chain(seen, ALWAYS_KNOWN)}, predicted)
    # Characters that this corpus lacks still get pieces, glyphs and readings: later texts will have them.
    attested = [c for c in table if table[c].attested]
    common_blocks = (c for c in table if "\u3400" <= c <= "\u9fff")
    characters = list(dict.fromkeys(chain(seen, ALWAYS_KNOWN, attested, common_blocks)))
    return Vocabulary(spell(characters, counts, size=size, method=method, weighting=weighting), predicted)


def spell(
    characters: Sequence[str],
    counts: Mapping[str, int],
    *,
    size: int,
    method: Method,
    weighting: Literal["types", "tokens"],
) -> dict[str, list[str]]:
    """The pieces of each of `characters`. They are learned from those in `counts` and from cnchar's own."""
    if method == "characters":
        return {character: [] for character in characters}
    attested = [c for c, row in stroke_table().items() if row.attested]
    symbols = stroke_symbols(characters)
    names = sorted({symbol for c in symbols for symbol in symbols[c]})
    letter_of = {name: chr(_PRIVATE_USE + index) for index, name in enumerate(names)}
    words = {c: "".join(letter_of[symbol] for symbol in symbols[c]) for c in symbols}

    scale = _SAMPLE_SIZE / max(sum(counts.values()), 1) if weighting == "tokens" else 0
    studied = (c for c in dict.fromkeys(chain(counts, attested)) if c in words)
    sample = chain.from_iterable(repeat(words[c], 1 + int(counts.get(c, 0) * scale)) for c in studied)
    model = _train(method, sample, size, list(letter_of.values()))

    name_of = {ord(letter): name for name, letter in letter_of.items()}
    return {
        c: [token.value.translate(name_of) for token in model.tokenize(words[c])] if c in words else []
        for c in characters
    }


def _train(method: Method, words: Iterable[str], size: int, alphabet: list[str]) -> models.Model:
    model, trainer = {
        "bpe": (models.BPE, trainers.BpeTrainer),
        "wordpiece": (models.WordPiece, trainers.WordPieceTrainer),
        "unigram": (models.Unigram, trainers.UnigramTrainer),
    }[method]
    # Unigram stops at 16 symbols by default, and some characters have twice as many strokes.
    options = {"max_piece_length": 64} if method == "unigram" else {}
    tokenizer = Tokenizer(model())
    tokenizer.train_from_iterator(
        words, trainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False, **options)
    )
    if method != "wordpiece":
        return tokenizer.model
    # WordPiece only learns ##x for the symbols that it saw inside a word.
    pieces = sorted({*tokenizer.get_vocab(), *(f"##{letter}" for letter in alphabet)})
    return models.WordPiece({piece: index for index, piece in enumerate(pieces)})
