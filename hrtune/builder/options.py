"""The model's three steps: a paper's true options, false ones over the same sources, and a check of each."""

import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations, zip_longest
from typing import NamedTuple

from closeread.ledger import REASONS, Ledger
from closeread.letters import letters
from closeread.llm import Asker, Rejection
from hrtune.builder import prompts
from hrtune.builder.forms import (
    FEWEST,
    MOST,
    Argument,
    Step,
    Verdict,
    Viewpoint,
    Viewpoints,
    chain_fault,
    cited,
    renumbered,
)
from hrtune.builder.papers import Paper
from hrtune.builder.quotes import Finder, Quote, merge, similarity

TRUE, FALSE = 4, 3  # options made for a paper
STAGES = TRUE_STAGE, WORK_STAGE, FALSE_STAGE, CHECK_STAGE = (
    "true_options",
    "attributions",
    "false_options",
    "checked_options",
)

# A label, or the paper's voice, which only a true option would have.
_TELLING = re.compile(r"^(?:本文|笔者|作者)|[（(](?:不?成立|正确|错误)[)）]|^.{0,4}(?:观点|干扰项).?[:：]")


@dataclass(frozen=True)
class Rules:
    """conf/build/hrbench.yaml has their meanings."""

    part_characters: int
    option_similarity: float
    source_similarity: float
    true_tries: int
    false_tries: int
    check_tries: int


@dataclass
class Draft:
    """All that one paper's questions are dealt from."""

    paper: str
    sources: list[str]
    true: list[Argument]
    false: list[Argument] = field(default_factory=list)
    kept: dict[str, int] = field(default_factory=dict)  # by stage

    def claims(self, but: Argument | None = None) -> list[str]:
        return [option.claim for option in (*self.true, *self.false) if option is not but]


class _Fault(NamedTuple):
    reason: str
    detail: str


class _Sifted(NamedTuple):
    kept: list[tuple[Viewpoint, list[Quote]]]
    faults: list[_Fault]


def estimate(papers: Sequence[Paper], rules: Rules) -> tuple[int, int]:
    """The calls if every first reply is usable, and if every try is spent."""
    parts = sum(len(paper.parts(rules.part_characters)) for paper in papers)
    later = FALSE * rules.false_tries + (TRUE + FALSE) * rules.check_tries
    return parts + len(papers) * (TRUE + 2 * FALSE), parts * rules.true_tries + len(papers) * later


def make_options(
    papers: Sequence[Paper], asker: Asker, rules: Rules, ledger: Ledger, seed: int
) -> list[Draft]:
    """For each paper that has a true option."""
    drafts = waiting = _true_options(papers, asker, rules, ledger, seed)
    for _ in range(FALSE):  # in turn, since each is shown those before it
        waiting = _add_false_option(waiting, asker, rules, ledger)
    for draft in drafts:
        draft.kept |= {TRUE_STAGE: len(draft.true), FALSE_STAGE: len(draft.false)}
    _check(drafts, asker, rules, ledger)
    for draft in drafts:
        draft.kept[CHECK_STAGE] = len(draft.claims())
    return drafts


def _true_options(
    papers: Sequence[Paper], asker: Asker, rules: Rules, ledger: Ledger, seed: int
) -> list[Draft]:
    parts = [(paper, part) for paper in papers for part in paper.parts(rules.part_characters)]
    best: dict[int, _Sifted] = {}  # so that a bad viewpoint does not cost the good ones beside it
    by_name = {paper.name: paper for paper in papers}

    @lru_cache(maxsize=1)  # a paper's parts follow one another, and all the papers' finders might not fit
    def finder_of(name: str) -> Finder:
        return Finder(by_name[name])

    def check(index: int, form: Viewpoints) -> str | None:
        sifted = _sift(form.viewpoints, finder_of(parts[index][0].name), rules)
        if index not in best or len(sifted.kept) >= len(best[index].kept):
            best[index] = sifted
        return None if len(sifted.kept) >= TRUE else "; ".join(map(": ".join, sifted.faults)) or None

    replies = asker.fill([prompts.extract(part) for _, part in parts], Viewpoints, check, rules.true_tries)
    found: dict[str, list[list[Viewpoint]]] = {paper.name: [] for paper in papers}
    for index, ((paper, _), reply) in enumerate(zip(parts, replies, strict=True)):
        if index in best:
            found[paper.name].append([viewpoint for viewpoint, _ in best[index].kept])
            for fault in best[index].faults:
                ledger.drop(TRUE_STAGE, paper.name, *fault)
        if isinstance(reply, Rejection) and (index not in best or reply.kind == "failed"):
            ledger.drop(TRUE_STAGE, paper.name, *_rejected(reply))
    drafts = []
    for paper in papers:
        finder = finder_of(paper.name)
        by_turns = [viewpoint for turn in zip_longest(*found[paper.name]) for viewpoint in turn if viewpoint]
        kept, faults = _sift(by_turns, finder, rules)
        for fault in faults:
            ledger.drop(TRUE_STAGE, paper.name, *fault)
        if kept:
            drafts.append(_draft(paper.name, kept, finder, rules, ledger, seed))
    return drafts


