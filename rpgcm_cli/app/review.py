"""Accepting, editing and rejecting questions."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from tempfile import mkdtemp
from typing import Any

import gradio as gr

from closeread.questions import Question
from closeread.reviews import REVIEWS, Edit, read_reviews, write_spreadsheet
from hrtune.hrbench import STEM, split_sources
from rpgcm_cli.app.navigator import Navigator
from rpgcm_cli.app.position import Position
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.widgets import Updates, as_typed, encoding_menu, on, template, within
from runkit.errors import UserError
from runkit.files.records import SUFFIXES

PURPOSE = "Accept, edit or reject questions, and grade them. Each decision is saved at once."
MAX_CHARACTERS = 100_000  # of a comment, or of a part of an edit
_GRADES = [1, 2, 3]
_DECIDED = {"accept": "You accepted this", "edit": "You edited this", "reject": "You rejected this"}

_PASSAGE = template("""
{% if passage %}<div class="card text passage">{{ passage }}</div>{% endif %}
{% for name, text in notes.items() if text %}
<details><summary>{{ name }}</summary><div class="text">{{ text }}</div></details>
{% endfor %}
""")
_QUESTION = template("""
{% if decided %}<p class="decided">{{ decided }}.</p>{% endif %}
{% if editor %}
<details class="edited"><summary>Shown as {{ editor }} edited it. Before any edit:</summary>
  <div class="card">{% for name, text in before.items() %}
    <div class="text"><span class="quiet">{{ name }}</span> {{ text }}</div>
  {% endfor %}</div>
</details>
{% endif %}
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
  if (file) Object.assign(document.createElement("a"), {href: file.url, download: file.orig_name}).click();
}"""


def build(resources: Resources) -> None:
    navigator = Navigator(resources.sets, blind=False)
    with navigator.sheet, gr.Row():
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
    with gr.Row(elem_classes="level"):
        encoding = encoding_menu(resources.config.encoding)
        label = f"Add a file of questions (up to {resources.config.upload_mb} MB)"
        upload = gr.UploadButton(label, file_types=list(SUFFIXES), size="md", scale=2)
        export = gr.Button("Export everyone's reviews", size="md", scale=2)
    spreadsheet = gr.File(visible=False)

    def show(position: Position) -> Updates:
        question, shown = position.question, position.shown
        earlier, edit = position.own(position.index, blind=False), position.outcome.latest_edit
        letters = list(ascii_uppercase[: len(shown.options)])
        notes = {"translation": question.translation, **question.background}
        chains = {letter: notes.pop(f"chain {letter}", "") for letter in letters}
        return {box: gr.update(visible=i < len(letters)) for i, box in enumerate(options)} | {
            reading: gr.update(
                value=_PASSAGE(passage=shown.passage, notes=notes),
                visible=any([shown.passage, *notes.values()]),
            ),
            asked: _QUESTION(
                shown=shown,
                tags={"id": question.id, **question.tags},
                chains=chains,
                decided=earlier and _DECIDED[earlier.verdict],
                editor=edit and edit.reviewer,
                before={
                    name: text for name, text in _parts(question).items() if text != _parts(shown).get(name)
                },
            ),
            right: gr.update(choices=letters),
        }

    def write(name: str) -> str:
        file, questions = resources.sets.open(name)
        label = file.parent.name if file.stem == "questions" else file.stem
        path = Path(mkdtemp(dir=resources.served), f"{label}-reviews.csv")
        write_spreadsheet(path, questions, read_reviews(file.with_name(REVIEWS), questions, warn=False))
        return str(path)

    form = [difficulty, reliability, comment, right, passage, stem, *options]
    navigator.show_with(show, [reading, asked], form, _fill)
    navigator.on_upload(upload, encoding)
    for verdict, button in buttons.items():
        navigator.on_decision(button, partial(_decide, verdict), form)
    on([export.click], write, navigator.menu, spreadsheet)
    spreadsheet.change(None, spreadsheet, js=_DOWNLOAD)


def _parts(question: Question | Edit) -> dict[str, str]:
    options = dict(zip(ascii_uppercase, question.options, strict=False))
    return {"Passage": question.passage, "Question": question.stem, **options, "Answer": question.answer}


def _fill(position: Position) -> list[Any]:
    earlier, shown = position.own(position.index, blind=False), position.shown
    grades = [earlier.difficulty, earlier.reliability, earlier.comment] if earlier else [None, None, ""]
    unused = [""] * (len(ascii_uppercase) - len(shown.options))
    return [*grades, list(shown.answer), shown.passage, shown.stem, *shown.options, *unused]


def _decide(
    verdict: str,
    position: Position,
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
    shown, standing = position.shown, position.outcome.latest_edit
    texts = [as_typed(text) for text in boxes[: 2 + len(shown.options)]]
    answer = "".join(letter for letter in ascii_uppercase[: len(shown.options)] if letter in right)
    is_as_shown = (texts, answer) == (
        [*map(as_typed, (shown.passage, shown.stem, *shown.options))],
        shown.answer,
    )
    if verdict == "edit":
        if is_as_shown:
            raise UserError("Nothing has changed: open “Edit the question” first, or press Accept")
        return fields | {"edit": _edit(position, texts, answer)}
    if not is_as_shown:
        raise UserError("You have changed the question: press Save edit, or Open to drop the changes")
    if standing and standing.reviewer == position.reviewer:  # or accepting one's own edit would withdraw it
        return fields | {"verdict": "edit", "edit": standing.edit}
    return fields


def _edit(position: Position, texts: Sequence[str], answer: str) -> Edit:
    passage, stem, *options = (within(text, MAX_CHARACTERS, "A part of the edit") for text in texts)
    if not (stem and all(options) and answer):
        raise UserError("An edit needs a question, a text for each option, and a right option")
    if len(set(options)) < len(options):
        raise UserError("Two options have the same text")
    if position.question.stem == STEM and not all(split_sources(passage) or [""]):
        raise UserError(
            "The passage needs 史料1：, 史料2： and so on, each opening a line and followed by its text"
        )
    if len(answer) > 1 and not position.multiple:
        raise UserError("The questions of this set have one right option each")
    return Edit(passage=passage, question=stem, options=tuple(options), answer=answer)
