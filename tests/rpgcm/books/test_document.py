import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_as import any_text, write
from woodblock import FIRST, NOTE, SECOND, WOODBLOCK, wrapped

from rpgcm.books import document, read_string
from rpgcm.books.characters import as_read, edges
from rpgcm.books.files import Book, books_matching, find_books
from runkit.errors import UserError

MANDOKU = "#+TITLE: 題\n"
MARKUP = [
    "",
    "¶\n",
    "\n\n",
    "\n# 注\n",
    "\n** 1 題\n",
    "(注/文)",
    "(注¶\n文)",
    "<pb:KR1_1a>",
    "¶\n1.2.3",
    "\nB7",
]


def passages(text, lines="auto"):
    return [(p.kind, p.text) for block in read_string(text, lines) for p in block.passages]


def main_text(text, lines="auto"):
    return [text for kind, text in passages(text, lines) if kind == "text"]


@pytest.mark.parametrize("saved", [WOODBLOCK, *dict(any_text(WOODBLOCK)).values()])
def test_a_woodblock_has_titles_paragraphs_and_notes_that_cross_lines(saved):
    assert passages(saved) == [
        ("heading", "論語卷第一"),
        ("heading", "魏　何晏　集解"),
        ("text", FIRST),
        ("commentary", NOTE),
        ("text", SECOND),
    ]


def test_each_character_knows_its_page_and_line():
    [block] = [block for block in read_string(WOODBLOCK) if len(block.passages) == 2]
    text, note = block.passages
    assert block.place(text.offsets[FIRST.index("孔")]) == ("KR1h0004_WYG_001-1a", 9)
    assert block.place(text.offsets[FIRST.index("巧")]) == ("KR1h0004_WYG_001-1b", 11)
    assert [block.place(note.offsets[index]).line for index in (0, -1)] == [6, 7]


@given(
    st.sampled_from(["", MANDOKU, "\ufeff"]),
    st.lists(
        st.sampled_from([*MARKUP, *"子曰()（）/ 　\r\n*#¶", "子曰学而时习之不亦说乎", "[口/月]"])
        | st.text(max_size=3)
    ),
    st.sampled_from(["auto", "wrapped", "paragraphs"]),
)
def test_the_blocks_add_up_to_the_file_and_passages_point_into_them(header, parts, lines):
    text = header + "".join(parts)
    blocks = list(read_string(text, lines))
    assert "".join(block.source for block in blocks) == text
    for block in blocks:
        offsets = [offset for passage in block.passages for offset in passage.offsets]
        assert len(set(offsets)) == len(offsets)
        for passage in block.passages:
            found = "".join(block.source[offset] for offset in passage.offsets)
            assert found.replace("|", " ") == passage.text.replace("|", " ")


@given(st.lists(st.tuples(st.text("子曰𠀀。", min_size=1, max_size=3), st.sampled_from(MARKUP))))
def test_the_main_text_is_whole_whatever_markup_stands_in_it(parts):
    assert "".join(main_text(MANDOKU + "".join(map("".join, parts)))) == "".join(text for text, _ in parts)


@pytest.mark.parametrize("width", [10, 21, 40])
@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_hard_wrapped_lines_are_joined_and_paragraphs_are_not(paragraphs, width, between):
    texts = ["".join(filter(str.isalpha, text)) for text, _ in paragraphs[-300:]]
    texts = [text for text in texts if len(text) % width or between == "\n\n"]  # or nothing shows its end
    assert main_text(wrapped(texts, width, between)) == texts == main_text(between.join(texts))


def test_punctuated_paragraphs_of_one_length_stay_apart_unless_they_are_said_to_be_wrapped():
    lines = ["床前明月光，疑是地上霜。", "举头望明月，低头思故乡。"]
    assert main_text("\n".join(lines)) == lines
    assert main_text("\n".join(lines), "wrapped") == ["".join(lines)]
    assert len(main_text(wrapped([SECOND * 2], 10), "paragraphs")) == 4


def test_a_line_that_was_cut_short_to_keep_a_mark_with_its_character_goes_on():
    lines = ["子曰：学而时习之，不亦说", "乎？有朋自远方来，不亦乐", "乎？人不知而不愠，君子", "乎？"]
    assert main_text("\n".join(lines)) == ["".join(lines)]


@pytest.mark.parametrize("width", [12, 20])
def test_marks_that_were_added_to_wrapped_lines_leave_the_paragraphs_as_they_were(paragraphs, width):
    texts = [re.sub(r"[^\w，。]", "", text) for text, _ in paragraphs[-300:]]
    lines = ["\n".join(re.findall(rf"(?:\w\W*){{1,{width}}}", text)) for text in texts]
    assert main_text("\n\n".join(lines)) == texts


