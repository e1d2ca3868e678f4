import json
import re

from hypothesis import example, given
from hypothesis import strategies as st
from saved_as import write

from hrtune.builder.markup import read_content_list, read_markdown

# No picture, and no "<" that a ">" could close, since what those hold is meant to go.
PIECES = [
    *"子曰[]()$^{}*\\|>&;#\n 1①",
    "<sup>",
    "</sup>",
    "<td>",
    "<p>",
    "\\textcircled",
    "&#xD800;",
    "[^1]:",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example(f"子&#{'9' * 5000};曰")
def test_no_markup_takes_any_chinese_with_it(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    listed = write(folder, "content_list.json", json.dumps([{"type": "text", "text": text}]))
    for blocks in (read_markdown(write(folder, "paper.md", text)), read_content_list(listed)):
        read = "".join(block.text for block in blocks)
        assert "\n" not in read and not re.search("</?(sup|td|p)>", read)
        assert re.findall("[子曰]", read) == re.findall("[子曰]", re.sub(r"(?<=\])\(#[^)\[\n]*\)", "", text))
