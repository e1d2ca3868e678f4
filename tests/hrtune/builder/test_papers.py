import json
import os

import pypdfium2
import pytest
from history_papers import FONT, paragraphs, passages, scan, typeset
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfgen.canvas import Canvas
from saved_as import any_text, tables, write

from hrtune.builder import papers, pdf
from hrtune.builder.blocks import Block
from hrtune.builder.papers import Paper, digest, find_papers, read_paper
from hrtune.builder.quotes import Finder
from hrtune.builder.years import find_year, read_years
from runkit.errors import UserError

QUOTED = passages()
PROSE = "\n\n".join(paragraphs(QUOTED)).replace("^", "")


def read(file):
    digest(file)
    return read_paper(file.stem, file)


def copied(paper, quotation):
    finder = Finder(paper)
    return finder.text(finder.find(quotation))


def test_a_pdf_gives_back_its_text_without_heads_and_with_its_notes_apart(tmp_path):
    long = ["".join(QUOTED[start : start + 6]) for start in range(6)]  # each runs over lines, some over pages
    paper = read(typeset(tmp_path / "a.pdf", long))
    written = "".join(text.replace("^", f"[{n}]") for n, text in enumerate(paragraphs(long), 1))
    assert "".join(paper.text("body").split()) == written
    assert paper.text("note").count("《史料选辑》") == 6
    assert paper.text("margin").count("史学试刊") > 3
    assert all(text in paper.text("body", "note") for text in long)  # no note interrupts a quotation
    assert find_year(paper, tmp_path / "a.pdf") == (2023, "running head")


def test_a_small_quotation_above_the_notes_is_no_note(tmp_path):
    typeset(file := tmp_path / "a.pdf")  # which registers the font
    canvas = Canvas(str(file))
    body = [(12, text) for text in QUOTED]
    foot = [(10, "太仓之粟陈陈相因"), (10, "①，充溢露积"), (8, "① 见《史记》，又见")]
    for page in (body + foot, [(10, "于外。"), *body, (8, "《汉书》。"), (8, "① 同上。")]):
        for row, (size, text) in enumerate(page):
            canvas.setFont(FONT, size)
            canvas.drawString(50, 600 - 20 * row, text)
        canvas.showPage()
    canvas.save()
    assert "太仓之粟陈陈相因①，充溢露积于外。" in "".join(read(file).text("body").split())
    assert "".join(read(file).text("note").split()) == "①见《史记》，又见《汉书》。①同上。"


def test_a_pdf_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    whole = typeset(tmp_path / "whole.pdf")
    (tmp_path / "cut.pdf").write_bytes(whole.read_bytes()[:300])
    english = Canvas(str(tmp_path / "english.pdf"))
    english.drawString(50, 400, "A history of the Han, in English.")
    english.save()
    for file, cause in [
        (scan(tmp_path / "scan.pdf"), "scanned: 2 of its 2 page.*MinerU"),
        (typeset(tmp_path / "locked.pdf", encrypt="secret"), "encrypted"),
        (tmp_path / "cut.pdf", "damaged, or not a PDF"),
        (write(tmp_path, "empty.pdf", ""), "damaged, or not a PDF"),
        (tmp_path / "english.pdf", "too little Chinese.*garbled"),
        (write(tmp_path, "a.caj", PROSE), "not a PDF"),
    ]:
        with pytest.raises(UserError, match=f"{file.name}: {cause}"):
            read(file)
    # A password for editing alone is no obstacle.
    assert (
        read(typeset(tmp_path / "open.pdf", encrypt=StandardEncryption("", "owner"))).blocks
        == read(whole).blocks
    )
    for module, limit in ((pdf, "MAX_PAGES"), (papers, "MAX_CHARACTERS"), (papers, "MAX_PDF_BYTES")):
        with monkeypatch.context() as patch, pytest.raises(UserError, match=r"too l.*the limit is 2$"):
            patch.setattr(module, limit, 2)
            read(whole)


