import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runkit.errors import UserError
from runkit.files import text_files
from runkit.files.text_files import MAX_DEPTH, BadInput, TextFile


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


PACKINGS = {
    "a.txt": bytes,
    "a.TXT.GZ": lambda content: gzip.compress(content, mtime=0),
    "a.zip": lambda content: zipped({"in/": "", "in/a.txt": content, "__MACOSX/in/._a.txt": "\0"}),
}


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def file(content, name="a.txt"):
        (folder / name).write_bytes(PACKINGS[name](content.encode()) if isinstance(content, str) else content)
        return TextFile(folder / name)

    return file


@pytest.mark.parametrize("name", PACKINGS)
def test_the_size_limit_counts_unpacked_bytes(save, name):
    file = save("学\r" * 1000, name)
    assert (file.suffix, file.text(4000), list(file.lines(4000))) == (".txt", "学\n" * 1000, ["学"] * 1000)
    for read in (file.text, file.lines):
        with pytest.raises(BadInput, match="over 3,999 bytes"):
            list(read(3999))


def test_only_json_lines_may_be_of_any_size(save, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_BYTES", 100)
    assert len(list(save('{"a": 1}\n' * 50).json(limit=None))) == 50
    with pytest.raises(BadInput, match="over 100 bytes"):
        list(save(json.dumps([{"a": 1}] * 50)).json(limit=None))


def test_a_line_has_a_limit_that_a_json_list_on_one_line_has_not(save, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_LINE", 9)
    assert list(save("学" * 9 + "\r\n" + "而" * 9).lines()) == ["学" * 9, "而" * 9]
    with pytest.raises(BadInput, match="line 2: over 9 characters"):
        list(save("学\n" + "而" * 10).lines())
    places = [place.partition(", ")[2] for place, _ in save(json.dumps([{"a": 1}] * 3)).json()]
    assert places == ["item 1", "item 2", "item 3"]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{"label": 1, "label": 2}', "line 1"),
        ('{"label": 1}\n\n{"text": "", "label": 1, "label": 2}', "line 3"),
        ('[\n{"label": 1},\n{"spans": [{"label": 1, "label": 2}]},\n{"label": 1}]', "item 2"),
        ('[{}, {"label": {"a": 1, "a": 2}, "label": 2}]', "item 2"),
    ],
)
def test_a_repeated_key_is_refused(save, text, place):
    with pytest.raises(BadInput, match=f"a.txt, {place}: an object has the key .?label.? twice"):
        list(save(text).json())


@pytest.mark.parametrize(("opening", "closing"), ["[]", ('{"a":', "}")])
def test_json_is_nested_up_to_a_limit(save, opening, closing):
    assert list(save(f"{opening * MAX_DEPTH}1{closing * MAX_DEPTH}").json())
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(BadInput, match="line 1: JSON nested more than 100 deep"):
            list(save(f"{opening * depth}1{closing * depth}").json())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a.txt": "", "b.txt": ""}), "holds 2 files"),
        (zipped({"a.txt": ""}, zipfile.ZIP_BZIP2), "not packed with deflate"),
        (
            zipped({"a.txt": ""}).replace(b"\x14\x00\x00\x00\x08", b"\x14\x00\x01\x00\x08"),
            "password required",
        ),
    ],
    ids=["two", "bzip2", "locked"],
)
def test_an_archive_that_is_not_read_says_why(save, content, cause):
    with pytest.raises(BadInput, match=cause):
        save(content, "a.zip").text()


@pytest.mark.parametrize("name", ["a.TXT.GZ", "a.zip"])
def test_a_damaged_archive_is_refused_or_gives_its_text(save, name):
    packed = PACKINGS[name]("学而时习之".encode())
    for at, byte in enumerate(packed):
        try:
            assert save(packed[:at] + bytes([byte ^ 0x81]) + packed[at + 1 :], name).text() == "学而时习之"
        except UserError as error:
            assert name in str(error) and "\n" not in str(error)


texts = st.text('学\u2028\n"{}[], ', max_size=5)
values = st.recursive(texts | st.integers(), lambda v: st.lists(v) | st.dictionaries(texts, v), max_leaves=4)


@given(st.lists(st.dictionaries(texts, values, max_size=2), max_size=3), st.sampled_from([None, 0, 2]))
def test_json_gives_its_records_in_any_layout(save, records, indent):
    each = [json.dumps(record, ensure_ascii=False) for record in records]
    listed = json.dumps(records, ensure_ascii=False, indent=indent)
    for text in (listed, "\r\n".join(each), "".join(f"\ufeff{one}\n\n" for one in each)):
        assert [value for _, value in save(text).json()] == records
