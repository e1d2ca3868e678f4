"""`evaluate.py task=kristeva`: an LLM's accuracy by type of question, beside that of people."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import mean

from closeread.answers import extract_answer
from closeread.kristeva.agreement import alpha
from closeread.kristeva.harness import FOLDER, export_tasks
from closeread.kristeva.kinds import FAMILIES, TYPES
from closeread.kristeva.protocol import prompt, read_answer
from closeread.kristeva.reviewed import read_reviewed
from closeread.llm import Reply
from closeread.questions import Question
from rpgcm_cli.llms import open_llm
from rpgcm_cli.schemas.kristeva import KristevaConfig
from rpgcm_cli.scoring.publishing import publish, scoring_run
from rpgcm_cli.scoring.rivals import Rivals
from rpgcm_cli.scoring.unanswered import Unanswered
from runkit.errors import UserError
from runkit.files.cache import fingerprint
from runkit.files.splits import at_most
from runkit.metrics.results import Result, markdown, report
from runkit.predictions import Outcome, Prediction

log = logging.getLogger(__name__)

_FEWEST_ESSAYS = 20  # to resample. Fewer give too narrow an interval, and one gives none
_SUBSETS = {"all": tuple(TYPES), **FAMILIES} | {kind.lower(): (kind,) for kind in TYPES}

Scored = Sequence[tuple[Question, Prediction]]


def kristeva(config: KristevaConfig) -> dict[str, float]:
    """Replies are cached as they come, so the same command goes on after a kill. Returns the metrics."""
    task, path = config.task, config.data.path
    if path is None:
        raise UserError(f"task={task.name}: set data.path to the run_dir of prepare.py job=kristeva")
    reviewed = read_reviewed(path, task.min_reviewers, task.drop_dependents, config.encoding)
    counts = {name: count for name, count in reviewed.counts.items() if count}
    told = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items())
    if not reviewed.questions:
        raise UserError(f"{path}: the reviews leave no question to score ({told})")
    log.info("Reviews: %s", told)
    questions = _grouped(reviewed.questions, config.data.max_test)
    rivals = Rivals(config.against, [task.name])
    rivals.on(task.name, [Prediction(q.id, q.group, q.answer, "") for q in questions])
    people, others = _people(questions, reviewed.answers)
    others |= {f"reviews/{name}_n": count for name, count in counts.items()}
    prompts = [prompt(question.passage, question.stem, question.options) for question in questions]
    if config.dry_run:
        log.info("%d questions would be asked, such as:\n\n%s", len(questions), prompts[0])
        if people:
            log.info("\n%s", markdown(*report(people)[1]))
        return {"n": len(questions)} | others

    asker = open_llm(config.llm, config.seed, config.run_dir)
    with scoring_run(config) as run:
        export_tasks(run.folder / FOLDER, task.name, questions, config.llm.max_tokens)
        replies = asker.ask(prompts)
        scored = [(q, _judge(q, reply)) for q, reply in zip(questions, replies, strict=True)]
        unanswered = Unanswered([row for _, row in scored])
        unanswered.refuse_if_nearly_all(task.name)
        results = [*map(rivals.beside, _results(config, scored))]
        if seen := [pair for pair in scored if pair[0].signature in reviewed.answers]:
            results += [_result(f"{task.name}_seen", seen, "the model, on what people answered"), *people]
        others |= unanswered.metrics
        others["lenient_accuracy"] = mean(map(_is_right_in_any_form, questions, replies))
        metrics = publish(run.folder, run.loggers, results, others | asker.usage)
    if unanswered.counts["unreadable"]:
        log.info("With answers that are not JSON read too, it is %.1f", 100 * others["lenient_accuracy"])
    unanswered.advise()
    log.info("The table, the replies and a task folder for lm-eval are in %s", run.folder)
    return metrics


def _grouped(questions: Sequence[Question], limit: int | None) -> list[Question]:
    """By essay, or singly. A group is named by its contents, so `against` notices an edited question."""
    questions = at_most(
        [replace(question, assigned_group=question.signature) for question in questions], limit
    )
    essays: dict[str, list[str]] = {}
    for question in questions:
        essays.setdefault(question.tags.get("essay", ""), []).append(question.signature)
    if len(essays) < _FEWEST_ESSAYS:
        return list(questions)
    groups = {essay: fingerprint(signatures) for essay, signatures in essays.items()}
    return [
        replace(question, assigned_group=groups[question.tags.get("essay", "")]) for question in questions
    ]


def _judge(question: Question, reply: Reply) -> Prediction:
    answer = read_answer(reply.text, question.options)
    details = {**question.tags, "reply": reply.text}
    if not answer:
        details["unanswered"] = "unreadable" if reply.status == "complete" else reply.status
    return Prediction(
        question.id or question.signature, question.group, question.answer, answer or "", details
    )


def _is_right_in_any_form(question: Question, reply: Reply) -> bool:
    answer = read_answer(reply.text, question.options) or extract_answer(
        reply.text, len(question.options), multiple=False, cut=reply.status == "cut", texts=question.options
    )
    return answer == question.answer


def _subsets(name: str, scored: Scored) -> Iterator[tuple[str, Result]]:
    for subset, kinds in _SUBSETS.items():
        if part := [pair for pair in scored if pair[0].tags["type"] in kinds]:
            own = name if subset == "all" else f"{name}_{subset}"
            yield subset, _result(own, part, TYPES.get(subset.upper(), ""))


def _result(name: str, scored: Scored, *notes: str) -> Result:
    rows = [row for _, row in scored]
    note = "; ".join(filter(None, [*notes, *Unanswered(rows).notes]))
    baselines = {
        "chance": mean(1 / len(question.options) for question, _ in scored),
        "longest": mean(_longest_is_right(question) for question, _ in scored),
    }
    return Result(Outcome(name, "accuracy", [rows]), ["accuracy"], baselines, note=note)


def _longest_is_right(question: Question) -> float:
    """What choosing the longest option earns, with a tie shared out."""
    lengths = [len(option) for option in question.options]
    return (lengths[ord(question.answer) - ord("A")] == max(lengths)) / lengths.count(max(lengths))


def _results(config: KristevaConfig, scored: Scored) -> list[Result]:
    paper = config.task.paper or {}
    whole, *parts = (
        replace(result, paper=paper.get(subset, {})) for subset, result in _subsets(config.task.name, scored)
    )
    by_essay = any(question.group != question.signature for question, _ in scored)
    notes = [whole.note, "intervals by essay" if by_essay else "intervals take questions as independent"]
    if config.data.max_test:
        notes.append("scored on a sample")
    if paper:
        notes.append("the paper's figures are on its own questions")
    return [replace(whole, note="; ".join(filter(None, notes))), *parts]


def _people(
    questions: Sequence[Question], answers: Mapping[str, Mapping[str, str]]
) -> tuple[list[Result], dict[str, float]]:
    """All their answers pooled, and each person's; and their agreement. People are numbered by name."""
    given = [(q, answers[q.signature]) for q in questions if q.signature in answers]
    names = sorted({name for _, chosen in given for name in chosen})

    def rows(*among: str) -> Scored:
        return [
            (q, Prediction(q.id or q.signature, q.signature, q.answer, chosen[name]))
            for q, chosen in given
            for name in among
            if name in chosen
        ]

    results = [result for _, result in _subsets("people", rows(*names))]
    results += [_result(f"person_{number}", rows(name)) for number, name in enumerate(names, 1)]
    teams = {"people/alpha": names} | {
        f"people/alpha_{a + 1}_{b + 1}": [names[a], names[b]] for a, b in combinations(range(len(names)), 2)
    }
    figures: dict[str, float] = {}
    for key, team in teams.items():
        units = [[chosen[name] for name in team if name in chosen] for _, chosen in given]
        if (value := alpha(units)) is not None:
            figures |= {key: value, f"{key}_n": sum(len(unit) > 1 for unit in units)}
    if "people/alpha" in figures:
        note = f"Krippendorff's alpha {figures['people/alpha']:.3f}, on {figures['people/alpha_n']} questions"
        results[0] = replace(results[0], note=note)
    return results, figures
