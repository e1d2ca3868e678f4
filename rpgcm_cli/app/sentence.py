"""A sentence as RPGCM sees it."""

import base64
import io
import re
from functools import cache
from typing import Any

import gradio as gr

from rpgcm_cli.app.resources import Resources
from rpgcm_cli.app.widgets import on, say_how_to_set, template, within
from runkit.errors import UserError

PURPOSE = "See a sentence's pieces, glyphs, readings, fusion weights and attention, and have its gaps filled."
MAX_CHARACTERS = 64
_MASK, _MEAN = "[MASK]", "mean"
# As people and input methods type it: [mask], 【MASK】, ［ＭＡＳＫ］, <mask>.
_TYPED_MASK = re.compile(r"[\[［【〔「<＜《]\s*[mｍ][aａ][sｓ][kｋ]\s*[\]］】〕」>＞》]", re.IGNORECASE)

_FILLED = template("""
{% for candidates in masks %}
<div class="candidates"><span class="quiet">[MASK] {{ loop.index }}</span>
  {% for character, probability in candidates %}
  <span class="card"><b lang="zh">{{ character }}</b> {{ "%.1f" % (100 * probability) }}%</span>
  {% endfor %}
</div>
{% endfor %}
<h3>Pieces</h3>
<p class="quiet">
{% if by_character %}A column for each character.
{% else %}A column for each piece, with its own strokes in red.{% endif %}
  Only Chinese characters have strokes and readings.
  The bars weigh piece (blue), glyph (red) and pinyin (yellow).</p>
{% if blanks %}
<ul class="quiet blanks">{% for cause in blanks %}<li>{{ cause }}</li>{% endfor %}</ul>
{% endif %}
<div class="wide">
  <img alt="The sentence's pieces" width="{{ width }}" src="data:image/png;base64,{{ png }}">
</div>
<h3>Attention</h3>
<p class="quiet">A row is where one character looks, and adds up to 1. Point at a cell for its weight.</p>
""")
_ATTENTION = template("""
<div class="wide"><table class="attention" lang="zh">
<tr><td></td>{% for label in labels %}<th class="{{ 'token' if label[1:] }}">{{ label }}</th>{% endfor %}</tr>
{% for row in weights %}
{% set query = labels[loop.index0] %}
<tr><th>{{ query }}</th>{% for weight in row %}<td title="{{ query }} → {{ labels[loop.index0] }}: {{
  '%.3f' % weight }}" style="--share:{{ '%.2f' % (weight / most) ** 0.5 }}"></td>{% endfor %}</tr>
{% endfor %}
</table></div>
""")


def build(resources: Resources) -> None:
    if (name := resources.config.model.name) is None:
        return say_how_to_set("a pretrained RPGCM", "model.name=outputs/demo/model")
    with gr.Row(elem_classes="level"):
        box = gr.Textbox(
            "學而時習之，不亦[MASK]乎？",
            label="Sentence",
            info=f"Up to {MAX_CHARACTERS} characters. {_MASK} is a gap of one character.",
            max_lines=1,
            scale=6,
        )
        show = gr.Button("Show", variant="primary", scale=0, min_width=90)
    pieces = gr.HTML()
    with gr.Row(visible=False, elem_classes="narrow") as choices:
        layer = gr.Dropdown([_MEAN], label="Layer", allow_custom_value=True)
        head = gr.Dropdown([_MEAN], label="Head", allow_custom_value=True)
    attention = gr.HTML()
    shown = gr.Textbox(visible=False)

    def look(text: str, *chosen: str) -> tuple[Any, ...]:
        text = _checked(text)
        config = _load(name)[0].config
        counts = config.num_hidden_layers, config.num_attention_heads
        menus = [gr.update(choices=[_MEAN, *map(str, range(count))]) for count in counts]
        return _pieces(name, text), _attention(name, text, *chosen), text, gr.update(visible=True), *menus

    def attend(text: str, *chosen: str) -> str:
        return _attention(name, _checked(text), *chosen)

    turn = {"concurrency_id": "encoder"}  # attention is read by hooks on the one model
    outputs = [pieces, attention, shown, choices, layer, head]
    on([show.click, box.submit], look, [box, layer, head], outputs, show_progress_on=box, **turn)
    on(
        [layer.change, head.change],
        attend,
        [shown, layer, head],
        attention,
        trigger_mode="always_last",
        **turn,
    )


def _checked(text: str) -> str:
    text = _TYPED_MASK.sub(_MASK, text)
    if not within(text.replace(_MASK, "_"), MAX_CHARACTERS, "The sentence"):
        raise UserError("Type a sentence first")
    return text.strip()


@cache
def _load(name: str) -> tuple[Any, Any]:
    from rpgcm.encoders import quiet_transformers
    from rpgcm.inference import load_export

    quiet_transformers()
    return load_export(name)


def _pieces(name: str, text: str) -> str:
    from rpgcm.inference import check_length, rank_characters
    from rpgcm.picture import draw_sentence, undrawn

    model, tokenizer = _load(name)
    check_length(model, tokenizer(text))
    masks = rank_characters(model, tokenizer, text) if _MASK in text else []
    figure, png = draw_sentence(model, tokenizer, text), io.BytesIO()
    figure.savefig(png, format="png")
    return _FILLED(
        masks=masks,
        by_character=model.config.by_character,
        blanks=dict.fromkeys(map(_why_blank, undrawn(model, tokenizer, text))),
        png=base64.b64encode(png.getvalue()).decode(),
        width=int(90 * figure.get_figwidth()),
    )


def _why_blank(character: str) -> str:
    if character == _MASK:
        return f"The column of {_MASK} is blank: a gap's glyph and readings are hidden from the model."
    if character.isspace():
        return "A space has a blank column."
    codes = " ".join(f"U+{ord(point):04X}" for point in character)
    return f"{character} ({codes}) is blank: the model has no picture of it. It may take several columns."


def _attention(name: str, text: str, layer: str, head: str) -> str:
    from rpgcm.inference import character_attention

    labels, weights = character_attention(*_load(name), text)
    for kind, choice in (("layer", layer), ("head", head)):
        if choice != _MEAN and choice not in map(str, range(len(weights))):
            raise UserError(f"Choose a {kind} from 0 to {len(weights) - 1}, or the {_MEAN}")
        weights = weights.mean(0) if choice == _MEAN else weights[int(choice)]
    return _ATTENTION(labels=labels, weights=weights.tolist(), most=float(weights.max()))
