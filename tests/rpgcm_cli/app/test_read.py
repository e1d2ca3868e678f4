import json

import pytest
import torch
from pages import MARKUP, choose, downloaded, press, refused, upload
from playwright.sync_api import expect

from rpgcm.apply.annotate import Annotator, models_in
from rpgcm.encoders import Encoder
from rpgcm.tasks.network import Card, TaskNetwork
from rpgcm.tasks.punctuation import punctuate
from rpgcm_cli.app.read import MAX_CHARACTERS

BOOK = """#+TITLE: 史記
<pb:KR2a0001_WYG_007-1a>¶
項籍者下相人也(地理志臨/淮有下相縣)字羽¶
項氏世世爲楚將封於項¶
"""


@pytest.fixture(scope="module")
def annotators(models, small_bert):
    """Untrained, so they mark much and at random."""
    torch.manual_seed(0)
    for role, head, labels in (("punctuator", "marks", ["，", "。"]), ("entities", "spans", ["PER", "LOC"])):
        network = TaskNetwork(Encoder(small_bert, "model"), Card(role, head, labels, 64))
        network.save(models / role / "seed-0" / "model")
    return models_in(models)


def test_a_pasted_text_is_shown_punctuated_and_annotated(app, visit, annotators):
    page = visit("read")
    (box := page.get_by_label("Mandoku")).fill(
        text := f"項氏世世爲楚將封於項故姓項氏{MARKUP.replace('(', ' ')}"
    )
    press(page, "Read")
    [passage] = Annotator(**annotators).read(text)
    assert passage.marks and passage.entities
    expect(page.locator(".book p .mark")).to_have_text([mark.label for mark in passage.marks])
    expect(page.locator(".book p .entity.end")).to_have_count(len(passage.entities))
    expect(page.locator(".book p .variant")).to_have_text("爲為")
    page.get_by_label("added marks").uncheck()
    expect(page.locator(".book p .mark").first).to_be_hidden()
    box.fill("之" * (MAX_CHARACTERS + 1))
    expect(page.locator(".stale")).to_be_visible()
    press(page, "Read")
    refused(page, "rpgcm-annotate takes whole books")


def test_an_uploaded_book_in_another_encoding_is_read_and_saved(app, visit, annotators, tmp_path):
    (file := tmp_path / "史記.txt").write_text(BOOK, encoding="gb18030")
    upload(page := visit("read"), "Open a text file", file)
    refused(page, "史記.txt, line 2: not UTF-8")
    choose(page, "encoding", "GBK")
    upload(page, "Open a text file", file)
    expect(page.get_by_label("Mandoku")).to_have_value(BOOK)
    press(page, "Read")
    expect(page.locator(".book .page")).to_have_text("007-1a")
    expect(page.locator(".book p .note")).to_have_count(1)
    assert BOOK != downloaded(page, "Save the punctuated text") == punctuate(annotators["punctuator"], BOOK)
    rows = map(json.loads, downloaded(page, "Save the annotations").splitlines())
    assert {row["kind"] for row in rows} >= {"text", "commentary"}
    assert 'title="KR2a0001_WYG_007-1a"' in downloaded(page, "Save this view")
