"""The CRISIS builder, from its sources to three question files and a data card."""

import filecmp
import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from closeread.crisis import augmenting, difficulty
from closeread.crisis.card import card
from closeread.crisis.duplicates import deduplicate
from closeread.crisis.merging import Source, exclude, merge
from closeread.crisis.periods import PERIODS, dated
from closeread.crisis.perplexity import with_deciles
from closeread.crisis.plots import draw
from closeread.crisis.selection import select
from closeread.crisis.splitting import LETTERS, balance, split
from closeread.ledger import DROPPED, Ledger
from closeread.llm import side_by_side
from closeread.options import keeps_its_order
from closeread.questions import Question, write_questions
from closeread.sources import read_questions
from rpgcm_cli.data_sources import locate_source, question_files
from rpgcm_cli.llms import open_llm
from rpgcm_cli.schemas.crisis import BuildCrisisConfig, PublicSource
from runkit.errors import UserError
from runkit.files.atomic import write_whole
from runkit.files.cache import fingerprint
from runkit.files.splits import at_most
from runkit.files.text_files import UTF8
from runkit.runs.run_folder import open_run, write_metrics

log = logging.getLogger(__name__)

CARD, METRICS = "README.md", "metrics.json"
Parts = dict[str, list[Question]]


def build_crisis(config: BuildCrisisConfig) -> dict[str, float]:
    """Replies are cached, and the other stages take seconds and repeat exactly. Returns the metrics."""
    sources, excluded_files = _sources(config), _excluded(config)
    for file in (*(source.file for source in sources), *excluded_files):
        if file.parent.resolve() == config.run_dir.resolve():
            raise UserError(f"{file}: is in run_dir, where the new set is written: use another run_dir")
    encoding = config.encoding if isinstance(config.data.exclude, Path) else UTF8
    excluded = [question for file in excluded_files for question in read_questions(file, encoding)]
    ledger = Ledger()
    if config.dry_run:
        parts, metrics = _choose(config, sources, excluded, ledger)
        return ledger.metrics | metrics | _estimate(config, _joined(parts))

    # A finished build keeps all its files until the new one is ready.
    is_new = not (config.run_dir / METRICS).exists()
    with open_run(config.run_dir, config.model_dump(mode="json"), (), record=is_new):
        try:
            parts, metrics = _choose(config, sources, excluded, ledger)
            metrics |= _estimate(config, _joined(parts))
            questions, usage = _annotate(config, _joined(parts), ledger)
        finally:  # it is wanted most where nothing was left
            if is_new:
                ledger.write(config.run_dir)
        finished = {question.id: dated(question) for question in with_deciles(questions)}
        parts = {name: [finished[question.id] for question in part] for name, part in parts.items()}
        _write(config, parts, excluded, ledger)
        metrics = _figures(parts) | ledger.metrics | metrics | usage
        write_metrics(config.run_dir, metrics)
    ledger.warn_of_failures()
    log.info("%d questions and their data card, %s, are in %s", len(finished), CARD, config.run_dir)
    return metrics


def _sources(config: BuildCrisisConfig) -> list[Source]:
    """The user's own come first, so that theirs is the copy that stays."""
    own = question_files(config.data.path) if config.data.path else []
    sources = [Source(file, encoding=config.encoding) for file in own]
    for key in config.chosen:
        public = config.sources[key]
        sources += [
            Source(file, public.name, public.reader) for file in _files(public, f"sources.{key}.path")
        ]
    return sources


def _excluded(config: BuildCrisisConfig) -> list[Path]:
    if isinstance(path := config.data.exclude, Path):
        return question_files(path)
    return _files(config.crisis, "data.exclude, which may be null") if path else []


def _files(source: PublicSource, key: str) -> list[Path]:
    try:
        folder = locate_source(source, source.path)
    except UserError as error:
        raise UserError(f"{error} The key for a local copy is {key}.") from error
    if not folder.is_dir():
        return [folder]
    found = {pattern: sorted(folder.glob(pattern)) for pattern in source.files}
    if missing := [pattern for pattern, files in found.items() if not files]:
        raise UserError(f"{folder}: has no {missing[0]}, which {source.name} has in {source.folder}")
    return [file for files in found.values() for file in files]


def _choose(
    config: BuildCrisisConfig, sources: Sequence[Source], excluded: Sequence[Question], ledger: Ledger
) -> tuple[Parts, dict[str, float]]:
    """The stages that need no model."""
    questions = merge(sources, ledger)
    read = Counter(question.tags["source"] for question in questions)
    metrics: dict[str, float] = {f"source/{name}/read_n": count for name, count in read.items()}
    if excluded:
        questions = exclude(questions, excluded, ledger)
        lost = read - Counter(question.tags["source"] for question in questions)
        metrics |= {f"source/{name}/overlapping_n": lost[name] for name in read}
        log.info("  overlapping: %s", ", ".join(f"{name} {lost[name]:,} of {read[name]:,}" for name in read))
    if not (questions := select(questions, config.drop, ledger)):
        is_written = not (config.dry_run or (config.run_dir / METRICS).exists())
        where = f"{config.run_dir / DROPPED} says" if is_written else "the counts above say"
        raise UserError(f"no question is left: {where} why, and drop and data.exclude set the rules")
    questions = deduplicate(questions, ledger)
    if config.data.max_questions:
        sample = {question.id for question in at_most(questions, config.data.max_questions)}
        for question in questions:
            if question.id not in sample:
                ledger.drop("sample", question.place, "over data.max_questions")
        questions = [question for question in questions if question.id in sample]
        ledger.close("sample", len(questions))
    parts = split(questions, config.split.dev, config.split.test, config.seed)
    metrics["balance/fixed_n"] = sum(map(keeps_its_order, questions))
    return {name: balance(part, config.seed) for name, part in parts.items()}, metrics


