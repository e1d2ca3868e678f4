import pytest
from saved_as import table, write
from task_splits import load

from runkit.errors import UserError


def labelled(folder, *labels):
    return write(folder, "a.csv", table([["text", "label"], *((f"文{n}", x) for n, x in enumerate(labels))]))


def test_script_and_invisible_characters_make_no_class_and_the_counts_are_shown(tmp_path, caplog):
    caplog.set_level("INFO")
    splits = load("classification", labelled(tmp_path, "喜悦\u200b", "悲伤", "悲傷", "喜悦", "\ufeff悲伤 "))
    assert splits.labels == ["喜悦", "悲伤"]
    assert [example.gold for example in splits.test] == ["喜悦", "悲伤", "悲伤", "喜悦", "悲伤"]
    assert "reading 悲傷 as 悲伤" in caplog.text and "悲伤 3/3, 喜悦 2/2" in caplog.text


def test_a_full_stop_or_another_form_of_a_number_makes_no_class(tmp_path):
    assert load("classification", labelled(tmp_path, "喜。", "悲", "喜", "悲.")).labels == ["喜", "悲"]
    assert load("classification", labelled(tmp_path, "1E+00", "２", "1.0", "2")).labels == ["1", "2"]
    with pytest.raises(UserError, match="line 2: '1x' is no label"):
        load("classification", labelled(tmp_path, "1x", "2", "1", "2"))


def test_listed_labels_may_differ_in_script_alone(tmp_path):
    splits = load("classification task.labels=[后,後]", labelled(tmp_path, "後", "后"))
    assert [example.gold for example in splits.test] == ["後", "后"]


@pytest.mark.parametrize("slip", ["-", "——", "NA", "n/a", "？", "/", "NULL", "\u200b", "100"])
def test_a_mark_for_no_value_or_a_stray_number_is_no_class(tmp_path, slip):
    with pytest.raises(UserError, match=r"a.csv, line 6: .* is no label"):
        load("classification", labelled(tmp_path, "喜", "悲", "喜", "悲", slip))


def test_such_a_label_stands_where_it_is_meant(tmp_path):
    assert load("classification", labelled(tmp_path, "+", "-")).labels == ["+", "-"]
    assert load("classification task.labels=[NA,EU]", labelled(tmp_path, "NA", "EU")).labels == ["NA", "EU"]


@pytest.mark.parametrize("total", ["小计,100", "Total,4", "第一组合计：,2"])
def test_a_row_of_totals_is_no_example(tmp_path, total):
    splits = load("classification", write(tmp_path, "a.csv", f"text,label\n一,1\n合计其数,2\n{total}\n"))
    assert [(example.text, example.gold) for example in splits.test] == [("一", "1"), ("合计其数", "2")]