def test_a_woodblocks_preface_title_and_long_byline_are_headings():
    found = passages(
        WOODBLOCK.replace("論語卷第一", "論語序").replace("　　　　魏　何晏　集解", "尚書駙馬都尉何　晏　注")
    )
    assert [kind for kind, _ in found[:3]] == ["heading", "heading", "text"]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_markdown_header_and_addresses_are_no_text(ending):
    lines = [
        "\ufeff---",
        "title: 三國志",
        "---",
        "太祖[沛國](圖/沛國.png)譙人（也）",
        "",
        "https://a.example/三國志",
    ]
    text = ending.join(lines)
    assert passages(text) == [("text", "太祖[沛國]譙人"), ("commentary", "也")]
    assert "".join(block.source for block in read_string(text)) == text
    assert "子曰" in main_text("---\n子曰\n---")


def test_plain_text_has_headings_and_notes():
    found = passages("# 论语\n学而篇第一\n　　子曰（孔子也）学而/时习之\n")
    assert found == [
        ("heading", "论语"),
        ("heading", "学而篇第一"),
        ("text", "子曰学而/时习之"),
        ("commentary", "孔子也"),
    ]


def test_a_file_may_start_and_end_inside_a_note():
    assert passages(f"{MANDOKU}貴/敬)故曰[糸*(口/月)]也(稱謂/") == [
        ("text", "故曰[糸*(口/月)]也"),
        ("commentary", "貴敬"),
        ("commentary", "稱謂"),
    ]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("&KR0628;", "〓"),
        ("⿰木⿱八厶", "〓"),
        ("[沔-丏+丐]", "〓"),
        ("葛\U000e0100", "葛"),
        ("&#x5B50;", "子"),
    ],
)
def test_one_written_character_may_take_several_code_points(written, read):
    assert as_read(f"甲{written}乙") == f"甲{read}乙"
    assert list(edges(f"甲{written}乙")) == [0, 1, 1 + len(written), 2 + len(written)]
    assert as_read("[注]R&D;⿰木") == "[注]R&D;⿰木"


@pytest.mark.parametrize("run", ["1", "<pb:", "A1", "(", "-*-", "[口*", "⿰", " "])
def test_a_long_run_of_unfinished_markup_stays_text(run):
    line = f"子&{run * 20_000}曰"
    assert main_text(MANDOKU + line) == main_text(line) == [line]


def test_a_paragraph_has_the_limit_of_a_line(monkeypatch):
    monkeypatch.setattr(document, "MAX_LINE", 4)
    assert main_text("子曰\n学而\n\n时习", "wrapped") == ["子曰学而", "时习"]
    with pytest.raises(UserError, match="line 3: a paragraph of over 4 characters"):
        main_text("子曰\n学而\n时", "wrapped")


def test_a_folders_books_are_found_and_its_other_files_named(tmp_path, caplog):
    caplog.set_level("INFO")
    for name in ("甲/1.txt", "甲/下/2.TXT", "甲/Readme.org", "甲/.git/3.txt", "乙/1.txt"):
        write(tmp_path, name, "子曰")
    assert [book.name for book in find_books([tmp_path / "甲"])] == ["1.txt", "下/2.TXT"]
    assert "unused, since they are not .txt or .md: Readme.org" in caplog.text
    assert find_books([tmp_path / "甲", tmp_path / "乙"])[-1].name == "乙/1.txt"
    with pytest.raises(UserError, match=r"two of the books are named 1\.txt"):
        find_books(tmp_path.glob("*/1.txt"))
    with pytest.raises(UserError, match=r"no text file matches 丙/\*"):
        books_matching(tmp_path, ["甲/*", "丙/*"])


def test_an_encoding_that_would_change_bytes_is_refused(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("\ufeff子曰".encode("utf-16-be"))
    Book(path, "a", "utf-16-be").check_reversible()
    with pytest.raises(UserError, match="some of its bytes would change"):
        Book(path, "a", "utf-16").check_reversible()


def test_real_editions_agree_on_their_main_text(shared_data):
    """Only one of the two has commentary, and they break their lines at other places."""
    sizes = []
    for edition in ("SBCK", "WYG"):
        book = Book(shared_data / f"editions/KR2b0007/{edition}/KR2b0007_060.txt", "")
        blocks = list(book.blocks())
        assert "".join(block.source for block in blocks).encode() == book.path.read_bytes()
        text = "".join(p.text for block in blocks for p in block.passages if p.kind == "text")
        assert text.startswith("初平二年春正月") and not set(text) & set("()/<>¶")
        sizes.append(len(as_read(text).replace("　", "")))
    assert sizes[0] == pytest.approx(sizes[1], rel=0.01)