def _estimate(config: BuildCrisisConfig, questions: Sequence[Question]) -> dict[str, float]:
    tokens = config.llm.max_tokens if config.llm else augmenting.TRANSLATION_TOKENS
    prompts = {kind: augmenting.prompts(questions, kind, tokens) for kind in augmenting.KINDS}
    prompts = {"difficulty": list(map(difficulty.prompt, questions))} | prompts
    calls = {kind: len(texts) for kind, texts in prompts.items() if kind in config.annotate}
    if not calls:
        return {}
    characters = sum(len(text) for kind in calls for text in prompts[kind])
    log.info(
        "The LLM gets %s calls (%s) with %s characters, less what is cached. "
        "A reply that is not the JSON asked for costs one more.",
        *(f"{sum(calls.values()):,}", ", ".join(f"{k} {n:,}" for k, n in calls.items()), f"{characters:,}"),
    )
    return {"estimate/calls": sum(calls.values()), "estimate/prompt_characters": characters}


def _annotate(
    config: BuildCrisisConfig, questions: list[Question], ledger: Ledger
) -> tuple[list[Question], dict[str, float]]:
    if config.llm is None or not config.annotate:
        return questions, {}
    llm = open_llm(config.llm, config.seed, config.run_dir)

    def add(kind: str) -> None:
        if kind == "difficulty":
            questions[:] = difficulty.rate(questions, llm, ledger)
        else:
            questions[:] = augmenting.augment(questions, kind, llm, ledger)

    side_by_side(partial(add, kind) for kind in ("difficulty", *augmenting.KINDS) if kind in config.annotate)
    return questions, llm.usage


def _write(config: BuildCrisisConfig, parts: Parts, excluded: Sequence[Question], ledger: Ledger) -> None:
    """A file that differs from its new version may have been corrected by hand, so `previous/` keeps it."""
    with TemporaryDirectory(dir=config.run_dir, prefix=".new-") as scratch:
        new = Path(scratch)
        for name, part in parts.items():
            write_questions(new / f"{name}.jsonl", part)
        write_whole(new / CARD, card(parts, ledger, _notes(config, len(excluded), _joined(parts))))
        settings = yaml.safe_dump(config.model_dump(mode="json"), allow_unicode=True, sort_keys=False)
        write_whole(new / "config.yaml", settings)
        (config.run_dir / METRICS).unlink(missing_ok=True)
        ledger.write(config.run_dir)
        for file in sorted(new.iterdir()):
            if (old := config.run_dir / file.name).exists() and not filecmp.cmp(old, file, shallow=False):
                kept = config.run_dir / "previous" / f"{old.stem}-{fingerprint(old.read_bytes())}{old.suffix}"
                kept.parent.mkdir(exist_ok=True)
                shutil.copy2(old, kept)
                log.info("The earlier %s is now %s", old.name, kept)
            file.replace(old)
    draw(config.run_dir, _joined(parts), excluded)


def _notes(config: BuildCrisisConfig, excluded: int, questions: Sequence[Question]) -> list[str]:
    notes = ["Read: your own files."] if config.data.path else []
    for source in (config.sources[key] for key in config.chosen):
        where = "a local copy" if source.path else f"<{source.git}> at {source.commit[:7]}"
        notes.append(f"Read: {source.name}, from {where}.")
    if path := config.data.exclude:
        name = f"`{path.name}`" if isinstance(path, Path) else config.crisis.name
        notes.append(f"Excluded: whatever overlaps the {excluded:,} questions of {name}.")
    else:
        notes.append("Nothing was excluded, so this set may hold CRISIS's test questions.")
    if config.llm and config.annotate:
        notes.append(f"Asked of `{config.llm.model}`: {', '.join(config.annotate)}.")
    if any(question.tags.get("difficulty_from") == difficulty.STATED for question in questions):
        notes.append(
            "Difficulty is from the chances that the model stated, since it gave no log-probabilities."
        )
    if skipped := [kind for kind in ("difficulty", *augmenting.KINDS) if kind not in config.annotate]:
        notes.append(f"Switched off, and present only where a source gave them: {', '.join(skipped)}.")
    return notes


def _figures(parts: Parts) -> dict[str, float]:
    questions = _joined(parts)
    figures: dict[str, float] = {"n": len(questions)}
    for prefix, part in {"": questions, **{f"{name}/": part for name, part in parts.items()}}.items():
        answers = Counter(question.answer for question in part)
        figures[f"{prefix}n"] = len(part)
        figures |= {f"{prefix}answer_{letter}_share": answers[letter] / len(part) for letter in LETTERS}
    for tag, values in (("difficulty", dict.fromkeys(difficulty.LEVELS)), ("period", PERIODS)):
        counts = Counter(question.tags.get(tag) for question in questions)
        figures |= {f"{tag}/{value}_n": counts[value] for value in values}
    return figures


def _joined(parts: Mapping[str, Sequence[Question]]) -> list[Question]:
    return [question for part in parts.values() for question in part]