def _sift(viewpoints: Sequence[Viewpoint], finder: Finder, rules: Rules) -> _Sifted:
    """The first four that keep the rules."""
    sifted = _Sifted([], [])
    for viewpoint in viewpoints:
        if len(sifted.kept) == TRUE:
            break
        found = {source.quote: finder.find(source.quote) for source in viewpoint.sources}
        quotes = [quote for source in viewpoint.sources if (quote := found[source.quote])]
        fault: _Fault | None
        if missing := [text for text, quote in found.items() if not quote]:
            fault = _Fault("a source is not in the paper", missing[0])
        elif not FEWEST <= len(quotes) <= MOST or any(a.overlaps(b) for a, b in combinations(quotes, 2)):
            fault = _Fault("too few or too many sources", f"it needs {FEWEST} to {MOST} that do not overlap")
        else:
            others = [other.claim for other, _ in sifted.kept]
            fault = _fault(viewpoint, [*map(finder.text, quotes)], others, rules)
        if not fault and (unused := set(range(1, len(quotes) + 1)) - cited(viewpoint.steps)):
            fault = _Fault("the chain breaks a rule", f"no step uses source {min(unused)}")
        if fault:
            sifted.faults.append(_Fault(fault.reason, f"{fault.detail} (in: {viewpoint.claim})"))
        else:
            sifted.kept.append((viewpoint, quotes))
    return sifted


def _draft(
    name: str,
    kept: Sequence[tuple[Viewpoint, list[Quote]]],
    finder: Finder,
    rules: Rules,
    ledger: Ledger,
    seed: int,
) -> Draft:
    """With one list of sources, shuffled so that their order tells nothing."""
    quotes: list[list[Quote]] = []
    for viewpoint, found in kept:
        quotes.append([])
        for source, quote in zip(viewpoint.sources, found, strict=True):
            work = (source.work or "").lstrip("—- ")
            if not (is_named := finder.names(work)):
                ledger.drop(WORK_STAGE, name, "the work is not named in the paper", work)
            quotes[-1].append(Quote(quote.spans, work * is_named))
    sources, indices = merge(finder, quotes, rules.source_similarity)
    order = random.Random(f"{seed} {sources}").sample(range(len(sources)), len(sources))
    numbers = (order.index(index) + 1 for index in indices)
    true = [
        Argument(claim=viewpoint.claim, steps=renumbered(viewpoint.steps, [next(numbers) for _ in found]))
        for viewpoint, found in kept
    ]
    attributed = sum(bool(quote.work) for own in quotes for quote in own)
    return Draft(name, [sources[index] for index in order], true, kept={WORK_STAGE: attributed})


def _add_false_option(drafts: Sequence[Draft], asker: Asker, rules: Rules, ledger: Ledger) -> list[Draft]:
    """Returns those that got one. The others would be asked the same again, and reply the same."""

    def check(index: int, form: Argument) -> str | None:
        fault = _fault(form, drafts[index].sources, drafts[index].claims(), rules)
        return ": ".join(fault) if fault else None

    asked = [
        prompts.mislead(
            draft.sources, *([option.claim for option in side] for side in (draft.true, draft.false))
        )
        for draft in drafts
    ]
    served = []
    for draft, reply in zip(drafts, asker.fill(asked, Argument, check, rules.false_tries), strict=True):
        if isinstance(reply, Rejection):
            ledger.drop(FALSE_STAGE, draft.paper, *_rejected(reply))
        else:
            draft.false.append(reply)
            served.append(draft)
    return served


def _check(drafts: Sequence[Draft], asker: Asker, rules: Rules, ledger: Ledger) -> None:
    options = [
        (draft, option, side is draft.true)
        for draft in drafts
        for side in (draft.true, draft.false)
        for option in side
    ]

    def revised(index: int, form: Verdict) -> Argument:
        _, old, is_true = options[index]
        if form.verdict != "revise":
            return old
        claim, steps = form.claim or old.claim, form.steps or old.steps
        if is_true and steps[-1].conclusion == old.steps[-1].conclusion and claim != old.claim:
            # Or the chain would still conclude what the check found fault with.
            steps = [*steps[:-1], Step(premises=steps[-1].premises, conclusion=claim)]
        return Argument(claim=claim, steps=steps)

    def check(index: int, form: Verdict) -> str | None:
        draft, old, _ = options[index]
        fault = _fault(revised(index, form), draft.sources, draft.claims(but=old), rules)
        return ": ".join(fault) if fault and form.verdict != "reject" else None

    asked = [prompts.check(draft.sources, option, is_true) for draft, option, is_true in options]
    replies = asker.fill(asked, Verdict, check, rules.check_tries)
    for draft in drafts:
        draft.true, draft.false = [], []
    for index, ((draft, old, is_true), reply) in enumerate(zip(options, replies, strict=True)):
        fault: _Fault | None
        if isinstance(reply, Rejection):
            fault = _rejected(reply)
        elif reply.verdict == "reject":
            fault = _Fault("the check rejects it", reply.analysis)
        else:  # two revisions may have come to the same words
            fault = _fault(revised(index, reply), draft.sources, draft.claims(), rules)
            if not fault:
                (draft.true if is_true else draft.false).append(revised(index, reply))
        if fault:
            ledger.drop(CHECK_STAGE, draft.paper, fault.reason, f"{fault.detail} (in: {old.claim})")


def _fault(argument: Argument, sources: Sequence[str], others: Iterable[str], rules: Rules) -> _Fault | None:
    if cause := chain_fault(argument, len(sources)):
        return _Fault("the chain breaks a rule", cause)
    if telling := _TELLING.search(argument.claim):
        return _Fault("its wording gives it away", f"state the claim alone, without {telling[0]}")
    for other in others:
        if similarity(argument.claim, other) > rules.option_similarity or argument.claim == other:
            return _Fault("too like another option", other)
    claim = letters(argument.claim, digits=True)
    if any(claim in letters(source, digits=True) for source in sources):
        return _Fault(
            "a source states it", "a claim must take reasoning, and the author's words are no source"
        )
    return None


def _rejected(rejection: Rejection) -> _Fault:
    if rejection.kind == "unfit":
        return _Fault(*rejection.cause.split(": ", 1))
    return _Fault(REASONS[rejection.kind], rejection.cause)
