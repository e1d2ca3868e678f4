"""The first step: the conclusions that a paper argues, each with its sources in the paper's own words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations, zip_longest
from math import ceil

from closeread.ledger import FAILED
from hrtune.builder import prompts
from hrtune.builder.claims import Option, repeat_fault
from hrtune.builder.forms import FEWEST, MOST, Argument, Viewpoint, Viewpoints, cited
from hrtune.builder.papers import Paper
from hrtune.builder.quotes import MIN_LETTERS, Finder, Quote, is_scrappy
from hrtune.builder.stages import TRUE_STAGE, WORK_STAGE, Build, Fault, Rules

OPTIONS = 4  # of a question
_SPARE = 2  # conclusions of a paper, so that the check can reject one without costing a question
_PER_CALL = 6  # which fit in a reply of 4,096 tokens
_UNNAMED = "the paper does not name it"


@dataclass
class _Part:
    """One request for conclusions. A correction adds to what earlier replies gave."""

    paper: Paper
    text: str
    count: int = 0  # that it is asked for
    known: Sequence[str] = ()  # the paper's claims from earlier requests
    offered: int = 0
    kept: dict[str, Option] = field(default_factory=dict)  # by claim, as are the next two
    faults: dict[str, Fault] = field(default_factory=dict)
    unnamed: dict[str, list[str]] = field(default_factory=dict)  # attributions that are not the paper's

    def take(self, viewpoints: Sequence[Viewpoint], finder: Finder, rules: Rules) -> str | None:
        """Returns what the model should correct."""
        self.offered, causes = max(self.offered, len(viewpoints)), []
        for viewpoint in viewpoints:
            claim = viewpoint.claim
            others = [*self.known, *(other for other in self.kept if other != claim)]
            if isinstance(option := _option(self.paper.name, viewpoint, others, finder, rules), Fault):
                if claim not in self.kept:
                    self.faults[claim] = option.of(claim)
                    causes.append(str(self.faults[claim]))
                continue
            self.kept[claim] = option
            self.faults.pop(claim, None)
            pairs = zip(viewpoint.sources, option.quotes, strict=True)
            self.unnamed[claim] = [source.work for source, quote in pairs if source.work != quote.work]
            for work in self.unnamed[claim]:
                causes.append(str(Fault(_UNNAMED, f"give the work {work} in the paper's words").of(claim)))
        return "; ".join([*causes, "give only these viewpoints again"]) if causes else None


def wanted(rules: Rules) -> int:
    return OPTIONS * rules.questions + _SPARE


def rounds(parts: int, rules: Rules) -> int:
    """If each reply has all that it was asked for. One more round makes up for any that are lost."""
    return ceil(wanted(rules) / (parts * _PER_CALL))


def find_conclusions(papers: Sequence[Paper], build: Build) -> dict[str, list[Option]]:
    """By paper. Each round shows the model what it has found so far, until there are enough or no more."""
    found: dict[str, list[Option]] = {paper.name: [] for paper in papers}
    texts = {paper.name: paper.parts(build.rules.part_characters) for paper in papers}
    left = {name: rounds(len(own), build.rules) + 1 for name, own in texts.items()}
    while waiting := [paper for paper in papers if texts[paper.name] and left[paper.name]]:
        asked: dict[str, list[_Part]] = {}
        for paper in waiting:
            known = [option.claim for option in found[paper.name]]
            count = min(_PER_CALL, ceil((wanted(build.rules) - len(known)) / len(texts[paper.name])))
            asked[paper.name] = [_Part(paper, text, count, known) for text in texts[paper.name]]
        _ask([part for own in asked.values() for part in own], build)
        failed = build.failed
        for name, own in asked.items():
            _gather(own, found[name], build)
            is_done = name in failed or len(found[name]) == wanted(build.rules)
            left[name] = 0 if is_done else left[name] - 1
            texts[name] = [part.text for part in own if part.kept and part.offered >= part.count]
    return found


def _ask(parts: Sequence[_Part], build: Build) -> None:
    papers = {part.paper.name: part.paper for part in parts}

    @lru_cache(maxsize=1)  # a paper's parts follow one another, and all the papers' finders might not fit
    def finder_of(name: str) -> Finder:
        return Finder(papers[name])

    def check(index: int, form: Viewpoints) -> str | None:
        return parts[index].take(form.viewpoints, finder_of(parts[index].paper.name), build.rules)

    asked = [prompts.extract(part.text, part.count, part.known) for part in parts]
    step = "Finding the paper's conclusions and their sources"
    replies = build.fill(step, asked, Viewpoints, check, build.rules.true_tries)
    for part, reply in zip(parts, replies, strict=True):
        for fault in part.faults.values():
            build.ledger.drop(TRUE_STAGE, part.paper.name, *fault)
        if isinstance(reply, Fault) and (reply.reason == FAILED or not part.offered):
            build.ledger.drop(TRUE_STAGE, part.paper.name, *reply)


def _gather(parts: Sequence[_Part], found: list[Option], build: Build) -> None:
    """Adds the parts' conclusions by turns, so that a long paper's questions come from all of it."""
    unnamed = {claim: works for part in parts for claim, works in part.unnamed.items()}
    for turn in zip_longest(*(part.kept.values() for part in parts)):
        for option in filter(None, turn):
            if len(found) == wanted(build.rules):
                return
            if fault := repeat_fault(option.claim, (o.claim for o in found), build.rules.option_similarity):
                build.ledger.drop(TRUE_STAGE, option.paper, *fault.of(option.claim))
                continue
            found.append(option)
            for work in unnamed[option.claim]:
                build.ledger.drop(WORK_STAGE, option.paper, _UNNAMED, work)


def _option(
    paper: str, viewpoint: Viewpoint, others: Sequence[str], finder: Finder, rules: Rules
) -> Option | Fault:
    quotes = []
    for source in viewpoint.sources:
        if not (quote := finder.find(source.quote)):
            if is_scrappy(source.quote):
                advice = f"each piece between ellipses needs {MIN_LETTERS} characters: {source.quote}"
                return Fault("a quotation is too short to look up", advice)
            return Fault("a source is not in the paper", source.quote)
        quotes.append(Quote(quote.spans, finder.attribution(source.work)))
    if not FEWEST <= len(quotes) <= MOST or any(a.overlaps(b) for a, b in combinations(quotes, 2)):
        return Fault("too few or too many sources", f"it needs {FEWEST} to {MOST} that do not overlap")
    argument = Argument(claim=viewpoint.claim, steps=viewpoint.steps)
    option = Option(paper, argument, [*map(finder.source, quotes)], quotes, others=others)
    if fault := option.fault(rules.option_similarity):
        return fault
    if unused := set(range(1, len(quotes) + 1)) - cited(viewpoint.steps):
        return Fault("the reasoning breaks a rule", f"no step uses source {min(unused)}")
    return option
