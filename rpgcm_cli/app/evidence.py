"""A question on a passage, and all that led VIRTUAL to its answer."""

from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

import gradio as gr

from closeread.options import read_options
from closeread.passages import Unit, parts
from closeread.questions import Question
from closeread.solving import Solution
from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.widgets import on, say_how_to_set_llm, stale_notice, template, within
from runkit.errors import UserError

PURPOSE = (
    "Ask a multiple-choice question of a passage, and see the evidence that VIRTUAL finds for each option."
)
MAX_CHARACTERS = 10_000  # of each box
# The passage is from the Han Feizi. The question is model-written.
_PASSAGE = "宋人有耕田者。田中有株，兔走触株，折颈而死。因释其耒而守株，冀复得兔。兔不可复得，而身为宋国笑。"
_STEM = "下列对文章的理解，不正确的一项是"
_OPTIONS = """兔子撞上树桩，折断脖子死了。
宋人放下农具守着树桩，希望再得到兔子。
宋人后来又得到了兔子，受到宋国人的称赞。"""
_UNANSWERED = {
    "unreadable": "no reply names an option",
    "cut": "the replies were cut short: raise llm.max_tokens",
    "failed": "the calls failed",
}

_REPORT = template("""
{% macro quoted(claim) %}{% for quote in claim.quotes %}
<div class="quote">
  <span class="quiet">{{ quote.side }} {{ quote.position + 1 }}</span>
  <span class="text">{{ quote.text }}</span><span class="quiet">{{ "%.2f" % quote.distance }}</span>
</div>
{% else %}<p class="quiet">Nothing in the passage is like it.</p>{% endfor %}{% endmacro %}
{% if tied %}
<h2>A tie between {{ tied | join(" and ") }}</h2>
<p class="notice">They have equally many votes. A score would count {{ answer }}, the earliest vote.</p>
{% else %}
<h2>{{ "Answer: " ~ answer if answer else "No answer: " ~ cause }}</h2>
{% endif %}
{% if untranslated %}
<p class="notice">The translation failed ({{ untranslated }}), so the evidence is from the passage alone.
  Ask again, or give a translation.</p>
{% endif %}
<p class="quiet">
{% if asks_for_wrong %}The question asks for the wrong option. {% endif %}
{% if votes %}Votes: {% for ballot in votes %}{{ ballot.vote or "none" }} in the order {{ ballot.order }}{{
  "." if loop.last else ", " }}{% endfor %}{% endif %}
</p>
<div class="columns"><div>
{% for side, parts in sides.items() %}
<p class="quiet">{{ side | capitalize }}, with the options that cite each part</p>
<div class="card text">{% for part, letters in parts %}{% if letters %}<mark>{{ part }}</mark><sup>{{
  letters }}</sup>{% else %}{{ part }}{% endif %}{% endfor %}</div>
{% endfor %}
{% if evidence.notes %}<p class="quiet">Notes</p>{% endif %}
{% for word, note in evidence.notes.items() %}<div class="text"><b>{{ word }}</b> {{ note }}</div>{% endfor %}
{% for title, call in calls %}
<details><summary>{{ title }}</summary>
  <div class="card text">{{ call.prompt }}</div>
  <div class="card text">{{ call.get("error", call.reply) }}</div>
</details>
{% endfor %}
</div><div>
<p class="quiet">Each option's evidence, with its distance from 0 to 2</p>
{% for letter, option in evidence.options | lettered %}
<div class="card claim {{ 'right' if letter == answer and not tied }}">
  <div class="text stem">{{ letter }}. {{ option.text }}</div>
  {{ quoted(option) }}
  {% for verdict in verdicts.get(letter, []) %}
  <div class="verdict"><span class="text">{{ verdict.clause }}</span>
    <b>{{ {1: "holds", 0: "does not hold", none: "no verdict"}[verdict.holds] }}</b></div>
  {% endfor %}
  {% if option.clauses %}<details><summary>Clause by clause</summary>
    {% for clause in option.clauses %}
    <div class="text stem">{{ clause.text }}</div>{{ quoted(clause) }}
    {% endfor %}
  </details>{% endif %}
</div>
{% endfor %}
</div></div>
""")


def build(resources: Resources) -> None:
    if resources.config.llm is None:
        return say_how_to_set_llm()
    with gr.Row():
        with gr.Column():
            passage = gr.Textbox(_PASSAGE, label="Passage", lines=3, max_lines=12, autoscroll=False)
            translation = gr.Textbox(label="Translation into modern Chinese, if you have one", max_lines=12)
        with gr.Column():
            stem = gr.Textbox(_STEM, label="Question")
            options = gr.Textbox(_OPTIONS, label="Options: lettered, or one on each line", lines=3)
    ask = gr.Button("Ask", variant="primary")
    boxes = [passage, translation, stem, options]
    asked = stale_notice(boxes, "The boxes have changed since this answer. Press Ask for a new one.")
    found = gr.HTML(min_height=60, elem_classes="result")

    def solve(*texts: str) -> tuple[str, dict[str, Any]]:
        question = _question(*texts)
        return report(question, resources.solve(question), resources.config.solver.unit), {"values": texts}

    on([ask.click], solve, boxes, [found, asked])


def report(question: Question, solution: Solution, unit: Unit) -> str:
    details = solution.details
    texts = {"passage": question.passage, "translation": details.get("translation", question.translation)}
    evidence, calls = details["evidence"], _calls(details)
    sides = {side: list(_marked(side, text, unit, evidence)) for side, text in texts.items() if text}
    errors = [call["error"] for _, call in calls if "error" in call]
    cause = ": ".join([_UNANSWERED.get(solution.unanswered, ""), *errors[:1]])
    shown: dict[str, Any] = {"votes": [], "verdicts": {}, "tied": "", "untranslated": ""} | details
    return _REPORT(**shown, answer=solution.answer, cause=cause, sides=sides, calls=calls)


def _question(*boxes: str) -> Question:
    names = ("The passage", "The translation", "The question", "The list of options")
    passage, translation, stem, lines = map(within, boxes, [MAX_CHARACTERS] * len(names), names)
    options = read_options(lines)
    if not (passage and stem and 2 <= len(options) <= len(ascii_uppercase)):
        raise UserError("Give a passage, a question, and 2 to 26 options")
    return Question("", stem, options, "", passage, translation, place="the question")


def _marked(side: str, text: str, unit: Unit, evidence: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The whole text in parts, each with the letters of the options that cite it."""
    quotes = [
        (letter, quote)
        for letter, option in zip(ascii_uppercase, evidence["options"], strict=False)
        for claim in (option, *option["clauses"])
        for quote in claim["quotes"]
        if quote["side"] == side
    ]
    for position, part in enumerate(parts(text, unit)):
        if side == "passage":
            letters = {letter for letter, quote in quotes if quote["position"] == position}
        else:  # an aligned translation has its source's position, and its own bounds
            letters = {letter for letter, quote in quotes if quote["text"] in part or part in quote["text"]}
        between, _, text = text.partition(part)
        yield between, ""
        yield part, "".join(sorted(letters))
    yield text, ""


def _calls(details: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    calls = [("Call for the kind of question", details["kind"])] if "kind" in details else []
    for letter, verdicts in details.get("verdicts", {}).items():
        calls += [(f"Call on clause {n} of {letter}", verdict) for n, verdict in enumerate(verdicts, 1)]
    return calls + [(f"Call in the order {ballot['order']}", ballot) for ballot in details.get("votes", [])]
