"""A history paper to HRBench questions, by the builder that `prepare.py job=hrbench` runs."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from closeread.ledger import DROPPED
from hrtune.builder.stages import STAGE_NAMES, Progress
from rpgcm_cli.app.background import Job, Stopped
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.uploads import by_its_name
from rpgcm_cli.app.widgets import Updates, encoding_menu, on, say_how_to_set_llm, template
from rpgcm_cli.builders.hrbench import HRBENCH, build_hrbench
from rpgcm_cli.config import load_config
from rpgcm_cli.schemas.common import validate
from rpgcm_cli.schemas.hrbench import BuildHrbenchConfig
from rpgcm_cli.schemas.llm import Llm
from runkit.errors import UserError
from runkit.files.cache import build_once
from runkit.files.records import read_json

PURPOSE = "Upload a Chinese history paper, and get multiple-select questions on the sources that it quotes."
MAX_QUESTIONS = 10

Step = tuple[str, int, int]  # in plain words, with its replies so far and in all

_NOTE = template('<div class="card text" role="note">{{ text }}</div>')
_PROGRESS = template("""
<h2>Making questions from {{ paper }}</h2>
<div class="progress working" role="status"><span>{{ step }}</span>
{% if total %}
  <progress value="{{ done }}" max="{{ total }}"></progress><span>{{ done }} of {{ total }} replies</span>
{% else %}<progress></progress>{% endif %}
</div>
""")
_UNFINISHED = template('<h2>{{ paper }} is not finished</h2><p class="notice">{{ cause }}</p>')
_REPORT = template("""
<h2>{{ questions | length or "No" }} question{{ "s" if questions | length != 1 }} from {{ paper }}</h2>
{% for row in shortfalls %}<p class="notice">{{ row.detail }}</p>{% endfor %}
{% if questions %}
{% if reviewable %}<p><a href="review?set={{ name | urlencode }}">Go on to review</a></p>{% endif %}
<p class="quiet">{{ model }} wrote them. {{ final }} is the file to train on or score.
  It holds {{ metrics.n }} ({{ metrics.unreviewed_n }} unreviewed).
  Make questions again to apply the reviews: that takes no calls.</p>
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
{% for step, rows in dropped.items() %}
<details class="dropped" {{ "open" if not questions }}>
  <summary>{{ step }}: {{ rows | length }} left out</summary>
  <ul>{% for row in rows %}
    <li><b>{{ row.reason }}</b>{{ ": " ~ row.detail if row.detail }}</li>
  {% endfor %}</ul>
