"""The review and answer pages' events, called as a browser calls them: by number, with its own values."""

import errno
import os
import shutil
from dataclasses import replace
from functools import partial

import gradio as gr
import pytest

from closeread.kristeva.reviewed import read_reviewed
from closeread.questions import Question, write_questions
from closeread.reviews import read_reviews
from hrtune.hrbench import STEM
from rpgcm_cli.app.question_sets import QuestionSets
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.server import _blocks
from rpgcm_cli.config import load_config

QUESTIONS = [
    Question(f"q{n}", f"问{n}", ("甲", "乙"), "A", "文", tags={"type": "Q1", "depends_on": earlier})
    for n, earlier in enumerate(["", "q0", "q1", ""])
]


class Tab:
    """Components go by their labels, and buttons by their texts. `press` gives the refusal, if any."""

    def __init__(self, blocks, toasts, page, name):
        self.toasts, self.values, self.server = toasts, {}, blocks
        self.events = [event for event in blocks.fns.values() if event.page == page and event.fn]
        own = [block for block in blocks.blocks.values() if block.page == page]
        self.named = {
            getattr(block, "label", None) or getattr(block, "value", None) or "": block for block in own
        }
        self.press("Open", {"Your name": name, "Questions": blocks.set_name})

    def press(self, button, typed=None):
        self.values |= {self.named[label]: value for label, value in (typed or {}).items()}
        [event] = (e for e in self.events if self.named[button]._id in dict(e.targets))
        self.toasts.clear()
        updates = self.server.fns[event._id].fn(*map(self.values.get, event.inputs))
        for block, value in () if updates == gr.skip() else updates.items():
            is_update = isinstance(value, dict) and "__type__" in value
            self.values[block] = value.get("value", self.values.get(block)) if is_update else value
        return "".join(self.toasts)

    @property
    def text(self):
        return " ".join(value for block, value in self.values.items() if isinstance(block, gr.HTML) and value)


def built(folder, *settings):
    write_questions(folder / "questions.jsonl", QUESTIONS)
    config = load_config([f"data.path={folder}", "pages=[sentence,review,answer]", *settings], "app")
    blocks = _blocks(Resources(config, QuestionSets(config.data.path, folder), folder))
    blocks.set_name = str(folder / "questions.jsonl")
    return blocks


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("navigator")), built(folder)


@pytest.fixture
def folder(app):
    write_questions(app[0] / "questions.jsonl", QUESTIONS)
    (app[0] / "reviews.jsonl").unlink(missing_ok=True)
    return app[0]


@pytest.fixture
def tab(app, folder, monkeypatch):
    toasts = []
    monkeypatch.setattr(gr, "Warning", lambda text, **_: toasts.append(text))
    return partial(Tab, app[1], toasts)


def saved(folder):
    reviews = read_reviews(folder / "reviews.jsonl", QUESTIONS)
    return [review.answer or review.verdict for its in reviews for review in its]


def test_a_blind_answer_is_final(tab, folder):
    page = tab("answer", "甲")
    page.press("Save answer", {"Choose one": "B"})
    page.press("Previous")
    assert "final" in page.press("Save answer", {"Choose one": "A"})
    assert saved(folder) == ["B"]


def test_a_question_that_states_an_answer_is_not_shown_before_that_is_given(tab):
    page = tab("answer", "甲")
    page.press("Go to question", {"Go to question": 3})
    assert "问0" in page.text and "comes first" in page.text
    page.press("Save answer", {"Choose one": "A"})
    page.press("Next")
    assert "问1" in page.text
    page.press("Go to question", {"Go to question": 99})
    assert "问3" in page.text and "comes first" not in page.text
    (page := tab("review", "乙")).press("Next")
    assert "问1" in page.text


def test_an_answer_given_after_an_edit_is_to_the_edit_and_is_scored(tab, folder):
    early, stale = tab("answer", "早"), tab("answer", "晚")
    early.press("Save answer", {"Choose one": "A"})
    assert not tab("review", "甲").press("Save edit", {"Question": "改问"})
    assert "has changed" in stale.press("Save answer", {"Choose one": "B"})
    stale.press("Open")
    assert "改问" in stale.text
    stale.press("Save answer", {"Choose one": "B"})
    reviewed = read_reviewed(folder)
    assert reviewed.answers == {reviewed.questions[0].signature: {"晚": "B"}}
    assert reviewed.counts["answers_before_an_edit"] == 1


def test_an_older_tab_does_not_undo_an_edit(tab, folder):
    newer, older = tab("review", "甲"), tab("review", "甲")
    newer.press("Save edit", {"Question": "改问"})
    assert "has changed" in older.press("Accept")
    assert saved(folder) == ["edit"]


@pytest.mark.parametrize(
    "typed",
    [{"Question": "改问"}, {"Right options": ["B"]}, {"Comment": "存疑"}, {"Difficulty (3 is hardest)": 3}],
)
def test_unsaved_changes_keep_a_reviewer_at_their_question(tab, folder, typed):
    page, add = tab("review", "甲"), "Add a file of questions (up to 20 MB)"
    for button in ("Next", "Previous", "Go to question", add):
        assert "not saved" in page.press(button, typed)
    assert "not saved" in page.press("Questions", {"Questions": "another set"})
    assert not page.press("Open") and not page.press("Next") and "问1" in page.text
    assert not page.press("Save edit", typed | {"Option A": "丙"})
    assert not page.press("Previous") and not page.press("Previous") and "问0" in page.text


def test_a_restart_with_other_settings_does_not_turn_reject_into_accept(tab, folder):
    page = tab("review", "甲")
    page.server = built(folder, "model.name=absent/")
    assert "reload the page" in page.press("Reject")
    assert saved(folder) == []


@pytest.mark.parametrize(
    ("typed", "cause"),
    [({"Option B": "甲"}, "same text"), ({"Passage": "文"}, "史料1"), ({"Passage": "史料1："}, "史料1")],
)
def test_an_edit_that_could_not_be_used_is_refused(tab, folder, typed, cause):
    write_questions(folder / "questions.jsonl", [replace(QUESTIONS[0], stem=STEM, passage="史料1：文")])
    assert cause in tab("review", "甲").press("Save edit", typed)
    assert not tab("review", "甲").press("Save edit", {"Passage": "史料1：改"})


def test_a_full_disk_is_named_and_loses_no_earlier_review(tab, folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (page := tab("review", "甲")).press("Accept")
    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr(shutil, "copyfile", full)
    add = "Add a file of questions (up to 20 MB)"
    for button in ("Reject", "Export everyone's reviews", add):
        assert "No space left" in page.press(
            button, {add: str(folder / "questions.jsonl"), "The file's encoding": "utf-8"}
        )
    assert saved(folder) == ["accept"] and "问1" in page.text
