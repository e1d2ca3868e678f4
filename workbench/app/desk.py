"""What reviewing and answering share: the controls that open a set, move through it and save.

The browser holds a person's place and the disk their decisions, so an open page outlives a restart.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import Context

from closeread.reviews import REVIEWS, Review, add_review, read_reviews
from runkit.errors import UserError
from workbench.app.seat import Seat
from workbench.app.shelf import Shelf
from workbench.app.widgets import on, template, within

Updates = dict[Any, Any]  # by component
Bookmark = dict[str, Any]

_PROGRESS = template("""
<div class="progress" role="status">
  <b>Question {{ seat.index + 1 }} of {{ total }}</b>
  <progress value="{{ done }}" max="{{ total }}"></progress>
  <span>{{ seat.reviewer }} has done {{ "all " ~ total if done == total else done }}.</span>
  <span class="quiet">{{ news }}</span>
</div>
""")
_TO_THE_TOP = """() => {
  document.querySelector(".passage")?.scrollTo(0, 0);
  document.querySelector(".progress")?.scrollIntoView({block: "nearest"});
}"""


class Desk:
    """The page puts its own components in `sheet`, and then calls `show_with`."""

    def __init__(self, shelf: Shelf, blind: bool) -> None:
        self._shelf, self._blind = shelf, blind
        self.hold([], lambda _: False)
        with gr.Row(elem_classes="level"):
            # Gradio's own check of the choice would go by the list as it was when the server started.
            self._sets = gr.Dropdown([], label="Questions", allow_custom_value=True, scale=3)
            self._reviewer = gr.Textbox(label="Your name", max_lines=1, scale=2)
            self._open = gr.Button("Open", scale=0, min_width=90)
        self._hint = gr.HTML(visible=False)
        self._remembered = gr.BrowserState({}, storage_key="rpgcm-desk", secret="rpgcm")
        self.bookmark = gr.JSON(visible=False)
        with gr.Column(visible=False) as self.sheet, gr.Row(elem_classes="level"):
            self._progress = gr.HTML(scale=1)
            self._previous = gr.Button("Previous", size="md", scale=0, min_width=90)
            self._number = gr.Number(
                label="Go to question", container=False, precision=0, scale=0, min_width=80
            )
            self._next = gr.Button("Next", size="md", scale=0, min_width=90)

    def hold(self, form: Sequence[Any], is_changed: Callable[..., bool]) -> None:
        """Stay at a question while `is_changed`, given the seat and the form's values. Before `show_with`."""
        self._form, self._is_changed = form, is_changed

    def show_with(self, show: Callable[[Seat], Updates], components: Sequence[Any]) -> None:
        assert Context.root_block
        self._show, self._layout = show, len(Context.root_block.fns)
        own = [self._sets, self._reviewer, self._hint, self._remembered, self.bookmark, self.sheet]
        self._outputs = [*own, self._progress, self._number, *components]
        self.bookmark.change(None, js=_TO_THE_TOP)
        self._on([Context.root_block.load], self._arrive, [self._remembered])
        self._on([self._open.click, self._reviewer.submit], self._resume, [self._sets, self._reviewer])
        self._on_leaving(self._sets.select, self._choose, [self._sets, self._reviewer])
        self._on_leaving(
            self._previous.click, lambda mark: self._go(mark, mark["index"] - 1), [self.bookmark]
        )
        self._on_leaving(self._next.click, lambda mark: self._go(mark, mark["index"] + 1), [self.bookmark])
        self._on_leaving(
            self._number.submit, lambda mark, n: self._go(mark, (n or 1) - 1), [self.bookmark, self._number]
        )

    def on_decision(
        self, button: gr.Button, decide: Callable[..., dict[str, Any]], inputs: Sequence[Any]
    ) -> None:
        """`decide` takes the seat and the inputs' values, and gives the fields of a `Review`."""

        def save(mark: Bookmark, reviewer: str, *values: Any) -> Updates:
            seat = self.seat(mark)
            if _name(reviewer) != seat.reviewer:
                raise UserError("Not saved: the name has changed. Press Open to go on under it")
            if self._bookmark(seat) != mark:
                raise UserError(
                    "Not saved: this question has changed since it was shown. Press Open to read it again"
                )
            about: dict[str, Any] = {
                "question": seat.question.signature,
                "id": seat.question.id,
                "reviewer": seat.reviewer,
            }
            review, path = Review(**about, **decide(seat, *values)), seat.file.with_name(REVIEWS)
            try:
                add_review(path, review)
            except OSError as error:
                raise UserError(f"Not saved: {path} cannot be written ({error.strerror})") from error
            return self._view(self.seat(mark).resumed(), f"Saved question {seat.index + 1}.")

        self._on([button.click], save, [self.bookmark, self._reviewer, *inputs])

    def on_upload(self, button: gr.UploadButton) -> None:
        def add(upload: str, reviewer: str) -> Updates:
            return self._choose(self._shelf.add(Path(upload)), reviewer)

        self._on_leaving(button.upload, add, [button, self._reviewer])

    def seat(self, mark: Bookmark) -> Seat:
        # A browser calls an event by its number, and with other pages before it Accept's may be Reject's.
        if mark["layout"] != self._layout:
            raise UserError("The app has been started with other settings: reload the page")
        return self._sit(mark["set"], mark["reviewer"]).at(mark["index"])

    def _bookmark(self, seat: Seat) -> Bookmark:
        place = {"set": seat.name, "reviewer": seat.reviewer, "index": seat.index}
        return place | {"seen": seat.seen, "layout": self._layout}

    def _sit(self, name: str, reviewer: str, warn: bool = False) -> Seat:
        file, questions = self._shelf.open(name)
        reviews = read_reviews(file.with_name(REVIEWS), questions, warn)
        return Seat(name, file, questions, reviews, reviewer, self._blind)

    def _on(self, triggers: Sequence[Any], action: Callable[..., Updates], inputs: Sequence[Any]) -> None:
        on(triggers, action, list(inputs), self._outputs, show_progress="hidden")

    def _on_leaving(self, trigger: Any, action: Callable[..., Updates], inputs: Sequence[Any]) -> None:
        def leave(mark: Bookmark | None, *values: Any) -> Updates:
            if mark and self._is_changed(self.seat(mark), *values[len(inputs) :]):
                raise UserError(
                    "Your changes are not saved: decide this question, or press Open to drop them"
                )
            return action(*values[: len(inputs)])

        self._on([trigger], leave, [self.bookmark, *inputs, *self._form])

    def _arrive(self, remembered: Bookmark | None, request: gr.Request) -> Updates:
        """A link may name the set. Nothing is opened unasked, since the page may show answers."""
        names, remembered = list(self._shelf.files()), remembered or {}
        wanted = [request.query_params.get("set"), remembered.get("set"), *names]
        name = next((name for name in wanted if name in names), None)
        return self._closed(name) | {self._reviewer: remembered.get("reviewer", "")}

    def _choose(self, name: str, reviewer: str) -> Updates:
        return self._resume(name, reviewer) if (reviewer or "").strip() else self._closed(name)

    def _closed(self, name: str | None) -> Updates:
        hint = "Give your name and press Open. You go on from where you stopped."
        if name is None:
            hint = "There are no questions yet. Start the app with <code>data.path=&lt;file&gt;</code>."
        return {
            self._sets: gr.update(choices=list(self._shelf.files()), value=name),
            self._hint: gr.update(value=f"<p class='quiet' role='note'>{hint}</p>", visible=True),
            self.sheet: gr.update(visible=False),
        }

    def _resume(self, name: str, reviewer: str) -> Updates:
        return self._view(self._sit(name, _name(reviewer), warn=True).resumed())

    def _go(self, mark: Bookmark, index: int) -> Updates:
        seat = self.seat(mark).at(index)
        is_held = seat.index < min(index, len(seat.questions) - 1)
        return self._view(seat, "This one comes first: the later one states its answer." if is_held else "")

    def _view(self, seat: Seat, news: str = "") -> Updates:
        total = len(seat.questions)
        return self._show(seat) | {
            self._sets: gr.update(choices=list(self._shelf.files()), value=seat.name),
            self._reviewer: seat.reviewer,
            self._hint: gr.update(visible=False),
            self._remembered: {"set": seat.name, "reviewer": seat.reviewer},
            self.bookmark: self._bookmark(seat),
            self.sheet: gr.update(visible=True),
            self._progress: _PROGRESS(
                seat=seat, total=total, done=sum(map(seat.is_done, range(total))), news=news
            ),
            self._number: seat.index + 1,
        }


def _name(typed: str | None) -> str:
    if not (name := within(" ".join((typed or "").split()), 80, "The name")):
        raise UserError("Give your name: your decisions are saved under it")
    return name
