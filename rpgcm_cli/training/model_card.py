"""An export's README.md, as the Hugging Face hub reads it. It is made to be published."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import ModelCard, ModelCardData

from runkit.metrics.results import Result, markdown, report

_HEADS = {  # the Auto class, and the hub's name for the task
    "masks": ("MaskedLM", "fill-mask"),
    "loan": ("MaskedLM", "fill-mask"),
    "chat": ("CausalLM", "text-generation"),
    "classes": ("SequenceClassification", "text-classification"),
    "choices": ("MultipleChoice", "multiple-choice"),
    "spans": ("TokenClassification", "token-classification"),
    "marks": ("TokenClassification", "token-classification"),
}
_LOAD = """from transformers import AutoModelFor{0}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelFor{0}.from_pretrained(folder)"""
_LOAD_EVERGREEN = """from pathlib import Path

from closeread.sources import read_questions
from rpgcm.evergreen.answering import answer

predictions = answer(folder, read_questions(Path("questions.csv")))"""
_INSTALL = " Install `rpgcm` from its repository or its wheel: it is on no package index."
_UNPUBLISHED = {"run_dir", "dry_run", "logger", "showcase", "contents", "paper", "paper_llms", "paper_note"}
_NOT_OF_THE_MODEL = ("train/", "tasks/", "speed/", "memory/", "optimizer/")  # but of its last few steps


def write_card(
    config_file: Path, folder: Path, metrics: Mapping[str, float], results: Sequence[Result] = ()
) -> None:
    """Into `folder`. The settings are the recorded ones: a start that only exports may have others."""
    record = yaml.safe_load(config_file.read_bytes())
    shape = folder / "config.json"
    is_rpgcm = shape.exists() and json.loads(shape.read_bytes())["model_type"] == "rpgcm"
    (folder / "README.md").write_text(str(model_card(record, metrics, results, is_rpgcm)), encoding="utf-8")


def model_card(
    record: Mapping[str, Any], metrics: Mapping[str, float], results: Sequence[Result], is_rpgcm: bool
) -> ModelCard:
    """Whatever a user wrote is inside a code block, where it cannot be read as Markdown or HTML."""
    recipe = record["recipe"]
    base = record["model"]["backbone" if recipe == "pretrain" else "name"]
    on_hub = bool(base and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", base, re.A) and not Path(base).exists())
    title, summary, head = _describe(record)
    auto_class, pipeline = _HEADS[head]
    needs_rpgcm = is_rpgcm or recipe == "evergreen"
    metadata = ModelCardData(
        base_model=base if on_hub else None,
        language=["lzh", "zh"] if needs_rpgcm else None,
        library_name="rpgcm" if needs_rpgcm else "transformers",
        pipeline_tag=pipeline,
        tags=["rpgcm", recipe],
    )
    load = _LOAD_EVERGREEN if recipe == "evergreen" else _LOAD.format(auto_class)
    licence = "None has been chosen. The terms of the base model and of the data may apply."
    if is_rpgcm:
        load = f"import rpgcm  # registers the Auto classes\n{load}"
        licence += " So may those of the fonts and outlines that its glyphs are drawn from."
    settings = _public(_in_force(record))
    data = {key: settings.pop(key) for key in ("task", "data") if key in settings}
    figures = [
        [name, f"{value:,.0f}" if value % 1 == 0 else f"{value:.4g}"]
        for name, value in metrics.items()
        if not name.startswith(_NOT_OF_THE_MODEL)
    ]
    parts = [
        f"# {title}",
        summary,
        "## Loading",
        "`folder` is the folder that holds this file." + (_INSTALL if needs_rpgcm else ""),
        _block("python", load),
        "## Base model",
        _block("text", _public(base)) if base else "None: the encoder was trained from scratch.",
        "## Results",
        *(["Scores are in percent.", markdown(*report(results)[1]).strip()] if results else []),
        "`val/` figures are of data that was held out from training.",
        markdown(["metric", "value"], figures).strip(),
        "## Data",
        _yaml(data),
        "## Settings",
        _yaml(settings),
        "## Licence",
        licence,
    ]
    return ModelCard(f"---\n{metadata.to_yaml()}\n---\n\n" + "\n\n".join(parts) + "\n")


def _describe(record: Mapping[str, Any]) -> tuple[str, str, str]:
    """A title, a sentence, and a key of `_HEADS`."""
    if record["recipe"] == "pretrain":
        summary = "A masked language model for classical Chinese, which reads strokes, glyphs and pinyin."
        return "RPGCM", summary, "masks"
    if record["recipe"] == "finetune":
        task = record["task"]  # the schema keeps its name to a word
        summary = "An encoder with one task's head. `task.json` has its labels and the length of its windows."
        return f"An encoder fine-tuned on `{task['name']}`", summary, task["head"]
    if record["recipe"] == "evergreen":
        return "EVERGREEN", "Answers four-option questions on a classical Chinese passage.", "choices"
    rank = record["lora"]["rank"]
    how = f"LoRA adapters of rank {rank} were trained, and merged in" if rank else "All weights were trained"
    return "A tuned chat model", f"{how}. The loss was on the replies alone.", "chat"


def _in_force(record: Mapping[str, Any]) -> dict[str, Any]:
    """Without the public sources that the user's own files took the place of."""
    data, replaced = record["data"], []
    if data.get("prepared"):
        replaced += [key for key in data if key not in ("prepared", "path", "mix")]
    if data["path"]:
        replaced += ["assets", "sources", "mix", "source", "train_source"]
    if data.get("test"):
        replaced.append("test_source")
    return dict(record) | {
        name: {key: value for key, value in record[name].items() if key not in replaced}
        for name in ("task", "data")
        if name in record
    }


def _public(value: Any) -> Any:
    """A path that leaves the working directory keeps only its name, and an address loses any credentials."""
    if isinstance(value, dict):
        return {key: _public(item) for key, item in value.items() if key not in _UNPUBLISHED}
    if isinstance(value, list):
        return [_public(item) for item in value]
    if not isinstance(value, str):
        return value
    if re.match(r"(/|~\w*/|\.\./|file:).", value):
        return f".../{Path(value).name}"
    return re.sub(r"^([\w+]+://)(?:[^/]*@)?([^?#]*).*", r"\1\2", value)


def _yaml(values: Mapping[str, Any]) -> str:
    return _block("yaml", yaml.safe_dump(values, allow_unicode=True, sort_keys=False).strip())


def _block(language: str, text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`{2,}", text)), default=2))
    return f"{fence}{language}\n{text}\n{fence}"
