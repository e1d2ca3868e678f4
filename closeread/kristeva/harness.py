"""Questions as a folder of tasks for lm-eval: one for each type, in groups."""

import inspect
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import yaml

from closeread.kristeva import protocol
from closeread.kristeva.kinds import FAMILIES
from closeread.questions import Question
from runkit.files.atomic import write_whole
from runkit.files.records import json_lines

FORMAT_VERSION = 1
FOLDER = "lm-eval"
_FUNCTIONS = """custom_dataset: !function protocol.load_questions
process_results: !function protocol.process_results
"""
_METRICS = {"acc": True, "unreadable": False}  # and whether higher is better
# "from closeread.han import HAN", or the same with its names in brackets
_OWN_IMPORT = re.compile(r"^from (closeread\.[\w.]+) import (?:\([^)]*\)|.*)$", re.M)


def export_tasks(folder: Path, name: str, questions: Sequence[Question], max_tokens: int = 512) -> None:
    """The group `name` has them all. The folder needs only lm-eval, and may be moved."""
    rows = [
        {"format_version": FORMAT_VERSION, "id": q.id, "type": q.tags["type"], "answer": q.answer}
        | {"options": q.options, "prompt": protocol.prompt(q.passage, q.stem, q.options)}
        for q in questions
    ]
    files = {"prompts.jsonl": json_lines(rows)}
    present, groups = {row["type"] for row in rows}, []
    for family, kinds in FAMILIES.items():
        if tasks := {f"{name}_{kind.lower()}": kind for kind in kinds if kind in present}:
            files |= {f"{task}.yaml": _task(task, kind, max_tokens) for task, kind in tasks.items()}
            groups.append(group := f"{name}_{family}")
            files[f"{group}.yaml"] = _group(group, list(tasks))
    files[f"{name}.yaml"] = _group(name, groups)
    files["protocol.py"] = _standalone(protocol.__name__, set())
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        write_whole(folder / file, text)
    remove_tasks(folder, name, keep=files)


def remove_tasks(folder: Path, name: str, keep: Collection[str] = ()) -> None:
    """Delete what `export_tasks` may have written. The user's own files stay, such as lm-eval's results."""
    parts = [*FAMILIES, *(kind.lower() for kinds in FAMILIES.values() for kind in kinds)]
    for file in ("protocol.py", "prompts.jsonl", f"{name}.yaml", *(f"{name}_{part}.yaml" for part in parts)):
        if file not in keep:
            (folder / file).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()  # only if it is empty


def _standalone(module: str, written: set[str]) -> str:
    """Its source, with each of our modules in place of the first line that imports from it."""
    if module in written:
        return ""
    written.add(module)
    source = inspect.getsource(import_module(module))
    return _OWN_IMPORT.sub(lambda line: _standalone(line[1], written), source)


def _task(name: str, kind: str, max_tokens: int) -> str:
    settings = {
        "task": name,
        "dataset_kwargs": {"question_type": kind},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "prompt",  # a column's name, so that no template engine sees the text
        "doc_to_target": "answer",
        "num_fewshot": 0,
        # Left out, `until` would end a reply at its first blank line.
        "generation_kwargs": {"until": [], "do_sample": False, "temperature": 0, "max_gen_toks": max_tokens},
        "metric_list": [
            {"metric": metric, "aggregation": "mean", "higher_is_better": better}
            for metric, better in _METRICS.items()
        ],
        "metadata": {"version": FORMAT_VERSION},
    }
    return yaml.safe_dump(settings, sort_keys=False) + _FUNCTIONS


def _group(name: str, members: list[str]) -> str:
    pooled = [{"metric": metric, "aggregation": "mean", "weight_by_size": True} for metric in _METRICS]
    settings = {"group": name, "task": members, "aggregate_metric_list": pooled}
    return yaml.safe_dump(settings | {"metadata": {"version": FORMAT_VERSION}}, sort_keys=False)
