import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpgcm.hanzi.outlines import MAX_BYTES, read_outlines
from runkit.errors import UserError


def outlines(folder, content):
    (folder / "人.json").write_text(content, encoding="utf-8")
    return read_outlines(folder / "人.json")


@pytest.mark.parametrize(
    "strokes", [7, ["M 0 0 A 1 1"], ["Q 1 2 3 4"], ["M 0 0 Q 1 2 3 4 5 6"], ["M 0 0 Z"], ["M 0 0 L 0 99999"]]
)
def test_a_broken_outline_file_is_named(tmp_path, strokes):
    with pytest.raises(UserError, match=r"人\.json: not a hanzi-writer"):
        outlines(tmp_path, json.dumps({"strokes": strokes}))


def test_each_curve_starts_where_the_last_command_ended(tmp_path):
    (polygon,) = outlines(
        tmp_path, '{"strokes": ["M 0 900 Q 64 900 64 836 L 0 836 C 0 772 64 772 64 708 Z"]}'
    )
    quadratic, cubic = [[28, 4], [48, 16], [60, 36], [64, 64]], [[10, 102], [32, 128], [54, 154], [64, 192]]
    assert (1024 * polygon).tolist() == [[0, 0], *quadratic, [0, 64], *cubic]


def test_an_outline_file_has_a_size_limit(tmp_path):
    content = '{"strokes": ["M 0 900 L 512,-124 Z"]}'
    assert outlines(tmp_path, content.ljust(MAX_BYTES))[0].tolist() == [[0, 0], [0.5, 1]]
    with pytest.raises(UserError, match="over 1,048,576 bytes"):
        outlines(tmp_path, content.ljust(MAX_BYTES + 1))


@given(st.lists(st.sampled_from([*"MLQCZm,", "L 1 2", "Q 1 2 3 4", "-3.5", "9" * 400, "1e3"]), max_size=4))
def test_any_path_is_a_polygon_that_can_be_drawn_or_is_refused(tmp_path_factory, pieces):
    try:
        (polygon,) = outlines(tmp_path_factory.getbasetemp(), f'{{"strokes": ["M 5 6 {" ".join(pieces)}"]}}')
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert len(polygon) > 1 and polygon.shape[1] == 2 and np.abs(polygon).max() < 5
