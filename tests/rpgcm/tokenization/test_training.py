import re

import pytest

from rpgcm.hanzi.strokes import stroke_table
from rpgcm.tokenization import RpgcmTokenizer, train_vocabulary
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, UNK, code_points, stroke_count


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bpe", "wordpiece", "unigram"])
def test_pieces_spell_each_character_and_tell_all_apart(piece_run, method):
    vocabulary = train_vocabulary(piece_run.corpus.character_counts, size=3000, method=method)
    spelled = {character: pieces for character, pieces in vocabulary.spellings.items() if pieces}
    assert len(spelled) > 25_000
    for character, pieces in spelled.items():
        sequence = stroke_table()[character].sequence
        assert re.sub(r"[#\d]", "", "".join(pieces)) == sequence
        assert sum(map(stroke_count, pieces)) == len(sequence)
    assert len({"".join(pieces).replace("#", "") for pieces in spelled.values()}) == len(spelled)
    tokenizer = RpgcmTokenizer.from_vocabulary(vocabulary)
    assert tokenizer.decode(tokenizer("人入八鬱", add_special_tokens=False)["input_ids"]) == "人入八鬱"


def test_colliding_characters_are_numbered_from_the_commonest():
    spellings = train_vocabulary({"入": 9, "人": 5, "八": 1}, size=5000).spellings
    assert ["".join(spellings[character]) for character in "入人八"] == ["sl", "sl2", "sl3"]


def test_compact_is_about_one_piece_a_character_and_radical_more(piece_run):
    counts = piece_run.corpus.character_counts

    def pieces_per_character(vocabulary):
        return sum(n * max(len(vocabulary.spellings[c]), 1) for c, n in counts.items()) / sum(counts.values())

    assert pieces_per_character(train_vocabulary(counts, size=12_000, weighting="tokens")) < 1.01
    assert 1.1 < pieces_per_character(piece_run.lexicon.vocabulary) < 1.5


def test_the_head_covers_the_corpus_and_the_backbone_and_no_more():
    vocabulary = train_vocabulary({"之": 2, "乎": 3}, size=1000, also_predict="之者")
    assert vocabulary.classes(code_points("乎之者也😀")).tolist() == [
        *range(FIRST_CHARACTER, FIRST_CHARACTER + 3),
        UNK,
        UNK,
    ]


def test_bpe_learns_the_same_pieces_every_time(piece_run):
    assert train_vocabulary(piece_run.corpus.character_counts, size=5000) == piece_run.lexicon.vocabulary


def test_a_smaller_head_keeps_the_commonest_and_the_rest_can_still_be_read():
    vocabulary = train_vocabulary({"之": 2, "乎": 3, "𬯎": 1}, size=1000, method="characters", predicted=2)
    points = code_points("乎之𬯎")
    assert vocabulary.classes(points).tolist() == [FIRST_CHARACTER, FIRST_CHARACTER + 1, UNK]
    assert vocabulary.encode(points)[1].tolist() == [1, 1, 1]
    tokenizer = RpgcmTokenizer.from_vocabulary(vocabulary)
    ids = tokenizer("乎之𬯎鬱", add_special_tokens=False)["input_ids"]
    assert (
        ids == vocabulary.encode(code_points("乎之𬯎鬱"))[0].tolist() and tokenizer.decode(ids) == "乎之𬯎鬱"
    )