def test_a_scanned_page_among_others_is_named(tmp_path, caplog):
    mixed = pypdfium2.PdfDocument(typeset(tmp_path / "a.pdf"))
    mixed.import_pages(pypdfium2.PdfDocument(scan(tmp_path / "b.pdf", 1)), index=1)
    mixed.save(tmp_path / "mixed.pdf")
    assert QUOTED[0] in read(tmp_path / "mixed.pdf").text("body")
    assert "page(s) 2 are pictures" in caplog.text


def test_markdown_is_read_however_it_is_saved_and_its_markup_is_no_part_of_a_source(tmp_path):
    marked = "> 太仓之粟<sup>3</sup>**陈陈相因**[^a]，\n"
    marked += "> 充溢$^{12}$露积<br>于外 $\\textcircled{1}$ ，*至*腐败不可食。"
    text = f"# 标题\n\n{PROSE}\n\n{marked}\n\n![](images/a.jpg)\n"
    clean = read(write(tmp_path, "a.md", text))
    assert (
        copied(clean, "太仓之粟陈陈相因，充溢露积于外，至腐败不可食")
        == "太仓之粟陈陈相因，充溢露积于外，至腐败不可食。"
    )
    for name, variant in any_text(text):
        assert read(write(tmp_path, f"{name}.md", variant)).blocks == clean.blocks, name


def test_minerus_content_list_joins_a_paragraph_across_the_foot_of_a_page(tmp_path):
    blocks = [
        {"type": "text", "text": PROSE, "text_level": 0},
        {"type": "text", "text": "太仓之粟陈陈"},
        {"type": "page_footnote", "text": "① 《历史研究》1998年第3期。"},
        {"type": "page_number", "text": "7"},
        {"type": "header", "text": "史学试刊 2022 年第 4 期"},
        {"type": "text", "text": "相因，充溢露积于外。"},
        {"type": "list", "sub_type": "ref_text", "list_items": ["司马迁《史记》", "班固《汉书》"]},
        {"type": "image", "img_path": "images/a.jpg", "image_caption": ["半两钱"], "image_footnote": []},
        {
            "type": "table",
            "table_body": "<html><body><table><tr><td>米</td><td>万钱</td></tr></table></body></html>",
        },
    ]
    file = write(tmp_path, "a_content_list.json", json.dumps([b | {"page_idx": 0} for b in blocks], indent=4))
    paper = read(file)
    assert "太仓之粟陈陈相因，充溢露积于外。\n司马迁《史记》\n班固《汉书》" in paper.text("body")
    assert paper.text("note").split("\n") == ["① 《历史研究》1998年第3期。", "半两钱", "| 米 | 万钱 |"]
    assert find_year(paper, file) == (2022, "running head")
    with pytest.raises(UserError, match="line 1: not a block of MinerU's"):
        read(write(tmp_path, "a_middle.json", '{"pdf_info": []}'))


def test_each_paper_is_found_once_in_its_best_form(tmp_path):
    mineru = [
        f"甲/auto/甲{end}" for end in ("_content_list.json", "_content_list_v2.json", ".md", "_middle.json")
    ]
    mineru += [f"甲/auto/甲_{kind}.pdf" for kind in ("origin", "layout", "span")]
    others = ["甲.pdf", "乙/markdown.md", "乙/middle_json.json", "2021/丙.PDF", "2022/丙.pdf", "2022/丙.md"]
    others += ["README.md", "._甲.pdf", "years.csv", "丁.caj", os.fsdecode("戊.pdf".encode("gbk"))]
    for name in [*mineru, *others]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = {name: str(file.relative_to(tmp_path)) for name, file in find_papers(tmp_path).items()}
    assert found == {
        "甲": mineru[0],
        "乙": "乙/markdown.md",
        "2021/丙": "2021/丙.PDF",
        "2022/丙": "2022/丙.md",
        "丁": "丁.caj",
        r"\xce\xec": others[-1],
    }
    for path in ("甲", "甲/auto", mineru[0]):
        assert find_papers(tmp_path / path) == {"甲": tmp_path / mineru[0]}
    assert list(find_papers(tmp_path / "乙")) == ["乙"]


