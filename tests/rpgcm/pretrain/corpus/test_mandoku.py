from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpgcm.pretrain.corpus import mandoku
from runkit.errors import UserError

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


def main_text(text):
    return "".join(mandoku.paragraphs(text.split("\n"), Path("a.txt")))


@given(st.lists(st.tuples(st.text("子曰𠀀。《》", min_size=1, max_size=3), st.sampled_from(MARKUP))))
def test_the_main_text_is_whole_whatever_markup_stands_in_it(parts):
    assert main_text("".join(map("".join, parts))) == "".join(text for text, _ in parts)


@pytest.mark.parametrize("run", ["1", "<pb:", "A1", "(", "-*-"])
def test_a_long_run_of_unfinished_markup_stays_text(run):
    line = f"子&{run * 100_000}曰"
    assert main_text(line) == line and not mandoku.is_header(f"#{line}")


def test_a_paragraph_has_the_limit_of_a_line(monkeypatch):
    monkeypatch.setattr(mandoku, "MAX_LINE", 4)
    assert main_text("子曰\n学而\n\n时习") == "子曰学而时习"
    with pytest.raises(UserError, match=r"a\.txt: a paragraph of over 4 characters"):
        main_text("子曰\n学而\n时")
