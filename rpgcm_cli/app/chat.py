"""A conversation with the LLM. The browser holds it, and the server writes none of it down."""

import secrets
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gradio as gr

from closeread.chat import Message
from rpgcm_cli.app.background import Job
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.widgets import Updates, on, say_how_to_set_llm, template, within
from runkit.errors import UserError

PURPOSE = "Talk to a chat model, such as one that HR-tuning has trained. The conversation is not stored."
MAX_CHARACTERS = 100_000  # of a whole conversation

Turn = dict[str, str]  # a message, and its reply's text, status and error

_TURNS = template("""
<div class="turns">{% for turn in turns %}
  <div class="card user"><div class="quiet">You</div><div class="text">{{ turn.message }}</div></div>
  <div class="card assistant {{ 'working' if is_live }}">
    <div class="quiet">{{ model }}</div>
    <div class="text">{{ turn.reply }}</div>
    {% if turn.status == "cut" %}
    <div class="quiet">Cut short: raise llm.max_tokens, or start a new chat.</div>
    {% elif turn.status == "failed" %}
    <div class="notice">The reply failed: {{ turn.error }}. Send an empty message to try again.</div>
    {% elif turn.status == "partial" and not is_live %}
    <div class="quiet">Stopped.</div>
    {% endif %}
  </div>
{% else %}<p class="quiet invitation">{{ model }} is listening.</p>{% endfor %}</div>
""")
# In the browser, since only it knows what has been typed since the message was sent.
_TAKE_FROM_THE_BOX = """(taken, box) => {
  document.querySelector(".conversation").scrollTo(0, 0);
  return box.startsWith(taken.text) ? box.slice(taken.text.length) : box;
}"""


def build(resources: Resources) -> None:
    if (llm := resources.config.llm) is None:
        return say_how_to_set_llm()

    def shown(turns: list[Turn], is_live: bool = False) -> str:
        return _TURNS(turns=turns, model=llm.model, is_live=is_live)

    with gr.Column(elem_classes="conversation"), gr.Column(elem_classes="log"):
        earlier, live = gr.HTML(shown([])), gr.HTML()
    history, taken = gr.JSON([], visible=False), gr.JSON(visible=False)
    box = gr.Textbox(label="Message", lines=3, max_lines=12, info="Shift+Enter sends.")
    with gr.Row():
        send = gr.Button("Send", variant="primary", elem_classes="starts")
        stop = gr.Button("Stop", elem_classes="stops")
        clear = gr.Button("New chat", elem_classes="waits")
    with gr.Accordion("System prompt", open=False):
        system = gr.Textbox(label="System prompt", show_label=False, lines=2)

    def at_rest(turns: list[Turn] | None) -> Updates:
        return {earlier: shown(turns or []), live: "", history: turns or []}

    jobs: dict[str | None, Job[Turn, None]] = {}  # by page

    def talk(
        text: str | None, turns: list[Turn] | None, instructions: str | None, request: gr.Request
    ) -> Iterator[Updates]:
        turns, message = list(turns or []), (text or "").strip()
        if not message and turns and not _is_answered(turns[-1]):
            message = turns.pop()["message"]
        messages = _messages(instructions or "", turns, message)
        turn = {"message": message, "reply": "", "status": "partial"}
        job = jobs[request.session_hash] = Job(partial(_reply, resources, messages, turn), turn)
        try:
            sent = {"text": text or "", "time": time.time()}  # so that the same text again is a change
            yield at_rest(turns) | {live: shown([turn], is_live=True), taken: sent}
            for turn in job.watch():
                if job.is_stopping:
                    break
                yield {live: shown([turn], is_live=True), history: [*turns, turn]}
            if not job.is_stopping:
                job.outcome.result()  # which raises what went wrong
            yield at_rest([*turns, job.state])
        finally:
            job.is_stopping = True
            jobs.pop(request.session_hash, None)

    def halt(turns: list[Turn] | None, request: gr.Request) -> Any:
        if request.session_hash not in jobs:  # the app was restarted during the reply
            return at_rest(turns)
        jobs[request.session_hash].is_stopping = True
        return gr.skip()

    outputs, quietly = [earlier, live, history], {"show_progress": "hidden", "concurrency_limit": None}
    on([send.click, box.submit], talk, [box, history, system], [*outputs, taken], **quietly)
    taken.change(None, [taken, box], box, js=_TAKE_FROM_THE_BOX)
    on([stop.click], halt, history, outputs, **quietly)
    on([clear.click], lambda: at_rest([]), None, outputs, **quietly)


def _is_answered(turn: Turn) -> bool:
    return bool(turn["reply"]) and turn["status"] != "failed"


def _messages(instructions: str, turns: list[Turn], message: str) -> list[Message]:
    """A reasoning model is not shown its earlier thoughts."""
    if not message:
        raise UserError("Type a message first")
    pairs = [("system", instructions)] if instructions.strip() else []
    for turn in filter(_is_answered, turns):
        pairs += [("user", turn["message"]), ("assistant", turn["reply"].rpartition("</think>")[2].strip())]
    pairs.append(("user", message))
    within("".join(content for _, content in pairs), MAX_CHARACTERS, "The conversation")
    return [{"role": role, "content": content} for role, content in pairs]


def _reply(resources: Resources, messages: list[Message], turn: Turn, report: Callable[[Turn], None]) -> None:
    try:
        with resources.asker() as asker:
            for reply in asker.stream(messages, seed=secrets.randbits(31)):
                report(turn | {"reply": reply.text, "status": reply.status, "error": reply.error})
    except UserError as error:
        report(turn | {"status": "failed", "error": str(error)})
