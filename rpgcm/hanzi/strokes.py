"""The strokes of each Han character, in writing order. `data/README.md` says how the table is made."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from closeread import han

TABLE_PATH = Path(__file__).with_name("strokes.tsv")
HAN = re.compile(f"[{han.HAN}]")

# cnchar's 26 letters. Where a letter stands for two strokes, the first one named is drawn.
STROKE_SHAPES: dict[str, str] = {
    "a": "㇋",  # 横折折撇
    "b": "㇄",  # 竖弯, 竖折
    "c": "㇕",  # 横折
    "d": "㇔",  # the dot that falls to the left, as in 宀
    "e": "㇇",  # 横撇, 横钩
    "f": "丨",  # 竖
    "g": "㇚",  # 竖钩
    "h": "㇙",  # 竖提
    "i": "㇀",  # 提
    "j": "一",  # 横
    "k": "丶",  # 点
    "l": "㇏",  # 捺
    "m": "㇛",  # 撇点
    "n": "㇜",  # 撇折
    "o": "㇈",  # 横折弯钩, 横斜钩
    "p": "㇊",  # 横折提
    "q": "㇎",  # 横折折折
    "r": "㇆",  # 横折钩
    "s": "丿",  # 撇
    "t": "㇁",  # 弯钩
    "u": "㇟",  # 竖弯钩
    "v": "㇅",  # 横折折, 横折弯
    "w": "㇌",  # 横撇弯钩, 横折折折钩
    "x": "㇞",  # 竖折折, 竖折撇
    "y": "㇂",  # 斜钩, 卧钩
    "z": "㇉",  # 竖折折钩
}


class Strokes(NamedTuple):
    """One row of the table. Different characters can share a sequence: 人, 入 and 八 do."""

    sequence: str  # a key of `STROKE_SHAPES` for each stroke
    source: str  # "cnchar", or how the row was derived

    @property
    def attested(self) -> bool:
        """Whether the row is cnchar's own, unchanged."""
        return self.source == "cnchar"


@cache
def stroke_table() -> Mapping[str, Strokes]:
    """Character to strokes, in code point order."""
    rows = (line.split("\t") for line in TABLE_PATH.read_text(encoding="utf-8").splitlines())
    return MappingProxyType({character: Strokes(sequence, source) for character, sequence, source in rows})


def is_han(character: str) -> bool:
    """Whether the string is one CJK ideograph, unified or compatibility, or 〇."""
    return HAN.fullmatch(character) is not None
