import json
import re
from collections import namedtuple
from html import unescape
from types import SimpleNamespace

import pytest
from saved_as import write
from woodblock import FIRST, NOTE, WOODBLOCK

from rpgcm.apply.annotate import Annotator, models_in
from rpgcm.apply.annotations import LAYERS
from rpgcm.apply.page import render
from runkit.errors import UserError


@pytest.fixture(scope="module")
def annotator(annotators):
    return Annotator(**models_in(annotators))


def shown(html):
    """What a reader sees of the passages."""
    return unescape(re.sub(r'<rt>.*?</rt>|<span class="page".*?</span>|<[^>]*>', "", html.split("</nav>")[1]))


def test_every_finding_is_tied_to_its_characters_page_and_line(annotator, punctuator):
    *headings, text, note, last = passages = annotator.read(WOODBLOCK, file="a.txt")
    assert [text.text, note.text] == punctuator([FIRST, NOTE])
    assert not any(heading.marks or heading.words for heading in headings)
    lines = WOODBLOCK.split("\n")
    for passage in passages:
        for layer in LAYERS:
            for found in getattr(passage, layer):
                assert passage.text[found.start : found.stop] == found.text
                assert layer == "marks" or found.text[0] in lines[found.line - 1]
                assert found.page.endswith("1a" if found.line < 10 else "1b")
    assert [(e.text, e.label, e.line) for e in text.entities + last.entities] == [
        ("孔", "PER", 9),
        ("曾", "PER", 11),
        ("千乘", "PER", 13),
    ]
    assert ("爲", "為", 8) in [(found.text, found.label, found.line) for found in text.variants]
    assert "&KR0628;" in [word.text for word in text.words] and "：" not in [word.text for word in text.words]
    assert text.text[note.anchor :].startswith("有朋")
    [(offset, page)] = text.pages
    assert text.text[offset] == "曰" and page.endswith("1b")


def test_loans_are_ranked_and_placed_after_a_glyph_code():
    def candidates(texts):
        assert texts == ["〓不亦说乎知"]
        guess = namedtuple("Guess", "position probability originals")
        return [[guess(3, 0.6, [("悦", 0.9), ("脱", 0.1)]), guess(5, 0.8, [("智", 1.0)])]]

    annotator = Annotator()
    annotator.loans = SimpleNamespace(candidates=candidates)
    [passage] = annotator.read("&KR0001;不亦说乎知")
    assert [(loan.text, loan.label) for loan in passage.loans] == [("知", "智"), ("说", "悦")]
    assert "for 悦 90%, 脱 10%" in render([passage])


def test_the_page_shows_the_book_with_its_notes_in_place_and_runs_none_of_it(annotator):
    passages = annotator.read(WOODBLOCK)
    text, note = passages[2:4]
    assert text.text[: note.anchor] + note.text + text.text[note.anchor :] in shown(render(passages))
    hostile = '子曰<script>alert`"孔子"`</script>&amp;'
    html = render(Annotator().read(f'<pb:"onclick="x>{hostile}', file="<b>.txt"))
    assert shown(html).split() == ["<b>.txt", hostile]
    assert "<script" not in html and '"onclick' not in html


def test_the_command_writes_records_and_a_page(annotators, annotator, tmp_path, command):
    write(tmp_path, "books/論語.txt", WOODBLOCK)
    command("annotate", tmp_path / "books", "--models", annotators, "-o", tmp_path / "out/論語.html")
    passages = annotator.read(WOODBLOCK, file="論語.txt")
    records = list(map(json.loads, (tmp_path / "out/論語.jsonl").read_bytes().splitlines()))
    assert records == json.loads(json.dumps([passage.record() for passage in passages]))
    page = (tmp_path / "out/論語.html").read_text(encoding="utf-8")
    assert render(passages) in page and not re.search(r"src=|href=|url\(", page)


def test_a_model_of_another_kind_is_refused(folder, tmp_path):
    with pytest.raises(UserError, match="not a tagging model"):
        Annotator(entities=folder)
    with pytest.raises(UserError, match="holds no models"):
        models_in(tmp_path)
