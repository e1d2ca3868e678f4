import json
import shutil
import tarfile

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rpgcm.hanzi.strokes import is_han
from rpgcm.model.lexicon import HIDDEN
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, UNK, code_points
from runkit.errors import UserError

# Any Unicode, with plenty of what the pipeline itself uses or might trip on.
AWKWARD = [
    "情",
    "鬱",
    "<",
    ">",
    "2",
    "<情2>",
    "<0xE4>",
    "\x01",
    "\x00",
    "\u0301",
    "\u05b0",
    "\u200d",
    "\r\n",
    " ",
    "　",
]
any_text = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=24).map("".join)


@settings(max_examples=500)
@given(any_text)
@example("情\u0301情<情2>\x01\u0300")
def test_any_text_round_trips_and_every_token_knows_its_character(piece_tokenizer, text):
    encoded = piece_tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    assert piece_tokenizer.decode(encoded["input_ids"]) == text
    assert UNK not in encoded["input_ids"]

    tokens, counts = piece_tokenizer.vocabulary.encode(code_points(text))
    owners = np.repeat(np.arange(len(text)), counts).tolist()
    assert encoded["input_ids"] == tokens.tolist()
    assert encoded["offset_mapping"] == [(owner, owner + 1) for owner in owners]
    assert encoded.word_ids() == owners
    assert piece_tokenizer.vocabulary.starts[tokens].sum() == len(text)


def test_a_character_is_its_radicals(piece_tokenizer):
    assert piece_tokenizer.tokenize("情人") == ["情", "<情2>", "人"]
    heart, green, whole = piece_tokenizer.vocabulary.piece_ids[
        piece_tokenizer.convert_tokens_to_ids(["情", "<情2>", "青"])
    ]
    assert green == whole != heart


def test_pairs_padding_and_truncation(piece_tokenizer):
    batch = piece_tokenizer(
        ["人人", "人"], ["情", "情情情情"], padding=True, truncation="only_second", max_length=9
    )
    assert [piece_tokenizer.decode(ids) for ids in batch["input_ids"]] == [
        "[CLS]人人[SEP]情[SEP][PAD][PAD]",
        "[CLS]人[SEP]情情情[SEP]",
    ]
    assert batch["token_type_ids"][0] == [0, 0, 0, 0, 1, 1, 1, 0, 0]
    assert batch["attention_mask"][0] == [1] * 7 + [0] * 2


def test_a_saved_tokenizer_survives_being_loaded_and_saved_again(piece_tokenizer, tmp_path):
    piece_tokenizer.save_pretrained(tmp_path / "first")
    loaded = RpgcmTokenizer.from_pretrained(tmp_path / "first")
    shutil.rmtree(tmp_path / "first")
    loaded.save_pretrained(tmp_path / "second")
    again = RpgcmTokenizer.from_pretrained(tmp_path / "second")
    assert again("學而時習之😀") == piece_tokenizer("學而時習之😀")
    assert again.vocabulary == piece_tokenizer.vocabulary
    assert str(tmp_path) not in (tmp_path / "second" / "tokenizer_config.json").read_text()


def test_a_vocabulary_from_a_newer_release_is_refused(piece_tokenizer, tmp_path):
    (tmp_path / "vocabulary.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="format version 2"):
        piece_tokenizer.vocabulary.load(tmp_path / "vocabulary.json")


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param("classical-modern", marks=pytest.mark.long), "kanripo"])
def test_coverage_of_corpora_that_the_tokenizer_has_not_seen(piece_tokenizer, piece_run, shared_data, name):
    if name == "kanripo":
        files = [file.read_bytes() for file in sorted((shared_data / name).glob("*/*.txt"))]
    else:
        with tarfile.open(shared_data / name / "originals.tar.gz") as tar:
            files = [tar.extractfile(member).read() for member in tar if member.isfile()]
    texts = [content.decode() for content in files]
    for start in range(0, len(texts), 256):
        chunk = texts[start : start + 256]
        ids = piece_tokenizer(chunk, add_special_tokens=False, verbose=False)["input_ids"]
        assert not any(UNK in row for row in ids)
        assert piece_tokenizer.batch_decode(ids) == chunk

    vocabulary = piece_tokenizer.vocabulary
    points, counts = np.unique(code_points("".join(texts)), return_counts=True)
    han = np.array([is_han(chr(point)) for point in points])
    ids = vocabulary.character_ids(points)
    has_strokes = np.array([bool(vocabulary.spellings.get(chr(point))) for point in points])
    covered = (ids >= FIRST_CHARACTER) & has_strokes & (piece_run.lexicon.glyph_ids[ids] != HIDDEN)
    share = counts[han & covered].sum() / counts[han].sum()
    print(f"{name}: {share:.4%} of {counts[han].sum():,} Han tokens have strokes and a glyph")
    assert share >= 0.999
