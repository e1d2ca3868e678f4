import pytest

from rpgcm.hanzi.variants import base_character, search_form, usual_form, variant_table, variants


@pytest.mark.parametrize(
    ("written", "base"), [("\u2f08", "人"), ("\u2ebc", "肉"), ("\uf900", "\u8c48"), ("人", "人")]
)
def test_radicals_and_compatibility_ideographs_are_read_as_their_character(written, base):
    assert base_character(written) == base
    assert variants(written) == variants(base)


def test_a_form_of_the_same_script_comes_before_the_other_script():
    assert variants("爲") == ("為", "为")
    assert variants("a") == ()


def test_only_unusual_forms_are_replaced():
    assert "".join(map(usual_form, "爲衆説旣隂嵗髙")) == "為眾說既陰歲高"
    assert "".join(map(usual_form, "為为後后于於，a")) == "為为後后于於，a"


def test_every_edition_has_one_search_form():
    assert {search_form(text) for text in ("衆⼈爲之説", "眾人為之說", "众人为之说")} == {"众人为之说"}
    everything = "".join(variant_table())
    assert len(search_form(everything)) == len(everything)
