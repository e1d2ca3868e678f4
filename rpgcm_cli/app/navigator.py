"""What reviewing and answering share: the controls that open a set, move through it and save.

The browser holds a person's place and the disk their decisions, so an open page outlives a restart.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import Context

from closeread.reviews import REVIEWS, Review, add_review, read_reviews
from rpgcm_cli.app.position import Position
from rpgcm_cli.app.question_sets import QuestionSets
from rpgcm_cli.app.widgets import Updates, as_typed, on, template, warn, within
from runkit.errors import UserError

Bookmark = dict[str, Any]

_PROGRESS = template("""
<div class="progress" role="status">
  <b>Question {{ position.index + 1 }} of {{ total }}</b>
  <progress value="{{ done }}" max="{{ total }}"></progress>
  <span>{{ position.reviewer }} has done {{ "all " ~ total if done == total else done }}.</span>
  <span class="quiet">{{ news }}</span>
</div>
""")
_TO_THE_TOP = """() => {
  document.querySelector(".passage")?.scrollTo(0, 0);
  document.querySelector(".progress")?.scrollIntoView({block: "nearest"});
}"""
_UNSAVED = "Your changes are not saved: decide this question, or press Open to drop them"


class Navigator:
    """The page puts its own components in `sheet`, and then calls `show_with`."""

    def __init__(self, sets: QuestionSets, blind: bool) -> None:
        self._sets, self._blind = sets, blind
        with gr.Row(elem_classes="level"):
            # Gradio's own check of the choice would go by the list as it was when the server started.
            self.menu = gr.Dropdown([], label="Questions", allow_custom_value=True, scale=3)
            self._reviewer = gr.Textbox(label="Your name", max_lines=1, scale=2)
            self._open = gr.Button("Open", scale=0, min_width=90)
        self._hint = gr.HTML(visible=False)
        self._remembered = gr.BrowserState({}, storage_key="rpgcm-desk", secret="rpgcm")
        self._mark = gr.JSON(visible=False)
        with gr.Column(visible=False) as self.sheet, gr.Row(elem_classes="level"):
            self._progress = gr.HTML(scale=1)
            self._previous = gr.Button("Previous", size="md", scale=0, min_width=90)
            self._number = gr.Number(
                label="Go to question", container=False, precision=0, scale=0, min_width=80
            )
            self._next = gr.Button("Next", size="md", scale=0, min_width=90)

    def show_with(
        self,
        show: Callable[[Position], Updates],
        components: Sequence[Any],
        form: Sequence[Any] = (),
        fill: Callable[[Position], list[Any]] = lambda _: [],
    ) -> None:
        """`fill` gives the values of `form`. The page stays at a question while the form holds others."""
        assert Context.root_block
        self._show, self._form, self._fill = show, form, fill
        self._layout = len(Context.root_block.fns)
        own = [self.menu, self._reviewer, self._hint, self._remembered, self._mark, self.sheet]
        self._outputs = [*own, self._progress, self._number, *components, *form]
        self._mark.change(None, js=_TO_THE_TOP)
        self._on([Context.root_block.load], self._arrive, [self._remembered])
        self._on([self._open.click, self._reviewer.submit], self._resume, [self.menu, self._reviewer])
        self._on([self.menu.input], self._switch, [self._mark, self.menu, *form], trigger_mode="always_last")
        self._on_leaving(self._previous.click, lambda mark: self._go(mark, mark["index"] - 1), [self._mark])
        self._on_leaving(self._next.click, lambda mark: self._go(mark, mark["index"] + 1), [self._mark])
        self._on_leaving(
            self._number.submit, lambda mark, n: self._go(mark, (n or 1) - 1), [self._mark, self._number]
        )

    def on_decision(
        self, button: gr.Button, decide: Callable[..., dict[str, Any]], inputs: Sequence[Any]
    ) -> None:
        """`decide` takes the position and the inputs' values, and gives the fields of a `Review`."""

        def save(mark: Bookmark, reviewer: str, *values: Any) -> Updates:
            position = self._position(mark)
            if _name(reviewer) != position.reviewer:
                raise UserError("Not saved: the name has changed. Press Open to go on under it")
            if position.digest(position.question) != mark["original"]:
                raise UserError(
                    "Not saved: this question has changed in its file. Press Open to read it again"
                )
            if position.digest(position.shown) != mark["shown"]:
                return self._catch_up(position, mark, values)
            review = Review(**position.subject, **decide(position, *values))
            path = position.file.with_name(REVIEWS)
            try:
                add_review(path, review)
            except OSError as error:
                raise UserError(f"Not saved: {path} cannot be written ({error.strerror})") from error
            return self._view(self._position(mark).resumed(), f"Saved question {position.index + 1}.")

        self._on([button.click], save, [self._mark, self._reviewer, *inputs])

    def on_upload(self, button: gr.UploadButton, encoding: gr.Dropdown) -> None:
        def add(upload: str, encoding: str, reviewer: str) -> Updates:
            name = self._sets.add(Path(upload), encoding)
            position = self._start(name, reviewer)
            count = sum(map(bool, position.reviews))
            news = f"{count} of its questions came with earlier reviews." if count else ""
            if not (reviewer or "").strip():
                return self._closed(name, news)
            return self._resume(name, reviewer, news)

        self._on_leaving(button.upload, add, [button, encoding, self._reviewer])

    def _on(
        self, triggers: Sequence[Any], action: Callable[..., Any], inputs: Sequence[Any], **options: Any
    ) -> None:
        on(triggers, action, list(inputs), self._outputs, show_progress="hidden", **options)

    def _on_leaving(self, trigger: Any, action: Callable[..., Updates], inputs: Sequence[Any]) -> None:
        def leave(mark: Bookmark | None, *values: Any) -> Updates:
            if mark and _has_changes(mark, values[len(inputs) :]):
                raise UserError(_UNSAVED)
            return action(*values[: len(inputs)])

        self._on([trigger], leave, [self._mark, *inputs, *self._form])

    def _position(self, mark: Bookmark) -> Position:
        # A browser calls an event by its number, and with other pages before it Accept's may be Reject's.
        if mark["layout"] != self._layout:
            raise UserError("The app has been started with other settings: reload the page")
        return self._start(mark["set"], mark["reviewer"]).at(mark["index"])

    def _start(self, name: str, reviewer: str, log_strays: bool = False) -> Position:
        file, questions = self._sets.open(name)
        reviews = read_reviews(file.with_name(REVIEWS), questions, log_strays)
        return Position(name, file, questions, reviews, reviewer, self._blind)

    def _arrive(self, remembered: Bookmark | None, request: gr.Request) -> Updates:
        """A link may name the set. Nothing is opened unasked, since the page may show answers."""
        names, remembered = list(self._sets.files()), remembered or {}
        wanted = [request.query_params.get("set"), remembered.get("set"), *names]
        name = next((name for name in wanted if name in names), None)
        return self._closed(name) | {self._reviewer: remembered.get("reviewer", "")}

    def _switch(self, mark: Bookmark | None, name: str, *typed: Any) -> Any:
        """The menu also reports when it only loses the focus."""
        if not mark or name == mark["set"]:
            return gr.skip()
        if _has_changes(mark, typed):
            warn(_UNSAVED)
            return {self.menu: mark["set"]}
        return self._resume(name, mark["reviewer"])

    def _closed(self, name: str | None, news: str = "") -> Updates:
        hint = f"Give your name and press Open. You go on from where you stopped. {news}"
        if name is None:
            hint = "There are no questions yet. Start the app with <code>data.path=&lt;file&gt;</code>."
        return {
            self.menu: gr.update(choices=list(self._sets.files()), value=name),
            self._hint: gr.update(value=f"<p class='quiet' role='note'>{hint}</p>", visible=True),
            self._mark: None,
            self.sheet: gr.update(visible=False),
        }

    def _resume(self, name: str, reviewer: str, news: str = "") -> Updates:
        return self._view(self._start(name, _name(reviewer), log_strays=True).resumed(), news)

    def _go(self, mark: Bookmark, index: int) -> Updates:
        position = self._position(mark).at(index)
        if position.index < min(index, len(position.questions) - 1):
            return self._view(position, "This one comes first: the later one states its answer.")
        return self._view(position)

    def _catch_up(self, position: Position, mark: Bookmark, typed: Sequence[Any]) -> Updates:
        """Shows an edit that was saved meanwhile, with this person's own changes on top of it."""
        warn("Not saved: an edit has changed this question. Read it and save again. Your typing is kept")
        fields = zip(self._form, mark["filled"], typed, strict=False)
        return self._view(
            position, kept={box: now for box, was, now in fields if as_typed(was) != as_typed(now)}
        )

    def _view(self, position: Position, news: str = "", kept: Updates | None = None) -> Updates:
        total, filled, updates = len(position.questions), self._fill(position), self._show(position)
        for box, value in (dict(zip(self._form, filled, strict=True)) | (kept or {})).items():
            updates[box] = updates.get(box, gr.update()) | {"value": value}
        place = {"set": position.name, "reviewer": position.reviewer}
        versions = {"original": position.digest(position.question), "shown": position.digest(position.shown)}
        done = sum(map(position.is_done, range(total)))
        return updates | {
            self.menu: gr.update(choices=list(self._sets.files()), value=position.name),
            self._reviewer: position.reviewer,
            self._hint: gr.update(visible=False),
            self._remembered: place,
            self._mark: place
            | versions
            | {"index": position.index, "filled": filled, "layout": self._layout},
            self.sheet: gr.update(visible=True),
            self._progress: _PROGRESS(position=position, total=total, done=done, news=news),
            self._number: position.index + 1,
        }


def _has_changes(mark: Bookmark, typed: Sequence[Any]) -> bool:
    return any(as_typed(was) != as_typed(now) for was, now in zip(mark["filled"], typed, strict=False))


def _name(typed: str | None) -> str:
    if not (name := within(" ".join((typed or "").split()), 80, "The name")):
        raise UserError("Give your name: your decisions are saved under it")
    return name
