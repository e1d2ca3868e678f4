"""A history paper to HRBench questions, by the builder that `prepare.py job=hrbench` runs."""

import shutil
from pathlib import Path
from typing import Any

import gradio as gr

from closeread.ledger import DROPPED
from runkit.cache import build_once
from runkit.errors import UserError
from runkit.records import read_json
from workbench.app.shelf import by_its_name
from workbench.app.widgets import on, say_how_to_set_llm, template
from workbench.app.workshop import Workshop
from workbench.builders.hrbench import HRBENCH, build_hrbench
from workbench.cli import load_config
from workbench.schemas.common import validate
from workbench.schemas.hrbench import BuildHrbenchConfig

PURPOSE = "Upload a Chinese history paper, and get multiple-select questions on the sources that it quotes."

_NOTE = template('<div class="card text" role="note">{{ text }}</div>')
_REPORT = template("""
<h2>{{ questions | length }} question{{ "s" if questions | length != 1 }} by {{ model }}</h2>
{% if questions %}
{% if reviewable %}<p><a href="review?set={{ name | urlencode }}">Go on to review</a></p>{% endif %}
<p class="quiet">{{ final }} is the file to train on or score. It holds {{ metrics.n }}
  ({{ metrics.unreviewed_n }} unreviewed). Make questions again to apply the reviews: that takes no calls.</p>
{% endif %}
{% for question in questions %}
<div class="columns made"><div class="card text passage">{{ question.passage }}</div><div>
  <div class="text stem">{{ question.stem }}</div>
  {% for letter, option in question.options | lettered %}
  <div class="card option"><b>{{ letter }}</b><span class="text">{{ option }}</span></div>
  {% endfor %}
  <p class="quiet">The paper's year: {{ question.tags.get("year", "not found") }}</p>
</div></div>
{% endfor %}
{% if dropped %}
<details {{ "open" if not questions }}><summary>{{ dropped | length }} dropped, and why</summary>
<table>{% for row in dropped %}
  <tr><td>{{ row.stage }}</td><td>{{ row.reason }}</td><td class="text">{{ row.detail }}</td></tr>
{% endfor %}</table></details>
{% endif %}
""")


def build(workshop: Workshop) -> None:
    config, shelf = workshop.config, workshop.shelf
    if (llm := config.llm) is None:
        return say_how_to_set_llm()
    # Nothing from a user goes through Hydra, which would read a file's name as its own grammar.
    usual = load_config(["job=hrbench", "data.path=unset", "llm.model=unset"], "prepare").model_dump()
    room = {key: max(usual["llm"][key], getattr(llm, key)) for key in ("max_tokens", "timeout")}
    usual |= {"llm": llm.model_dump() | room, "seed": config.seed}

    with gr.Row():
        label = f"A PDF with a text layer, or Markdown, of up to {config.upload_mb} MB"
        upload = gr.File(label=label, file_types=[".pdf", ".md"], height=220, elem_classes="drop")
        with gr.Column():
            year = gr.Textbox(label="Year of publication", placeholder="Read from the paper", max_lines=1)
            count = gr.Radio([1, 2, 3, 4], value=usual["questions_per_paper"], label="Questions")
            make = gr.Button("Make questions", variant="primary")
    report = gr.HTML(min_height=60)

    def run(paper: Path, folder: Path, year: str = "", **settings: Any) -> dict[str, float]:
        data = usual["data"] | {"path": paper, "year": (year or "").strip() or None}
        with by_its_name(paper):
            return build_hrbench(
                validate(BuildHrbenchConfig, usual | settings | {"data": data, "run_dir": folder})
            )

    def estimate(path: str) -> str:
        try:
            figures = run(Path(path), workshop.served / "never made", dry_run=True)
        except UserError as error:
            return _NOTE(text=error)
        calls = f"{figures['estimate/calls']} to {figures['estimate/most_calls']}"
        return _NOTE(text=f"The paper can be read. Its questions will take {calls} calls to {llm.model}.")

    def make_questions(path: str | None, year: str, count: int) -> str:
        if path is None:
            raise UserError("Upload a paper first")
        given = Path(path)
        folder = shelf.place_for(given, llm.model, count)
        try:
            # So that a refused paper leaves nothing.
            run(given, folder, year, questions_per_paper=count, dry_run=True)
            [paper] = build_once(folder / "paper", lambda kept: shutil.copy(given, kept)).iterdir()
            with workshop.room_for_another_llm():
                metrics = run(paper, folder, year, questions_per_paper=count)
        except (UserError, OSError) as error:  # on the page, for someone who has looked away
            return _NOTE(text=error)
        return _REPORT(
            questions=shelf.open(folder.name)[1] if folder.name in shelf.files() else [],
            dropped=[row for _, row in read_json(folder / DROPPED)],
            reviewable="review" in config.pages,
            metrics=metrics,
            name=folder.name,
            final=folder / HRBENCH,
            model=llm.model,
        )

    on([upload.upload], estimate, upload, report)
    on([upload.clear], lambda: ("", ""), None, [report, year])  # or the next paper would get this one's year
    on([make.click], make_questions, [upload, year, count], report)