</details>
{% endfor %}
""")


def build(resources: Resources) -> None:
    config = resources.config
    if config.llm is None:
        return say_how_to_set_llm()
    builder = _Builder(resources, config.llm)
    with gr.Row():
        label = f"A PDF with a text layer, or Markdown, of up to {config.upload_mb} MB"
        upload = gr.File(label=label, file_types=[".pdf", ".md"], height=220, elem_classes="drop")
        with gr.Column():
            with gr.Row():
                year = gr.Textbox(label="Year of publication", placeholder="Read from the paper", max_lines=1)
                encoding = encoding_menu(config.encoding)
            count = gr.Slider(
                1, MAX_QUESTIONS, builder.usual["questions_per_paper"], step=1, label="Questions"
            )
            with gr.Row():
                make = gr.Button("Make questions", variant="primary", elem_classes="starts")
                stop = gr.Button("Stop", elem_classes="stops")
    estimate, report, building = gr.HTML(), gr.HTML(), gr.Textbox(visible=False)

    def make_questions(path: str | None, encoding: str, count: int, year: str | None) -> Iterator[Updates]:
        if path is None:
            raise UserError("Upload a paper first")
        paper = Path(path)
        folder = builder.start(paper, encoding, count, (year or "").strip() or None)
        job = builder.jobs[folder.name]
        for step, done, total in job.watch():
            step = "Stopping at the model's next reply" if job.is_stopping else step
            yield {
                report: _PROGRESS(paper=paper.name, step=step, done=done, total=total),
                building: folder.name,
            }
        try:
            yield {report: _report(resources, paper.name, folder, job.outcome.result())}
        except Stopped:
            cause = "You stopped it. The replies so far are kept, and Make questions goes on from them."
            yield {report: _UNFINISHED(paper=paper.name, cause=cause)}
        except (UserError, OSError) as error:  # on the page, for someone who has looked away
            yield {report: _UNFINISHED(paper=paper.name, cause=error)}

    settings = [upload, encoding, count]
    on(
        [upload.upload, encoding.change, count.change],
        builder.estimate,
        settings,
        estimate,
        trigger_mode="always_last",
    )
    on(
        [upload.clear], lambda: ("", ""), None, [estimate, year]
    )  # or the next paper would get this one's year
    on(
        [make.click],
        make_questions,
        [*settings, year],
        [report, building],
        show_progress="hidden",
        concurrency_limit=None,
    )
    on([stop.click], builder.stop, building)


class _Builder:
    """The builder with its own defaults and the app's LLM. Everyone who asks for one set shares its job."""

    def __init__(self, resources: Resources, llm: Llm) -> None:
        self._resources, self._model = resources, llm.model
        self.jobs: dict[str, Job[Step, dict[str, float]]] = {}  # by set
        # Nothing from a user goes through Hydra, which would read a file's name as its own grammar.
        usual = load_config(["job=hrbench", "data.path=unset", "llm.model=unset"], "prepare").model_dump()
        room = {key: max(usual["llm"][key], getattr(llm, key)) for key in ("max_tokens", "timeout")}
        self.usual = usual | {"llm": llm.model_dump() | room, "seed": resources.config.seed}

    def estimate(self, path: str | None, encoding: str, count: int) -> str:
        if path is None:
            return ""
        paper, folder = Path(path), self._resources.served / "never made"
        try:
            figures = self._run(paper, folder, encoding, count, None, dry_run=True)
        except UserError as error:
            return _NOTE(text=error)
        calls = f"about {figures['estimate/calls']} calls to {self._model}"
        return _NOTE(
            text=f"{paper.name} can be read. It takes {calls}, and at most {figures['estimate/most_calls']}."
        )

    def start(self, upload: Path, encoding: str, count: int, year: str | None) -> Path:
        """Returns the set's folder."""
        folder = self._resources.sets.place_for(upload, encoding, self._model, count)
        run = partial(self._run, folder=folder, encoding=encoding, count=count, year=year)

        def work(report: Callable[[Step], None]) -> dict[str, float]:
            run(upload, dry_run=True)  # so that a refused paper leaves nothing
            [paper] = build_once(folder / "paper", lambda kept: shutil.copy(upload, kept)).iterdir()
            with self._resources.room_for_another_llm():
                return run(paper, progress=lambda *step: report(step))

        if folder.name not in self.jobs or self.jobs[folder.name].outcome.done():
            self.jobs[folder.name] = Job(work, ("Starting", 0, 0))
        return folder

    def stop(self, name: str) -> None:
        if name in self.jobs:
            self.jobs[name].is_stopping = True

    def _run(
        self,
        paper: Path,
        folder: Path,
        encoding: str,
        count: int,
        year: str | None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> dict[str, float]:
        settings = {"run_dir": folder, "encoding": encoding, "questions_per_paper": count, "dry_run": dry_run}
        settings["data"] = self.usual["data"] | {"path": paper, "year": year}
        with by_its_name(paper):
            return build_hrbench(validate(BuildHrbenchConfig, self.usual | settings), progress)


def _report(resources: Resources, paper: str, folder: Path, metrics: dict[str, float]) -> str:
    config, sets = resources.config, resources.sets
    assert config.llm
    dropped: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for _, row in read_json(folder / DROPPED):
        dropped[STAGE_NAMES[row["stage"]]].append(row)
    return _REPORT(
        paper=paper,
        questions=sets.open(folder.name)[1] if folder.name in sets.files() else [],
        shortfalls=dropped.pop(STAGE_NAMES["questions"], []),
        dropped=dropped,
        reviewable="review" in config.pages,
        metrics=metrics,
        name=folder.name,
        final=folder / HRBENCH,
        model=config.llm.model,
    )