def test_files_and_columns_that_are_not_read_are_named(tmp_path, caplog):
    for name in ("甲.md", "甲.pdf", "图.png"):
        (tmp_path / name).touch()
    with caplog.at_level("INFO"):
        find_papers(tmp_path)
        read_years(write(tmp_path, "a.csv", "paper,year,期刊\n甲,2020,史学"), ["甲"])
    assert "unused files: 图.png, 甲.pdf" in caplog.text and "unused fields: 期刊" in caplog.text
    with pytest.raises(UserError, match="line 2: 年份 holds '2024'"):
        read_years(write(tmp_path, "a.csv", "paper,year,年份\n甲,2020,2024"), ["甲"])


def test_no_paper_is_passed_over_for_its_folder(tmp_path):
    for name in ("all/明代/2021/明代.pdf", "all/明代/2022/明代.pdf", "elsewhere/甲.pdf"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / "all/linked").symlink_to(tmp_path / "elsewhere")
    assert list(find_papers(tmp_path / "all")) == ["linked/甲", "明代/2021/明代", "明代/2022/明代"]


@settings(max_examples=60)
@given(st.text("字。\n", min_size=1, max_size=300), st.integers(10, 100))
def test_the_parts_of_a_long_paper_hold_all_of_it(text, limit):
    parts = Paper("a", [Block("body", text)]).parts(limit)
    assert "".join(parts) == text
    assert all(0 < len(part) <= limit for part in parts)


@pytest.mark.parametrize(
    ("path", "kind", "text", "year"),
    [
        (
            "2020/a.md",
            "body",
            "文章编号：１００１－５０１９（２０２３）０４－００１２－０９",
            (2023, "article number"),
        ),
        ("a.md", "body", "第 45 卷第 3 期 某大学学报 2021 年 5 月", (2021, "masthead")),
        ("2021/某某_2022.md", "body", "", (2022, "file name")),
        ("md_2021/a/auto/a.md", "body", "", (2021, "folder name")),
        ("user2019/2008年的地震 1949-2009.md", "note", "① 《历史研究》1998年第3期。", (None, "unknown")),
        ("a.md", "body", "参见《历史研究》1998年第3期。", (None, "unknown")),
        ("a.md", "margin", "1949年10月的北京", (None, "unknown")),
    ],
)
def test_a_year_is_the_papers_own_and_not_one_that_it_mentions(tmp_path, path, kind, text, year):
    file = tmp_path / path
    assert find_year(Paper(file.stem, [Block(kind, text)]), file) == year


def test_a_table_of_years(tmp_path, caplog):
    names = ["甲", "旧/乙", "旧/丙", "新/丙"]
    rows = [["甲.pdf", 2021], ["乙", 2022], ["新/丙", 2024]]
    for name, text in tables(["paper", "year"], rows):
        assert read_years(write(tmp_path, name, text), names) == {"甲": 2021, "旧/乙": 2022, "新/丙": 2024}, (
            name
        )
    assert read_years(write(tmp_path, "a.csv", "论文,年份\n丁,2020\n甲,"), names) == {}
    assert "a.csv, line 2 (丁)" in caplog.text
    for row, cause in [
        ("丙,2020", "丙 may mean"),
        ("甲,23", "the year 23"),
        ("乙,2021", "旧/乙 is of 2021 here"),
    ]:
        with pytest.raises(UserError, match=f"line 3: {cause}"):
            read_years(write(tmp_path, "a.csv", f"paper,year\n乙,2020\n{row}"), names)


def test_a_paper_is_not_read_past_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(papers, "MAX_CHARACTERS", 200)
    blocks = [{"type": "text", "text": "学" * 100}] * 2
    assert read(write(tmp_path, "content_list.json", json.dumps(blocks))).text("body").count("学") == 200
    with pytest.raises(UserError, match="the limit is 200"):
        read(write(tmp_path, "content_list.json", json.dumps([*blocks, *blocks, "not a block"])))
