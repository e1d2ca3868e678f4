"""Papers to questions: each is four checked conclusions, of which some are then turned into false ones."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hrtune.builder.checking import check_options
from hrtune.builder.claims import Option, repeat_fault
from hrtune.builder.conclusions import OPTIONS, find_conclusions, rounds, wanted
from hrtune.builder.dealing import Draft, deal, true_counts
from hrtune.builder.falsifying import falsify
from hrtune.builder.forms import Argument, renumbered
from hrtune.builder.papers import Paper
from hrtune.builder.quotes import Finder, Quote, merge
from hrtune.builder.stages import CHECK_STAGE, TRUE_STAGE, WORK_STAGE, Build, Rules
from hrtune.builder.withholding import ROUNDS, withhold
from hrtune.hrbench import HistoryQuestion


class Made(NamedTuple):
    questions: list[HistoryQuestion]
    kept: dict[str, Counter[str]]  # by paper, and then by stage


def estimate(papers: Sequence[Paper], rules: Rules) -> tuple[int, int]:
    """The calls if every first reply is usable, on average, and if every try is spent."""
    if rules.false_options == "unsupported":  # a question has 0 to 3, and each is judged
        usual, worst = 1.5, 3 * ROUNDS * rules.false_tries
    else:  # three questions in four need some: four are written and rated, and 1 to 3 are checked
        usual, worst = 7.5, 2 * OPTIONS * rules.false_tries + 3 * rules.check_tries
    calls = most = 0
    for paper in papers:
        parts = len(paper.parts(rules.part_characters))
        calls += parts * rounds(parts, rules) + wanted(rules) + round(usual * rules.questions)
        most += parts * (rounds(parts, rules) + 1) * rules.true_tries + wanted(rules) * rules.check_tries
        most += rules.questions * worst
    return calls, most


def make_questions(
    papers: Sequence[Paper], years: Mapping[str, int | None], earlier: Sequence[HistoryQuestion], build: Build
) -> Made:
    """Each step asks about all the papers at once. The ledger says why a paper got too few questions."""
    found = find_conclusions(papers, build)
    checked = _checked(found, build)
    failed = build.failed
    drafts = [
        draft
        for paper in papers
        if paper.name not in failed
        for draft in _drafts(paper, checked[paper.name], years[paper.name], build)
    ]
    kept = {
        name: Counter(
            {
                TRUE_STAGE: len(own),
                WORK_STAGE: sum(bool(quote.work) for option in own for quote in option.quotes),
                CHECK_STAGE: len(checked[name]),
            }
        )
        for name, own in found.items()
    }
    counts = true_counts(drafts, earlier, build.seed)
    if build.rules.false_options == "unsupported":
        drafts = withhold(drafts, counts, kept, build)
    else:
        falsify(drafts, counts, kept, build)
    failed = build.failed
    drafts = [draft for draft in drafts if draft.paper not in failed]
    for name in found:
        if name in failed:
            advice = "The model did not answer every request. Try again: the replies so far are kept."
            build.ledger.drop("questions", name, "a call failed", advice)
        elif len(checked[name]) < OPTIONS * build.rules.questions:
            why = _shortfall(len(found[name]), len(checked[name]), build.rules.questions)
            build.ledger.drop("questions", name, "too few conclusions", why)
    return Made(deal(drafts, earlier, build.seed), kept)


def _checked(found: Mapping[str, Sequence[Option]], build: Build) -> dict[str, list[Option]]:
    failed = build.failed
    options = [
        replace(option, others=[other.claim for other in own if other is not option])
        for name, own in found.items()
        if name not in failed
        for option in own
    ]
    checked: dict[str, list[Option]] = {name: [] for name in found}
    for option in filter(None, check_options("Checking each conclusion against its sources", options, build)):
        claims = (other.claim for other in checked[option.paper])  # two revisions may have the same words
        if fault := repeat_fault(option.claim, claims, build.rules.option_similarity):
            build.ledger.drop(CHECK_STAGE, option.paper, *fault.of(option.claim))
        else:
            checked[option.paper].append(option)
    return checked


def _drafts(paper: Paper, options: Sequence[Option], year: int | None, build: Build) -> list[Draft]:
    """Neighbours in the paper go to different questions, where neither can give the other away."""
    count, finder = min(len(options) // OPTIONS, build.rules.questions), Finder(paper)
    drafts = []
    for start in range(count):
        four = options[start : count * OPTIONS : count]
        merged, indices = merge(finder, [option.quotes for option in four], build.rules.source_similarity)
        order = random.Random(f"{build.seed} {merged}").sample(range(len(merged)), len(merged))
        sources, numbers = [merged[index] for index in order], (order.index(index) + 1 for index in indices)
        own = []
        for option in four:
            steps = renumbered(option.argument.steps, [next(numbers) for _ in option.quotes])
            own.append(Option(paper.name, Argument(claim=option.claim, steps=steps), sources))
        spare = [*map(finder.source, _unused_quotes(options, four))]
        drafts.append(Draft(paper.name, year, sources, own, spare))
    return drafts


def _unused_quotes(options: Sequence[Option], four: Sequence[Option]) -> list[Quote]:
    """Those that overlap neither the question's own nor one another."""
    used, unused = [quote for option in four for quote in option.quotes], list[Quote]()
    for quote in (quote for option in options for quote in option.quotes):
        if not any(map(quote.overlaps, [*used, *unused])):
            unused.append(quote)
    return unused


def _shortfall(found: int, checked: int, questions: int) -> str:
    if not found:
        cause = "The model gave no conclusion that rests on two or more sources which the paper quotes"
    elif found == checked:
        cause = (
            f"The model gave {found} conclusion(s) that rest on two or more sources which the paper quotes"
        )
    else:
        cause = f"The model gave {found} conclusion(s), and {checked} passed the check against their sources"
    return f"{cause}. A question needs {OPTIONS}, so {checked // OPTIONS} of {questions} could be made."
