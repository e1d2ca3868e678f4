"""`prepare.py job=hrbench`: papers to questions, and those, once reviewed, to the file to train on."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from closeread.ledger import DROPPED, Ledger
from closeread.questions import write_questions
from closeread.reviews import QUESTIONS, REVIEWS, read_reviews
from hrtune.builder.copies import Originals, sketch
from hrtune.builder.dealing import LETTERS
from hrtune.builder.options import Made, estimate, make_questions
from hrtune.builder.papers import Paper, digest, find_papers, printable, read_paper
from hrtune.builder.reviewing import apply_reviews, for_review
from hrtune.builder.stages import STAGES, Build, Progress, Rules
from hrtune.builder.years import Year, find_year, read_years
from hrtune.hrbench import HistoryQuestion, from_record, write_hrbench
from rpgcm_cli.llms import open_llm
from rpgcm_cli.schemas.hrbench import BuildHrbenchConfig
from runkit.errors import UserError
from runkit.files.records import Record, read_records
from runkit.runs.run_folder import check_settings, open_run, write_metrics

log = logging.getLogger(__name__)

CANDIDATES, HRBENCH = "candidates.jsonl", "hrbench.jsonl"


@dataclass
class _Work:
    made: list[HistoryQuestion]  # by earlier runs. They are never made again, because reviews refer to them
    papers: list[Paper] = field(default_factory=list)  # that have no question yet
    marks: dict[str, dict[str, str]] = field(default_factory=dict)  # by which each is known again
    years: dict[str, Year] = field(default_factory=dict)


def build_hrbench(config: BuildHrbenchConfig, progress: Progress | None = None) -> dict[str, float]:
    """The same command goes on after a kill, takes in new papers and applies reviews. Returns the metrics.

    Args:
        progress: What it raises stops the build, and the replies so far stay in the cache.
    """
    folder, ledger, files = config.run_dir, Ledger(), find_papers(config.data.path)
    if config.dry_run:
        return _estimate(config, _read(config, files, ledger))
    record = config.model_dump(mode="json")
    if _rows(folder / CANDIDATES):
        check_settings(folder, record, ["recipe", "questions_per_paper"])
    with open_run(folder, record, ()):
        work = _read(config, files, ledger)
        metrics = _estimate(config, work)
        _recall_drops(folder, work.made, ledger)
        new, usage = _make(config, work, ledger, progress)
        candidates = [_dated(question, work.years) for question in (*work.made, *new)]
        ledger.close("questions", len(candidates))
        ledger.write(folder)  # first, since a paper's drops are not found again once it has a question
        write_hrbench(folder / CANDIDATES, candidates)
        write_questions(folder / QUESTIONS, shown := [*map(for_review, candidates)])

        reviews = read_reviews(folder / REVIEWS, shown)
        final = apply_reviews(candidates, reviews, ledger, **config.review.model_dump())
        write_hrbench(folder / HRBENCH, final)
        ledger.write(folder)
        write_metrics(folder, metrics := _figures(final) | ledger.metrics | metrics | usage)
    _report(folder, final, ledger)
    return metrics


def _read(config: BuildHrbenchConfig, files: Mapping[str, Path], ledger: Ledger) -> _Work:
    """A file that cannot be used stops the job only if no other can."""
    work = _Work([*map(from_record, _rows(config.run_dir / CANDIDATES))])
    known = {question.provenance.get("digest"): question.paper for question in work.made}
    names = set(known.values())
    table = {}
    if config.data.year_table:
        table = read_years(config.data.year_table, {*files, *names}, config.encoding)
    originals = Originals()
    for question in work.made:
        originals.add(question.paper, question.provenance.get("sketch", ""))
    owners: dict[str, str] = {}  # the paper that each file holds
    firsts: dict[str, Path] = {}
    errors = []
    for name, file in files.items():
        try:
            if not (owner := known.get(key := digest(file))):
                paper = read_paper(name, file, config.encoding)
                if not (owner := originals.find(sample := sketch(paper))):
                    if name in names:
                        raise UserError(
                            f"{file}: its name is taken: {config.run_dir} has questions from another paper "
                            "of this name: rename it, or use a new run_dir"
                        )
                    originals.add(owner := name, sample)
                    work.papers.append(paper)
                    work.marks[name], known[key] = {"digest": key, "sketch": sample}, name
                if owner not in names and not (owner in work.years and work.years[owner].value):
                    work.years[owner] = find_year(paper, file)
            owners[name] = owner
            if (first := firsts.setdefault(owner, file)) != file:
                raise UserError(f"{file}: a copy: it has the text of {first}")
        except UserError as error:
            if not str(error).startswith(str(file)):  # such as a missing library
                raise
            errors.append(printable(str(error)))
            ledger.drop("papers", name, _reason(error, file), errors[-1])
    if len(errors) == len(files):
        raise UserError(errors[0])
    for refusal in errors:
        log.warning("Left out %s", refusal)
    if config.data.year:
        work.years |= dict.fromkeys(firsts, Year(config.data.year, "data.year"))
    work.years |= {owners.get(name, name): Year(year, "data.year_table") for name, year in table.items()}
    ledger.close("papers", len(names) + len(work.papers))
    if work.made:
        models = ", ".join(sorted({question.provenance.get("model", "") for question in work.made}))
        log.info(
            "%s keeps its %d question(s) by %s: a new run_dir makes them again",
            config.run_dir,
            len(work.made),
            models,
        )
    return work


def _reason(error: UserError, file: Path) -> str:
    """The messages about a whole file give their cause first."""
    rest = str(error).removeprefix(f"{file}: ")
    return "cannot be read" if rest == str(error) else rest.split(": ")[0].split(" (")[0]


def _rules(config: BuildHrbenchConfig) -> Rules:
    similar, tries = config.similarity, config.tries
    return Rules(
        config.questions_per_paper,
        config.false_options,
        config.data.part_characters,
        similar.options,
        similar.sources,
        tries.true_options,
        tries.false_options,
        tries.check,
    )


def _estimate(config: BuildHrbenchConfig, work: _Work) -> dict[str, float]:
    calls, most = estimate(work.papers, _rules(config))
    parts = [paper.parts(config.data.part_characters) for paper in work.papers]
    characters, long = sum(len(part) for own in parts for part in own), sum(len(own) > 1 for own in parts)
    log.info(
        "%d paper(s) to read, of %s characters: about %s calls if every reply is usable and at most %s, "
        "less any in the cache",
        *(len(work.papers), f"{characters:,}", f"{calls:,}", f"{most:,}"),
    )
    if long:
        log.info("%d are longer than data.part_characters, and are read in parts", long)
    origins = Counter(work.years[paper.name].origin for paper in work.papers)
    if origins:
        log.info(
            "Their years: %s", ", ".join(f"{count} ({origin})" for origin, count in origins.most_common())
        )
    return {"estimate/calls": calls, "estimate/most_calls": most, "papers/in_parts_n": long}


def _make(
    config: BuildHrbenchConfig, work: _Work, ledger: Ledger, progress: Progress | None
) -> tuple[list[HistoryQuestion], dict[str, float]]:
    made, usage = Made([], {}), {"llm/calls": 0.0}
    if work.papers:
        asker = open_llm(config.llm, config.seed, config.run_dir)
        build = Build(asker, _rules(config), ledger, config.seed, progress)
        years = {paper.name: work.years[paper.name].value for paper in work.papers}
        made, usage = make_questions(work.papers, years, work.made, build), asker.usage
    by_paper = {question.paper: question.provenance for question in work.made}
    for stage in STAGES:
        earlier = sum(int(provenance.get(stage, 0)) for provenance in by_paper.values())
        ledger.close(stage, earlier + sum(kept[stage] for kept in made.kept.values()))
    numbers: Counter[str] = Counter()
    questions = []
    for question in made.questions:
        numbers[name := question.paper] += 1
        provenance = {"id": f"{name}#{numbers[name]}", "model": config.llm.model, **work.marks[name]}
        counts = {stage: str(made.kept[name][stage]) for stage in STAGES}
        questions.append(replace(question, provenance=provenance | counts))
    return sorted(questions, key=lambda question: question.paper), usage


def _rows(file: Path) -> list[Record]:
    return list(read_records(file, [])) if file.exists() else []


def _recall_drops(folder: Path, made: Sequence[HistoryQuestion], ledger: Ledger) -> None:
    papers = {question.paper for question in made}
    for row in _rows(folder / DROPPED):
        if (stage := row.text("stage")) in (*STAGES, "questions") and (paper := row.text("item")) in papers:
            ledger.drop(stage, paper, row.text("reason"), row.text("detail", optional=True))


def _dated(question: HistoryQuestion, years: Mapping[str, Year]) -> HistoryQuestion:
    if not (year := years.get(question.paper)):
        return question
    return replace(question, year=year.value, provenance={**question.provenance, "year_from": year.origin})


def _figures(questions: Sequence[HistoryQuestion]) -> dict[str, float]:
    figures: dict[str, float] = {"n": len(questions)}
    for count in range(1, len(LETTERS) + 1):
        figures[f"true_{count}_n"] = sum(len(question.answer) == count for question in questions)
    for state in ("unreviewed", "accepted", "edited"):
        figures[f"{state}_n"] = sum(question.provenance["review"] == state for question in questions)
    for name in ("difficulty", "reliability"):
        if grades := [grade for question in questions if (grade := getattr(question, name))]:
            figures[f"{name}_mean"] = sum(grades) / len(grades)
    for name, is_true in (("true", True), ("false", False)):  # a gap between them gives answers away
        if lengths := [
            len(option)
            for question in questions
            for letter, option in zip(LETTERS, question.options, strict=False)
            if (letter in question.answer) == is_true
        ]:
            figures[f"{name}_option_characters"] = sum(lengths) / len(lengths)
    return figures | {"no_year_n": sum(question.year is None for question in questions)}


def _report(folder: Path, questions: Sequence[HistoryQuestion], ledger: Ledger) -> None:
    unreviewed = sum(question.provenance["review"] == "unreviewed" for question in questions)
    log.info("\n%s", ledger.table())
    log.info("%d question(s) are in %s, %d of them unreviewed", len(questions), folder / HRBENCH, unreviewed)
    if ledger.dropped:
        log.info("%s says what was dropped, and why", folder / DROPPED)
    ledger.warn_of_failures(". If a paper is too long for the model, lower data.part_characters")
    if undated := [question.paper for question in questions if question.year is None]:
        log.warning(
            "%d question(s) have no year to be split by, such as that of %s: set data.year or "
            "data.year_table, and run the same command again",
            *(len(undated), undated[0]),
        )
