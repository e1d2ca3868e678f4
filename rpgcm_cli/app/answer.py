"""Answering questions blind. Of a question, only its passage, stem and options leave the server."""

from string import ascii_uppercase
from typing import Any

import gradio as gr

from rpgcm_cli.app.navigator import Navigator
from rpgcm_cli.app.position import Position
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.widgets import Updates, template
from runkit.errors import UserError

PURPOSE = (
    "Answer questions without seeing which options are right. Each answer is saved at once, and is final."
)
_SEEN = "You have reviewed this question and seen its answer, so you cannot answer it blind"

_PASSAGE = template('<div class="card text passage">{{ passage }}</div>')
_STEM = template("""
<div class="text stem">{{ stem }}</div>{% if note %}<p class="quiet">{{ note }}.</p>{% endif %}
""")


def build(resources: Resources) -> None:
    navigator = Navigator(resources.sets, blind=True)
    with navigator.sheet, gr.Row():
        passage = gr.HTML(scale=1, min_width=320)
        with gr.Column():
            stem = gr.HTML()
            one = gr.Radio(list(ascii_uppercase), label="Choose one", elem_classes="choices", visible=False)
            several = gr.CheckboxGroup(
                list(ascii_uppercase),
                label="Choose all that are right",
                elem_classes="choices",
                visible=False,
            )
            save = gr.Button("Save answer", variant="primary", elem_classes="once")

    def show(position: Position) -> Updates:
        question, earlier = position.shown, position.own(position.index, blind=True)
        chosen = (earlier and earlier.answer) or ""
        options = zip(ascii_uppercase, question.options, strict=False)
        choices = [(f"{letter}. {option}", letter) for letter, option in options]
        note = _SEEN if position.own(position.index, blind=False) else chosen and f"You answered {chosen}"
        return {
            passage: gr.update(value=_PASSAGE(passage=question.passage), visible=bool(question.passage)),
            stem: _STEM(stem=question.stem, note=note),
            one: gr.update(choices=choices, value=chosen[:1] or None, visible=not position.multiple),
            several: gr.update(choices=choices, value=list(chosen), visible=position.multiple),
        }

    navigator.show_with(show, [passage, stem, one, several])
    navigator.on_decision(save, _answer, [one, several])


def _answer(position: Position, one: str | None, several: list[str]) -> dict[str, Any]:
    if position.own(position.index, blind=False):
        raise UserError(_SEEN)
    if earlier := position.own(position.index, blind=True):
        raise UserError(f"You answered {earlier.answer}, and an answer is final")
    chosen = several if position.multiple else [one]
    letters = "".join(letter for letter in ascii_uppercase[: len(position.shown.options)] if letter in chosen)
    if not letters:
        raise UserError("Choose an option first")
    return {"verdict": "answer", "answer": letters, "edit": position.outcome.edit}
