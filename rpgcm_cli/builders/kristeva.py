"""`prepare.py job=kristeva`: graded essays to their readings, and those to questions."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from closeread.kristeva import distractors, drafts, readings
from closeread.kristeva.drafts import Draft, make_drafts
from closeread.kristeva.essays import Essay, read_essays
from closeread.kristeva.giveaways import gives_away
from closeread.kristeva.grades import Cut
from closeread.kristeva.harness import FOLDER, export_tasks, remove_tasks
from closeread.kristeva.kinds import TYPES
from closeread.kristeva.names import HIDDEN, Names
from closeread.kristeva.notes import Reading
from closeread.kristeva.placing import place
from closeread.kristeva.readings import extract, read_readings, without_names, write_readings
from closeread.kristeva.reviewed import read_reviewed
from closeread.ledger import DROPPED, Ledger
from closeread.questions import Question, write_questions
from closeread.reviews import QUESTIONS, REVIEWS, read_reviews
from closeread.sources import read_questions
from rpgcm_cli.llms import open_llm
from rpgcm_cli.schemas.kristeva import BuildKristevaConfig
from runkit.errors import UserError
from runkit.runs.run_folder import open_run, write_metrics

log = logging.getLogger(__name__)

READINGS = "readings.jsonl"
_PER_ESSAY = 24  # questions that need distractors: the paper has 1,178 from 49 essays


def build_kristeva(config: BuildKristevaConfig) -> dict[str, float]:
    """The same command goes on after a kill, and takes in new essays and revisions. Returns the metrics."""
    data, folder, ledger = config.data, config.run_dir, Ledger()
    cut = Cut(data.min_grade, data.out_of, data.passing_letters)
    essays, names = read_essays(
        data.path, cut, ledger, data.private_names, data.public_names, config.encoding
    )
    estimate = _estimate(config, essays, *_recall(config, essays, names))
    if config.dry_run:
        return ledger.metrics | estimate
    usage = Counter({"llm/calls": 0})
    with open_run(folder, _record(config, names), ()):
        known, made = _recall(config, essays, names)  # again, now that no other process can write them
        if unread := [essay for essay in essays if essay.id not in known]:
            asker = open_llm(config.llm, config.seed, config.run_dir)
            known |= extract(unread, names, asker, ledger, data.part_characters, config.tries)
            usage.update(asker.usage)
        write_readings(folder / READINGS, (known[key] for key in sorted(known)))
        wanted = _draft(essays, known, ledger)
        others = _others(made, wanted, known, names)
        questions = _complete(config, wanted, made, others, names, ledger, usage)
        write_questions(folder / QUESTIONS, questions)
        ledger.write(folder)
        if questions and (reviewed := read_reviewed(folder).questions):
            export_tasks(folder / FOLDER, "kristeva", reviewed)
        else:
            remove_tasks(folder / FOLDER, "kristeva")
        types = Counter(question.tags.get("type") for question in questions)
        metrics = {"n": len(questions)} | {f"{kind.lower()}_n": types[kind] for kind in TYPES}
        write_metrics(folder, figures := metrics | ledger.metrics | estimate | dict(usage))
    log.info("\n%s", ledger.table())
    log.info("By type: %s", ", ".join(f"{kind} {types[kind]}" for kind in TYPES))
    log.info("%d question(s) are in %s, and %s says what was dropped", len(questions), folder, DROPPED)
    ledger.warn_of_failures(". If an essay is too long for the model, lower data.part_characters")
    return figures


def _record(config: BuildKristevaConfig, names: Names) -> dict[str, Any]:
    """The config without the names that its lists and its table's path may hold."""
    record = config.model_dump(mode="json")
    data = record["data"]
    data["path"] = names.hide(data["path"], own=names.parts)
    for key in ("private_names", "public_names"):
        data[key] = [HIDDEN] * len(data[key])
    return record


def _recall(
    config: BuildKristevaConfig, essays: Sequence[Essay], names: Names
) -> tuple[dict[str, Reading], list[Question]]:
    """What earlier runs made. It is not made again, since reviews refer to it, unless it names a student."""
    folder = config.run_dir
    stored, file = read_readings(folder / READINGS), folder / QUESTIONS
    made = read_questions(file) if file.exists() and file.stat().st_size else []
    passages = {essay.id: essay.passage for essay in essays}
    if made and not {question.passage for question in made} & set(passages.values()):
        raise UserError(f"{folder}: its questions are on none of this table's passages: use a new run_dir")
    known = {key: without_names(stored[key], names, passages[key]) for key in stored if key in passages}
    staying = {draft.id for key in known for draft in make_drafts(known[key], passages[key], Ledger())}
    leaving = [q for q in made if "essay" in q.tags and q.id not in staying and not _stays(q, known, names)]
    if not config.drop_reviewed and (count := sum(map(bool, read_reviews(folder / REVIEWS, leaving, False)))):
        raise UserError(
            f"{folder}: {count} reviewed question(s) would be removed, as their essays have changed or are "
            "left out, or their notes name a student: if that is meant, set drop_reviewed=true"
        )
    return known, made


