import pytest

from rpgcm.apply.loans import LoanFinder
from rpgcm.hanzi.readings import readings
from runkit.errors import UserError


def test_every_han_character_of_a_long_text_gets_ranked_originals_that_sound_like_it(small_rpgcm):
    text = "學而時習之，不亦說乎？爲" * 12
    [guesses, nothing] = LoanFinder(small_rpgcm).candidates([text, "，a"], least=0)
    assert [guess.position for guess in guesses] == [i for i, c in enumerate(text) if c not in "，？"]
    assert nothing == []
    alike = 0
    for position, probability, originals in guesses:
        characters, shares = zip(*originals, strict=True)
        assert 0 <= probability <= 1 and list(shares) == sorted(shares, reverse=True)
        assert text[position].replace("爲", "為") not in characters
        alike += not {r.final for r in readings(text[position])}.isdisjoint(
            r.final for r in readings(characters[0])
        )
    assert alike > 0.7 * len(guesses)


def test_a_model_with_no_loan_head_is_refused(small_bert):
    with pytest.raises(UserError, match="has no loan head"):
        LoanFinder(small_bert)
