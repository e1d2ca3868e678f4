"""Scoring an LLM on multiple-choice questions, where only the exact set of right options counts."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean

from closeread.questions import Question
from closeread.solving import direct_prompt, rule
from hrtune.files import TINY, resolve
from rpgcm_cli.llms import log_usage, open_llm
from rpgcm_cli.schemas.llm import AskConfig
from rpgcm_cli.schemas.solver import VirtualSolver
from rpgcm_cli.scoring.exams import read_exam, subsets
from rpgcm_cli.scoring.publishing import publish, scoring_run
from rpgcm_cli.scoring.rivals import Rivals
from rpgcm_cli.scoring.solvers import check_solver, open_solver, open_virtual
from rpgcm_cli.scoring.unanswered import Unanswered
from runkit.errors import UserError
from runkit.files.splits import at_most
from runkit.metrics.results import Result
from runkit.predictions import Outcome, Prediction

log = logging.getLogger(__name__)

_LOSSES = {  # of VIRTUAL's steps, which may leave a question its answer
    "virtual/failed_calls_n": "call(s) failed",
    "virtual/cut_calls_n": "call(s) were cut",
    "virtual/abstentions_n": "abstention(s)",
    "virtual/untranslated_n": "passage(s) untranslated",
}


def ask(config: AskConfig) -> dict[str, float]:
    """Replies are cached as they come, so the same command goes on after a kill. Returns the metrics."""
    task = config.task
    check_solver(config.solver, task.multiple)
    questions = at_most(read_exam(task, config.data.path, config.encoding), config.data.max_test)
    if several := next((q for q in questions if len(q.answer) > 1 and not task.multiple), None):
        raise UserError(f"{several.place}: the answer is {several.answer}: set task.multiple=true")
    rows = [Prediction(q.id or str(number), q.group, q.answer, "") for number, q in enumerate(questions)]
    rivals = Rivals(config.against, [task.name]).on(task.name, rows)
    parts = dict(subsets(task, questions))
    if config.dry_run:
        log.info("%d questions would be asked, such as:\n\n%s", len(questions), _sample(config, questions))
        return {"n": len(questions)}

    llm = open_llm(config.llm, config.seed, config.run_dir)
    solver = open_solver(config.solver, llm, task.multiple, config.llm.accelerator, config.encoding)
    with scoring_run(config) as run:
        for index, (question, solution) in enumerate(zip(questions, solver.solve(questions), strict=True)):
            details = {"place": question.place, **question.tags, **solution.details}
            details |= {"unanswered": solution.unanswered} if solution.unanswered else {}
            rows[index] = replace(rows[index], predicted=solution.answer, details=details)
        unanswered = Unanswered(rows)
        unanswered.refuse_if_nearly_all(task.name)
        others = unanswered.metrics | llm.usage | solver.figures
        losses = [f"{n:.0f} {what}" for name, what in _LOSSES.items() if (n := solver.figures.get(name))]
        if cached := llm.usage["llm/cached"]:
            losses.append(f"{cached:,} of {llm.usage['llm/requests']:,} replies were cached")
        whole, *rest = _results(config, questions, rows, parts, rivals)
        whole = replace(whole, note="; ".join(filter(None, [whole.note, *losses])))
        metrics = publish(run.folder, run.loggers, [whole, *rest], others)
    log_usage(llm)
    unanswered.advise(bool(others.get("virtual/cut_calls_n")), bool(others.get("virtual/failed_calls_n")))
    log.info("The table, the prompts and the replies are in %s", run.folder)
    return metrics


def _sample(config: AskConfig, questions: Sequence[Question]) -> str:
    """VIRTUAL's also reads its files, and fetches its encoder."""
    if isinstance(config.solver, VirtualSolver):
        llm = open_llm(config.llm, config.seed, config.run_dir)
        return open_virtual(config.solver, llm, config.llm.accelerator, config.encoding).preview(questions)
    return direct_prompt(questions[0], rule(config.solver.read, config.task.multiple))


def _results(
    config: AskConfig,
    questions: Sequence[Question],
    rows: Sequence[Prediction],
    parts: Mapping[str, Sequence[int]],
    rivals: Mapping[str, Outcome],
) -> Iterator[Result]:
    """All the questions, and then each subset."""
    task, is_tiny = config.task, resolve(config.data.path or Path()) == TINY
    for part, members in {"": range(len(rows)), **parts}.items():
        name, own = "_".join(filter(None, [task.name, part])), [rows[index] for index in members]
        counts = [len(questions[index].options) for index in members]
        baselines = {"chance": mean(1 / (2**count - 1 if task.multiple else count) for count in counts)}
        if not part.startswith("answer_"):
            baselines["majority"] = max(Counter(row.gold for row in own).values()) / len(own)
        paper = {} if is_tiny else (task.paper_subsets.get(part) if part else task.paper) or {}
        notes = Unanswered(own).notes
        if not part:
            caveats = {
                "scored on a sample": config.data.max_test,
                "model-written questions": is_tiny,
                "the paper's figures are on its own questions": paper and config.data.path,
            }
            notes += [note for note, applies in caveats.items() if applies]
        else:  # or predictions.jsonl would hold each prompt once more for every key of task.by
            own = [replace(row, details={}) for row in own]
        against = {
            run: replace(rival, task=name, seeds=[[seed[index] for index in members] for seed in rival.seeds])
            for run, rival in rivals.items()
        }
        yield Result(
            Outcome(name, "accuracy", [own]), ["accuracy"], baselines, paper, "; ".join(notes), against
        )
