import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpgcm.model.lexicon import HIDDEN
from rpgcm.pretrain.corpus import CODE_POINT, DOCUMENT_START, WORD_START
from rpgcm.pretrain.masking import Masker, Masking, Role
from rpgcm.tokenization.vocabulary import CLS, MASK, SEP, code_points

BLANK = [MASK, HIDDEN, HIDDEN]


@pytest.fixture(scope="module")
def masker(assemble_pieces):
    return assemble_pieces("ablation=full").data.train.masker


@pytest.fixture(scope="module")
def text(piece_run):
    return piece_run.corpus.stream("train", "text").read(0, 10**6)


def with_roles(masker, text, *roles, which=0.0):
    return masker.apply(code_points(text), np.array(roles), np.full(len(text), which))


@settings(max_examples=100)
@given(
    st.integers(0, 10**6), st.lists(st.sampled_from("一情鬱，a😀") | st.characters(codec="utf-8"), min_size=1)
)
def test_swapping_wholly_masked_characters_changes_nothing_that_the_model_sees(
    piece_run, masker, seed, others
):
    row = piece_run.data.train.rows[seed]
    roles, _ = masker.plan(row, np.random.default_rng(seed))
    hidden = (roles == Role.WORD) | (roles == Role.CHARACTER)
    swapped = row.copy()
    swapped[hidden] = (row[hidden] & ~np.uint32(CODE_POINT)) | np.resize(
        code_points("".join(others)), hidden.sum()
    )
    before, after = (masker(r, np.random.default_rng(seed)) for r in (row, swapped))
    assert np.array_equal(before.inputs, after.inputs)
    assert np.array_equal(before.positions, after.positions)
    assert before.lengths == after.lengths
    assert (before.inputs[before.targets["character"][0]] == BLANK).all()
    assert len(before.targets["character"][0]) == hidden.sum()


def test_fifteen_percent_is_masked_in_the_levels_shares(masker, text):
    roles, which = masker.plan(text, np.random.default_rng(0))
    targets = masker.apply(text, roles, which).targets
    words, characters = (roles == Role.WORD).mean(), (roles == Role.CHARACTER).mean()
    pieces = len(targets["piece"][0]) / len(text)
    assert (words, characters, pieces) == pytest.approx((0.06, 0.06, 0.03), abs=0.004)


def test_the_character_level_makes_up_for_a_vocabulary_of_whole_characters(piece_run, text):
    roles, _ = Masker(piece_run.lexicon, Masking(), divisible=0).plan(text, np.random.default_rng(0))
    assert np.isin(roles, [Role.WORD, Role.CHARACTER]).mean() == pytest.approx(0.15, abs=0.006)


def test_no_word_is_partly_chosen(masker, text):
    roles, _ = masker.plan(text, np.random.default_rng(0))
    words = np.split(roles == Role.WORD, np.flatnonzero(text & WORD_START)[1:])
    assert sum(len(word) > 1 and word.all() for word in words) > 100
    assert all(word.all() or not word.any() for word in words)


def test_a_masked_piece_hides_its_siblings_glyph_and_pinyin(masker, piece_tokenizer):
    heart, green = masker.lexicon.vocabulary.piece_ids[piece_tokenizer.convert_tokens_to_ids(["情", "<情2>"])]
    example = with_roles(masker, "情", Role.PIECE, which=0.9)
    assert example.inputs[1:-1].tolist() == [[heart, HIDDEN, HIDDEN], BLANK]
    assert [values.tolist() for values in example.targets["piece"]] == [[2], [green]]


def test_cross_prediction_shows_one_modality_and_asks_for_the_other(masker, piece_tokenizer):
    token = piece_tokenizer.convert_tokens_to_ids("情")
    _, glyph, reading = masker.lexicon.inputs[token]
    example = with_roles(masker, "情情，", Role.GLYPH_ONLY, Role.PINYIN_ONLY, Role.GLYPH_ONLY)
    assert example.inputs[1:3].tolist() == [[MASK, glyph, HIDDEN], [MASK, HIDDEN, reading]]
    assert [values.tolist() for values in example.targets["pinyin"]] == [[1], [reading]]  # not the comma
    assert [values.tolist() for values in example.targets["glyph"]] == [[2], [token]]


def test_the_papers_masking_goes_piece_by_piece(piece_run):
    masker = Masker(piece_run.lexicon, Masking(collapse=False), divisible=0.2)
    example = with_roles(masker, "情", Role.CHARACTER)
    assert example.inputs[1:-1].tolist() == [BLANK, BLANK]
    assert (
        example.targets["piece"][1].tolist()
        == piece_run.lexicon.inputs[piece_run.lexicon.vocabulary.encode(code_points("情"))[0], 0].tolist()
    )


def test_each_document_is_a_sequence_as_the_tokenizer_would_make_it(masker, piece_tokenizer):
    row = code_points("情人😀明月")
    row[3] |= DOCUMENT_START
    example = masker.apply(row, np.zeros(5), np.zeros(5))
    first, second = piece_tokenizer(["情人😀", "明月"])["input_ids"]
    assert example.lengths == [len(first), len(second)]
    assert np.array_equal(example.inputs, masker.lexicon.inputs[first + second])
    assert example.positions[: len(first) + 2].tolist() == [0, 1, 1, 2, 3, 3, 3, 3, 4, 0, 1]


@pytest.mark.parametrize("limit", [32, 33, 100])
def test_a_row_of_more_pieces_than_positions_is_split_and_loses_nothing(piece_run, text, limit):
    masker = Masker(piece_run.lexicon, Masking(), divisible=0.2, piece_limit=limit)
    example = masker.apply(text[:2000], np.zeros(2000), np.zeros(2000))
    assert example.positions.max() < limit
    tokens, _ = piece_run.lexicon.vocabulary.encode(text[:2000] & CODE_POINT)
    assert np.array_equal(
        example.inputs[~np.isin(example.inputs[:, 0], [CLS, SEP])], piece_run.lexicon.inputs[tokens]
    )
