"""Accepting, editing and rejecting questions."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from tempfile import mkdtemp
from typing import Any

import gradio as gr

from closeread.questions import Question
from closeread.reviews import Edit, write_spreadsheet
from hrtune.hrbench import STEM, split_sources
from runkit.errors import UserError
from workbench.app.desk import Bookmark, Desk, Updates
from workbench.app.seat import Seat
from workbench.app.shelf import SUFFIXES
from workbench.app.widgets import on, template, within
from workbench.app.workshop import Workshop

PURPOSE = "Accept, edit or reject questions, and grade them. Each decision is saved at once."
MAX_CHARACTERS = 100_000  # of a comment, or of a part of an edit
_GRADES = [1, 2, 3]
_DECIDED = {"accept": "You accepted this", "edit": "You edited this, as shown", "reject": "You rejected this"}

_PASSAGE = template("""
{% if passage %}<div class="card text passage">{{ passage }}</div>{% endif %}
{% for name, text in notes.items() if text %}
<details><summary>{{ name }}</summary><div class="text">{{ text }}</div></details>
{% endfor %}
""")
_QUESTION = template("""
{% if decided %}<p class="decided">{{ decided }}.</p>{% endif %}
<div class="text stem">{{ shown.stem }}</div>
{% for letter, option in shown.options | lettered %}
<div class="card option {{ 'right' if letter in shown.answer }}">
  <b>{{ letter }}</b><span class="text">{{ option }}</span>{{ "✓" if letter in shown.answer }}
