import pytest
from saved_as import table, write
from task_splits import load, task_named

from closeread.letters import letters
from rpgcm.tasks.data import find_seen, load_test
from rpgcm.tasks.files import Selection
from rpgcm.tasks.network import Card
from runkit.errors import UserError


def save(folder, name, rows):
    return write(folder, name, table([["text", "label"], *rows]))


def wordings(examples):
    return {letters(example.text) for example in examples}


@pytest.fixture(scope="module")
def twins(paragraphs, tmp_path_factory):
    rows = [row for text, book in paragraphs[::4] for row in ((text, book), (f"{text}。", book))]
    return save(tmp_path_factory.mktemp("twins"), "a.csv", rows)


def test_a_text_and_its_twin_are_on_one_side_of_every_split(twins):
    splits = load("classification", twins, test=None, heldout=0.2)
    train, heldout, test = map(wordings, (splits.train, splits.heldout, splits.test))
    assert heldout and not train & test and not train & heldout and not heldout & test
    assert len(test) == pytest.approx(len(train | heldout) / 4, abs=3)
    leaky = load("classification", twins, test=None, keep_copies=True)
    assert wordings(leaky.train) & wordings(leaky.test)


def test_a_trained_model_is_scored_on_no_twin_of_its_training_cut(twins):
    def scored(splits):
        card = Card("classification", "classes", splits.labels, 64, splits.history)
        return load_test(task_named("classification"), Selection(twins), card)

    splits, leaky = (load("classification", twins, test=None, keep_copies=keep) for keep in (False, True))
    assert scored(splits) == splits.test
    assert scored(leaky) and not wordings(scored(leaky)) & wordings(leaky.train)


def test_a_chapter_stays_with_its_paragraphs(paragraphs, tmp_path):
    rows = paragraphs[::5]
    chapter = "".join(text for text, _ in rows[:60])
    splits = load(
        "classification", save(tmp_path, "a.csv", [*rows, (chapter, "论语")]), test=None, heldout=0.1
    )
    assert chapter in [example.text for example in splits.train] and splits.heldout
    assert not any(example.text in chapter for example in splits.heldout + splits.test)
    assert len(splits.test) == pytest.approx(len(rows) / 5, abs=3)


def test_training_rows_that_copy_the_scored_file_are_left_out(paragraphs, tmp_path):
    rows = paragraphs[::20]
    test = save(tmp_path, "dev.csv", rows[:10])
    copies = [(f"{text[1:]}。", book) for text, book in rows[:10]]
    train = save(tmp_path, "train.csv", copies + rows[10:])
    splits = load("classification", train, test=test)
    assert [e.text for e in splits.train] == [text for text, _ in rows[10:]] and splits.copies == 10
    assert len(splits.test) == 10 and not find_seen(splits.test, splits.history.groups)
    assert len(load("classification", train, test=test, keep_copies=True).train) == len(rows)
    with pytest.raises(UserError, match="every training example is a copy"):
        load("classification", save(tmp_path, "same.csv", rows[:10] + rows[-1:]), test=train)
