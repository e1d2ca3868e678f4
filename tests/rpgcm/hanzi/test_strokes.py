import json
import tarfile
import unicodedata
from collections import Counter

import pytest

from rpgcm.hanzi.glyphs import MISFILED_OUTLINES, OUTLINES
from rpgcm.hanzi.strokes import STROKE_SHAPES, TABLE_PATH, is_han, stroke_table


def test_each_row_is_one_han_character_spelt_in_the_26_letters():
    table = stroke_table()
    assert len(table) == len(TABLE_PATH.read_bytes().splitlines())
    assert all(is_han(character) and row.sequence for character, row in table.items())
    assert set("".join(row.sequence for row in table.values())) == set(STROKE_SHAPES)
    assert len({ord(shape) for shape in STROKE_SHAPES.values()}) == 26
    assert {row.source for row in table.values()} == {"cnchar", "parts", "amended", "classes", "unified"}


@pytest.mark.parametrize(
    ("character", "shapes", "attested"),
    [
        ("木", "一丨丿㇏", True),
        ("子", "㇇㇚一", True),  # Taiwan's code counts its hook as a turn, which is no dispute
        ("門", "丨㇕一一丨㇆一一", False),  # cnchar writes the left upright fourth
        ("問", "丨㇕一一丨㇆一一丨㇕一", False),
        ("臺", "一丨一丨㇕一㇔㇇一㇜丶一丨一", False),  # not in cnchar
    ],
)
def test_known_characters(character, shapes, attested):
    row = stroke_table()[character]
    assert "".join(STROKE_SHAPES[letter] for letter in row.sequence) == shapes
    assert row.attested is attested


def test_a_compatibility_ideograph_is_written_like_its_unified_form():
    table = stroke_table()
    assert table["\uf90a"].sequence == table[unicodedata.normalize("NFC", "\uf90a")].sequence


def test_is_han():
    assert all(map(is_han, "一鿿㐀〇\uf900\U00020000\U0002f800\U00030000\U000323af"))
    assert not any(map(is_han, ["", "人人", *"a，。あ한㇀⺮䷀😀\ue000"]))


def test_sequences_are_as_long_as_the_outlines_that_they_index():
    table = stroke_table()
    files = [
        file
        for file in OUTLINES.fetch().glob("?.json")
        if is_han(file.stem) and file.stem not in MISFILED_OUTLINES
    ]
    counts = {file.stem: len(json.loads(file.read_bytes())["strokes"]) for file in files}
    assert len(counts) > 9500
    assert [c for c, count in counts.items() if len(table[c].sequence) != count] == []


def simplified_classics(shared_data):
    with tarfile.open(shared_data / "classical-modern" / "originals.tar.gz") as archive:
        return "".join(archive.extractfile(member).read().decode() for member in archive if member.isfile())


def traditional_classics(shared_data):
    return "".join(file.read_text(encoding="utf-8") for file in shared_data.glob("kanripo/*/*.txt"))


@pytest.mark.parametrize("read", [simplified_classics, traditional_classics])
def test_coverage_of_classical_text(shared_data, read):
    table = stroke_table()
    counts = Counter({c: n for c, n in Counter(read(shared_data)).items() if is_han(c)})
    covered = Counter({c: n for c, n in counts.items() if c in table})
    attested = sum(n for c, n in covered.items() if table[c].attested)
    print(
        f"\n{read.__name__}: {covered.total()} of {counts.total()} tokens, "
        f"{len(covered)} of {len(counts)} types, {attested / counts.total():.1%} of tokens attested"
    )
    assert covered.total() / counts.total() >= 0.999
    assert len(covered) / len(counts) >= 0.99
