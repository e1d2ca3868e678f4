import numpy as np
import pytest

from rpgcm.hanzi.glyphs import GlyphRenderer, GlyphSources
from runkit.errors import UserError


@pytest.fixture(scope="module")
def renderer():
    return GlyphRenderer(GlyphSources.locate())


def centre(image):
    """The centre of the ink as (x, y), from 0 to 1."""
    return [np.average((np.arange(24) + 0.5) / 24, weights=image.sum(axis)) for axis in (0, 1)]


def test_each_piece_is_highlighted_where_it_stands(renderer):
    water, green = renderer.draw("清", [3, 8])
    assert centre(water[1])[0] < 0.3 < 0.55 < centre(green[1])[0]
    grass, rest = renderer.draw("草", [3, 6])
    assert centre(grass[1])[1] < 0.3 < 0.5 < centre(rest[1])[1]


def test_a_character_whose_outlines_show_another_form_is_drawn_from_the_font(renderer):
    assert np.array_equal(renderer.draw("為", [9])[0, 0], renderer.kaiti.draw("為"))


def test_the_highlights_add_up_to_the_whole(renderer):
    images = renderer.draw("清", [3, 4, 4]).astype(int)
    assert (images[:, 0] == images[0, 0]).all()
    assert np.abs(images[:, 1].sum(0) - images[0, 0]).sum() < 0.05 * images[0, 0].sum()


def test_without_matching_outlines_nothing_is_highlighted(renderer):
    for images in (renderer.draw("爲", [4, 8]), renderer.draw("清", [3, 3])):
        assert images[:, 0].any() and not images[:, 1].any()


def test_the_font_and_the_outlines_agree_on_where_a_character_is(renderer):
    assert centre(renderer.kaiti.draw("國")) == pytest.approx(
        centre(renderer.draw("國", [11])[0, 0]), abs=0.06
    )


def test_latin_text_has_its_own_font_and_unknown_characters_are_blank(renderer):
    assert (renderer.draw("g", [0])[0, 0] == renderer.latin.draw("g")).all()
    assert (renderer.latin.draw("g") != renderer.kaiti.draw("g")).any()
    assert not renderer.draw("\U0010fff0", [0]).any()


def test_bad_sources_are_named(tmp_path):
    with pytest.raises(UserError, match=r"gone\.ttf: no such font file"):
        GlyphSources.locate(kaiti=tmp_path / "gone.ttf")
    with pytest.raises(UserError, match="no outline files"):
        GlyphSources.locate(outlines=tmp_path)
    (tmp_path / "text.ttf").write_text("not a font")
    with pytest.raises(UserError, match=r"text\.ttf: not a usable font"):
        GlyphRenderer(GlyphSources.locate(kaiti=tmp_path / "text.ttf"))