def _stays(question: Question, known: Mapping[str, Reading], names: Names) -> bool:
    """Whether a question stays although its essay's notes now give it other words, or do not give it."""
    texts = (question.stem, *question.options)
    return question.tags["essay"] in known and not any(names.are_in(t, question.passage) for t in texts)


def _estimate(
    config: BuildKristevaConfig,
    essays: Sequence[Essay],
    known: Mapping[str, Reading],
    made: Sequence[Question],
) -> dict[str, float]:
    unread = [essay for essay in essays if essay.id not in known]
    parts = sum(len(essay.parts(config.data.part_characters)) for essay in unread)
    read = [(known[essay.id], essay.passage) for essay in essays if essay.id in known]
    drafted = (draft for pair in read for draft in make_drafts(*pair, Ledger()))
    waiting = {draft.id for draft in drafted if not (draft.wrong or gives_away(draft))}
    calls = parts + _PER_ESSAY * len(unread) + len(waiting - {question.id for question in made})
    log.info(
        "%d essay(s) to read, in %d call(s). With their distractors, about %s calls if every reply is "
        "usable, less any in the cache. Each may take up to tries=%d",
        *(len(unread), parts, f"{calls:,}", config.tries),
    )
    return {"estimate/calls": calls}


def _draft(essays: Sequence[Essay], known: Mapping[str, Reading], ledger: Ledger) -> list[Draft]:
    ledger.close(readings.STAGE, len(known))
    found: dict[str, Draft] = {}
    for essay in (essay for essay in essays if essay.id in known):
        for reason, detail in known[essay.id].dropped:
            ledger.drop(readings.NOTES, essay.line, reason, detail)
        for draft in make_drafts(known[essay.id], essay.passage, ledger):
            if gives_away(draft):
                ledger.drop(drafts.STAGE, draft.id, "it gives away its answer", f"essay {essay.id}")
            elif found.setdefault(draft.id, draft) is not draft:
                ledger.drop(drafts.STAGE, draft.id, "asked already", f"essay {essay.id}")
    ledger.close(readings.NOTES, sum(len([*r.features, *r.contexts, *r.links]) for r in known.values()))
    ledger.close(drafts.STAGE, len(found))
    return list(found.values())


def _others(
    made: Sequence[Question], wanted: Sequence[Draft], known: Mapping[str, Reading], names: Names
) -> list[Question]:
    """The questions that stay without a draft: the user's own, and those of an earlier release."""
    drafted = {draft.id for draft in wanted}
    return [q for q in made if "essay" not in q.tags or (q.id not in drafted and _stays(q, known, names))]


def _complete(
    config: BuildKristevaConfig,
    wanted: Sequence[Draft],
    made: Sequence[Question],
    others: Sequence[Question],
    names: Names,
    ledger: Ledger,
    usage: Counter[str],
) -> list[Question]:
    """An essay's questions stay together, each after those that it depends on."""
    by_id, kept, staying = {draft.id: draft for draft in wanted}, {}, {question.id for question in others}
    for question in (question for question in made if question.id not in staying):
        if not (draft := by_id.get(question.id)):
            ledger.drop(distractors.STAGE, question.id, "its note is no longer used")
        elif any(
            names.are_in(option, question.passage)
            for option in {*question.options} - {draft.right, *(draft.wrong or ())}
        ):
            ledger.drop(distractors.STAGE, question.id, readings.NAMED, "it is made again")
        else:
            kept[question.id] = question
    answered = {
        (q.tags.get("essay"), q.tags.get("type"), q.options[ascii_uppercase.index(q.answer[0])])
        for q in others
    }
    new = [d for d in wanted if d.id not in kept and (d.essay, d.type, d.right) not in answered]
    written = {}
    llm = config.llm.model_copy(update={"model": config.distractor_model or config.llm.model})
    if asked := [draft for draft in new if not draft.wrong]:
        log.info("%d question(s) need distractors, at one call each or more", len(asked))
        asker = open_llm(llm, config.seed, config.run_dir)
        written = distractors.write_distractors(asked, wanted, names, asker, ledger, config.tries)
        usage.update(asker.usage)
    ready = [draft for draft in new if draft.wrong or draft.id in written]
    kept |= {q.id: q for q in place(ready, written, llm.model, [*kept.values(), *others], config.seed)}
    questions = []
    for draft in (draft for draft in wanted if draft.id in kept):
        earlier = " ".join(dict.fromkeys(key for key in draft.after if key in kept))
        tags = {**kept[draft.id].tags, "essay": draft.essay, "depends_on": earlier}
        questions.append(replace(kept[draft.id], tags=tags))
    ledger.close(distractors.STAGE, len(questions))
    return [*questions, *others]
