import pytest

from rpgcm.hanzi.readings import readings


def spelled(character):
    return [str(reading) for reading in readings(character)]


def test_a_reading_is_initial_final_and_tone():
    assert readings("装") == (("zh", "uang", "1"),)
    assert readings("安")[0] == ("", "an", "1")


def test_every_reading_is_kept_and_the_neutral_tone_is_five():
    assert {"le4", "yue4"} <= set(spelled("乐"))
    assert "de5" in spelled("的")


def test_a_traditional_character_gains_the_readings_of_its_simplified_form():
    assert {"shuo1", "shui4", "yue4"} <= set(spelled("說"))


def test_there_are_at_most_six():
    assert max(len(readings(chr(point))) for point in range(0x4E00, 0x5600)) == 6


@pytest.mark.parametrize("character", ["，", "a", "7", " ", "\x00", "😀", "\U0002ebe0"])
def test_a_character_with_no_reading_has_none(character):
    assert readings(character) == ()
