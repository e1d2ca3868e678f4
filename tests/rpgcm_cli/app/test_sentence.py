import base64
import io

import numpy as np
import pytest
from pages import press, refused
from playwright.sync_api import expect

from rpgcm import fill_mask
from rpgcm.hanzi.glyphs import GlyphRenderer, GlyphSources
from rpgcm.inference import load_export
from rpgcm.picture import draw_sentence


@pytest.fixture
def page(app, visit, models, small_rpgcm):
    if not (models / "rpgcm").exists():
        (models / "rpgcm").symlink_to(small_rpgcm)
    return visit("sentence")


def test_a_sentence_shows_its_pieces_attention_and_filled_masks(page, small_rpgcm):
    box, text = page.get_by_role("textbox"), "情[MASK]<b>😀"
    box.fill("学" * 65)
    press(page, "Show")
    refused(page, "65 characters, and the limit is 64")
    box.fill(text)
    box.press("Enter")
    [candidates] = fill_mask(small_rpgcm, text)
    expect(page.locator(".candidates b")).to_have_text([character for character, _ in candidates])
    assert page.get_by_alt_text("The sentence's pieces").evaluate("image => image.naturalWidth") > 500
    expect(page.locator(".blanks li")).to_contain_text(["[MASK] is blank", "😀 (U+1F600) is blank"])
    labels = ["[CLS]", "情", "[MASK]", "<", "b", ">", "😀", "[SEP]"]
    expect(page.locator(".attention tr:first-child th")).to_have_text(labels)
    mean = page.locator(".attention").inner_html()
    page.get_by_label("Head").click()
    page.get_by_role("option", name="1").click()
    page.wait_for_function("mean => document.querySelector('.attention').innerHTML != mean", arg=mean)


def test_a_mask_is_understood_as_people_type_it(page):
    page.get_by_role("textbox").fill("学【MASK】时[mask]之［ＭＡＳＫ］")
    press(page, "Show")
    labels = ["[CLS]", "学", "[MASK]", "时", "[MASK]", "之", "[MASK]", "[SEP]"]
    expect(page.locator(".attention tr:first-child th")).to_have_text(labels)
    expect(page.locator(".candidates")).to_have_count(3)


def test_a_character_is_drawn_as_itself_and_not_as_its_variant(page, small_rpgcm):
    page.get_by_role("textbox").fill("為")
    press(page, "Show")
    figure = draw_sentence(*load_export(small_rpgcm), "為")
    figure.savefig(png := io.BytesIO(), format="png")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    assert page.get_by_alt_text("The sentence's pieces").get_attribute("src") == source
    ink, font = 1 - figure.axes[0].images[0].get_array()[..., 0], GlyphRenderer(GlyphSources.locate()).kaiti
    assert np.allclose(ink, font.draw("為") / 255) and not np.allclose(ink, font.draw("爲") / 255)