</div>
{% if chains[letter] %}<div class="text chain">{{ chains[letter] }}</div>{% endif %}
{% endfor %}
<p class="quiet">{% for name, text in tags.items() if text %}
<span class="tag">{{ name }}: {{ text }}</span> {% endfor %}</p>
""")
_DOWNLOAD = """file => {
  if (file) Object.assign(document.createElement("a"), {href: file.url, download: "reviews.csv"}).click();
}"""


def build(workshop: Workshop) -> None:
    desk = Desk(workshop.shelf, blind=False)
    with desk.sheet, gr.Row():
        reading = gr.HTML(scale=1, min_width=320)
        with gr.Column():
            asked = gr.HTML()
            with gr.Accordion("Edit the question", open=False):
                passage = gr.Textbox(label="Passage", max_lines=10, autoscroll=False)
                stem = gr.Textbox(label="Question")
                options = [gr.Textbox(label=f"Option {letter}", visible=False) for letter in ascii_uppercase]
                right = gr.CheckboxGroup(list(ascii_uppercase), label="Right options")
            with gr.Row():
                difficulty = gr.Radio(_GRADES, label="Difficulty (3 is hardest)")
                reliability = gr.Radio(_GRADES, label="Reliability (3 is best)")
            comment = gr.Textbox(label="Comment")
            with gr.Row():
                buttons = {
                    "accept": gr.Button("Accept", variant="primary", min_width=100, elem_classes="once"),
                    "edit": gr.Button("Save edit", min_width=100, elem_classes="once"),
                    "reject": gr.Button("Reject", variant="stop", min_width=100, elem_classes="once"),
                }
    with gr.Row():
        label = f"Add a file of questions (up to {workshop.config.upload_mb} MB)"
        upload = gr.UploadButton(label, file_types=list(SUFFIXES), size="md")
        export = gr.Button("Export everyone's reviews", size="md", visible=False)
    spreadsheet = gr.File(visible=False)

    def show(seat: Seat) -> Updates:
        question, earlier = seat.question, seat.own(seat.index, blind=False)
        shown, count = seat.shown, len(question.options)
        notes = {"translation": question.translation, **question.background}
        tags = {"id": question.id, **question.tags}
        chains = {letter: notes.pop(f"chain {letter}", "") for letter in ascii_uppercase[:count]}
        texts = dict(enumerate(shown.options))
        return {
            box: gr.update(value=texts.get(i, ""), visible=i < count) for i, box in enumerate(options)
        } | {
            reading: gr.update(
                value=_PASSAGE(passage=shown.passage, notes=notes),
                visible=any([shown.passage, *notes.values()]),
            ),
            asked: _QUESTION(
                shown=shown, tags=tags, chains=chains, decided=earlier and _DECIDED[earlier.verdict]
            ),
            passage: shown.passage,
            stem: shown.stem,
            right: gr.update(choices=list(ascii_uppercase[:count]), value=list(shown.answer)),
            difficulty: earlier and earlier.difficulty,
            reliability: earlier and earlier.reliability,
            comment: earlier.comment if earlier else "",
            export: gr.update(visible=True),
        }

    def write(mark: Bookmark) -> str:
        seat, path = desk.seat(mark), Path(mkdtemp(dir=workshop.served), "reviews.csv")
        write_spreadsheet(path, seat.questions, seat.reviews)
        return str(path)

    form = [difficulty, reliability, comment, right, passage, stem, *options]
    desk.hold(form, _is_changed)
    desk.show_with(show, [reading, asked, export, *form])
    desk.on_upload(upload)
    for verdict, button in buttons.items():
        desk.on_decision(button, partial(_decide, verdict), form)
    on([export.click], write, desk.bookmark, spreadsheet)
    spreadsheet.change(None, spreadsheet, js=_DOWNLOAD)


def _is_changed(
    seat: Seat, difficulty: int | None, reliability: int | None, comment: str, right: list[str], *boxes: str
) -> bool:
    """Whether the form holds anything but what `show` put there."""
    earlier = seat.own(seat.index, blind=False)
    saved = (earlier.difficulty, earlier.reliability, earlier.comment) if earlier else (None, None, "")
    is_as_graded = (difficulty, reliability, _typed(comment)) == (*saved[:2], _typed(saved[2]))
    return not is_as_graded or _entered(seat, right, boxes) != _as_entered(seat.shown)


def _decide(
    verdict: str,
    seat: Seat,
    difficulty: int | None,
    reliability: int | None,
    comment: str,
    right: list[str],
    *boxes: str,
) -> dict[str, Any]:
    fields = {"verdict": verdict, "difficulty": difficulty, "reliability": reliability}
    fields["comment"] = within(comment, MAX_CHARACTERS, "The comment")
    if verdict == "reject":
        return fields
    texts, answer = entered = _entered(seat, right, boxes)
    is_original = entered == _as_entered(seat.question)
    if verdict == "accept":
        if is_original:
            return fields
        if entered != _as_entered(seat.shown):
            raise UserError("You have changed the question: press Save edit, or Open to drop the changes")
    elif is_original:
        raise UserError("Nothing has changed: open “Edit the question” first, or press Accept")
    passage, stem, *options = (within(text, MAX_CHARACTERS, "A part of the edit") for text in texts)
    if not (stem and all(options) and answer):
        raise UserError("An edit needs a question, a text for each option, and a right option")
    if len(set(options)) < len(options):
        raise UserError("Two options have the same text")
    if seat.question.stem == STEM and not all(split_sources(passage) or [""]):
        raise UserError(
            "The passage needs 史料1：, 史料2： and so on, each opening a line and followed by its text"
        )
    if len(answer) > 1 and not seat.multiple:
        raise UserError("The questions of this set have one right option each")
    # Accepting what one has edited before keeps the edit, which is what the page shows.
    edit = Edit(passage=passage, question=stem, options=tuple(options), answer=answer)
    return fields | {"verdict": "edit", "edit": edit}


def _entered(seat: Seat, right: Sequence[str], boxes: Sequence[str]) -> tuple[list[str], str]:
    """The form's passage, stem and options, and its answer."""
    count = len(seat.question.options)
    return _typed(*boxes[: 2 + count]), "".join(
        letter for letter in ascii_uppercase[:count] if letter in right
    )


def _as_entered(question: Question | Edit) -> tuple[list[str], str]:
    return _typed(question.passage, question.stem, *question.options), question.answer


def _typed(*texts: str | None) -> list[str]:
    """As a browser's text box gives them back."""
    return [(text or "").replace("\r\n", "\n").replace("\r", "\n").strip() for text in texts]
