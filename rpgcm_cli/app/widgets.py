"""How the pages show text and take events. Text goes through `template`, and never through Markdown."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from string import ascii_uppercase
from typing import Any

import gradio as gr
from jinja2 import Environment, StrictUndefined
from markupsafe import escape

from rpgcm_cli.app.uploads import ENCODINGS
from runkit.errors import UserError

Updates = dict[Any, Any]  # by component

_JINJA = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_JINJA.filters["lettered"] = lambda options: zip(ascii_uppercase, options, strict=False)


def template(source: str) -> Callable[..., str]:
    """Values -> HTML, in which they are escaped."""
    return _JINJA.from_string(source).render


_UNSET = template("""
<div class="card" role="note">This page needs {{ what }}. Start the app with:
  <pre>{% for setting in settings %}rpgcm-app {{ setting }}\n{% endfor %}</pre>
</div>
""")
_STALE = """(sent, ...now) => sent && JSON.stringify(sent.values) != JSON.stringify(now)
  ? '<div class="notice stale" role="alert">NOTICE</div>' : ''"""


def say_how_to_set(what: str, *settings: str) -> None:
    gr.HTML(_UNSET(what=what, settings=settings))


def say_how_to_set_llm() -> None:
    say_how_to_set(
        "a chat model, run here or by an OpenAI-compatible server",
        "llm.model=<folder or hub id>",
        "llm.model=<name> llm.base_url=http://localhost:8000/v1",
    )


def on(
    triggers: Sequence[Any],
    action: Callable[..., Any],
    inputs: Any = None,
    outputs: Any = None,
    **options: Any,
) -> Any:
    """`gr.on`, where a `UserError` or a full disk is shown and leaves the page as it was."""

    @functools.wraps(action)
    def guarded(*values: Any) -> Any:
        try:
            return action(*values)
        except (UserError, OSError) as error:
            warn(error)
            return gr.skip()

    @functools.wraps(action)
    def guarded_steps(*values: Any) -> Iterator[Any]:
        try:
            yield from action(*values)
        except (UserError, OSError) as error:
            warn(error)
            yield gr.skip()

    function = guarded_steps if inspect.isgeneratorfunction(action) else guarded
    return gr.on(triggers, function, inputs, outputs, api_visibility="private", **options)


def warn(cause: object) -> None:
    gr.Warning(str(escape(cause)), duration=20, title="Not done")  # which takes HTML


def stale_notice(boxes: Sequence[Any], notice: str) -> gr.JSON:
    """A notice above a result, for as long as `boxes` differ from what the result was made from.

    The event that makes the result sets the returned component to `{"values": <the boxes' values>}`.
    """
    sent, shown = gr.JSON(visible=False), gr.HTML()
    changes = [component.change for component in (sent, *boxes)]
    gr.on(changes, None, [sent, *boxes], shown, js=_STALE.replace("NOTICE", notice), show_progress="hidden")
    return sent


def encoding_menu(usual: str) -> gr.Dropdown:
    choices = [(label, name) for name, label in ({usual: usual} | ENCODINGS).items()]
    return gr.Dropdown(choices, value=usual, label="The file's encoding", filterable=False, min_width=200)


def as_typed(value: Any) -> Any:
    """The same for a value and for what a browser gives back of it."""
    if isinstance(value, list):
        return sorted(value)
    if isinstance(value, str) or value is None:
        return (value or "").replace("\r\n", "\n").replace("\r", "\n").strip()
    return value


def within(text: str | None, limit: int, what: str) -> str:
    """A text box's text. A box's own `max_length` would cut what is pasted, and not say so."""
    if len(text := (text or "").strip()) > limit:
        raise UserError(f"{what} has {len(text):,} characters, and the limit is {limit:,}")
    return text
