"""A text with its punctuation, words, names, variant forms and loans, as `rpgcm-annotate` finds them."""

from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

import gradio as gr

from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.uploads import by_its_name
from rpgcm_cli.app.widgets import Updates, encoding_menu, on, say_how_to_set, stale_notice
from rpgcm_cli.schemas.app import ReadingModels
from runkit.errors import UserError
from runkit.files.records import json_lines, read_text

if TYPE_CHECKING:
    from rpgcm.apply.annotate import Annotator
    from rpgcm.books import Lines

PURPOSE = "Paste or upload a text, and read it with punctuation, names, variant forms and loans marked."
MAX_CHARACTERS = 50_000
# From the Records of the Grand Historian.
_EXAMPLE = (
    "項籍者下相人也字羽初起時年二十四其季父項梁梁父卽楚將項燕爲秦將王翦所戮者也項氏世世爲楚將封於項故姓項氏"
)
_LINES = [
    ("Judge by width", "auto"),
    ("Hard-wrapped", "wrapped"),
    ("Paragraphs", "paragraphs"),
]


def build(resources: Resources) -> None:
    config = resources.config
    if not any(config.read.model_dump().values()):
        say_how_to_set(
            "trained models to mark more than variant forms",
            "read.models=<the run_dir of rpgcm-evaluate task=annotators>",
            "read.punctuator=<folder> read.entities=<folder>",
        )
    label = f"Text, plain or Mandoku, of up to {MAX_CHARACTERS:,} characters"
    box = gr.Textbox(_EXAMPLE, label=label, lines=4, max_lines=10, autoscroll=False)
    with gr.Row(elem_classes="level"):
        lines = gr.Dropdown(_LINES, value="auto", label="The text's lines", filterable=False, min_width=200)
        encoding = encoding_menu(config.encoding)
        upload = gr.UploadButton("Open a text file", file_types=[".txt", ".org", ".md"])
        read = gr.Button("Read", variant="primary")
    sent = stale_notice([box, lines], "The text has changed since this was made. Press Read again.")
    with gr.Row(elem_classes="result"):
        downloads = {
            name: gr.DownloadButton(label, size="md", visible=False)
            for name, label in (
                ("punctuated.txt", "Save the punctuated text"),
                ("annotated.html", "Save this view"),
                ("annotated.jsonl", "Save the annotations"),
            )
        }
    book = gr.HTML(min_height=60, elem_classes="result")

    def show(text: str, layout: "Lines") -> Updates:
        shown, files = _annotate(config.read, _checked(text), layout)
        folder = Path(mkdtemp(dir=resources.served))
        updates: Updates = {book: shown, sent: {"values": [text, layout]}}
        for name, content in files.items():
            (folder / name).write_text(content, encoding="utf-8")
            updates[downloads[name]] = gr.update(value=str(folder / name), visible=True)
        return updates

    turn = {"show_progress_on": book, "concurrency_id": "annotator"}
    outputs = [book, sent, *downloads.values()]
    on([read.click], show, [box, lines], outputs, **turn)
    on([upload.upload], _opened, [upload, encoding], box)


def _opened(upload: str, encoding: str) -> str:
    with by_its_name(Path(upload)):
        return _checked(read_text(Path(upload), encoding))


def _checked(text: str | None) -> str:
    """As it is, since indents and blank lines tell its paragraphs."""
    if not (text and text.strip()):
        raise UserError("The text is empty")
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}: "
            "the command rpgcm-annotate takes whole books"
        )
    return text


@cache
def _load(models: ReadingModels) -> "Annotator":
    from rpgcm.apply.annotate import Annotator, models_in
    from rpgcm.encoders import quiet_transformers

    quiet_transformers()
    folders: dict[str, Any] = models_in(models.models) if models.models else {}
    return Annotator(**folders | models.model_dump(exclude={"models"}, exclude_none=True))


def _annotate(models: ReadingModels, text: str, lines: "Lines") -> tuple[str, dict[str, str]]:
    """The HTML to show, and the files to save, by name."""
    from rpgcm.apply.page import render, render_page
    from rpgcm.books import read_string

    annotator = _load(models)
    passages = annotator.read(text, lines)
    files = {
        "annotated.html": "".join(render_page(passages, text.strip()[:20])),
        "annotated.jsonl": json_lines(passage.record() for passage in passages),
    }
    if annotator.punctuator:
        files["punctuated.txt"] = "".join(annotator.punctuator.book(read_string(text, lines)))
    return render(passages), files
