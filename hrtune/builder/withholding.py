"""False options that are the paper's own conclusions, shown without a source that they need.

A changed conclusion is untrue, which a model can tell from what it knows. Here the options are drawn by lot
and keep their words, so only the sources say which of them follow.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from hrtune.builder import prompts
from hrtune.builder.dealing import Draft
from hrtune.builder.forms import Argument, Gap, chain_fault, cited, renumbered
from hrtune.builder.quotes import coverage
from hrtune.builder.stages import FALSE_STAGE, Build, Fault

ROUNDS = 3
STEM = "仅凭以上史料，能够得出哪些结论？"  # the paper's asks which options hold, and here they all do


@dataclass
class _Trial:
    whole: Draft  # with all its sources
    withheld: dict[int, int]  # how many sources, by the place of each option that is to be false
    settled: Draft | None = None


def withhold(
    drafts: Sequence[Draft], counts: Sequence[int], kept: Mapping[str, Counter[str]], build: Build
) -> list[Draft]:
    """Takes sources away until `counts` of each draft's options follow. Where that fails, more of them do."""
    trials = []
    for draft, count in zip(drafts, counts, strict=True):
        places = draft.lots(build.seed).sample(range(len(draft.options)), len(draft.options))
        possible = [place for place in places if _own_sources(draft, place)]
        trials.append(_Trial(draft, dict.fromkeys(possible[: len(places) - count], 1)))
    for _ in range(ROUNDS):
        _judge([trial for trial in trials if not trial.settled], build)
    final = [replace(trial.settled or trial.whole, stem=STEM) for trial in trials]
    for draft in final:
        kept[draft.paper][FALSE_STAGE] += sum(not option.is_true for option in draft.options)
    return final


def _judge(trials: Sequence[_Trial], build: Build) -> None:
    """A question is settled once no false option follows from the very sources that it will show.

    One that still follows loses another source. When it has no more to lose, it gets them back and is true.
    """
    drafts = [_thinned(trial.whole, trial.withheld) for trial in trials]
    asked = [(t, draft, place) for t, draft in zip(trials, drafts, strict=True) for place in t.withheld]
    false = [draft.options[place] for _, draft, place in asked]

    def check(index: int, gap: Gap) -> Fault | None:
        cause = chain_fault(Argument(claim=false[index].claim, steps=gap.steps), len(false[index].sources))
        return Fault("the reasoning breaks a rule", cause) if cause and not gap.follows else None

    step = "Checking that each false option does not follow from the sources"
    texts = [prompts.gap(option.sources, option.claim) for option in false]
    replies = build.fill(step, texts, Gap, check, build.rules.false_tries)
    for trial, draft in zip(trials, drafts, strict=True):
        trial.settled = draft
    for (trial, draft, place), option, reply in zip(asked, false, replies, strict=True):
        if isinstance(reply, Gap) and not reply.follows:
            argument = Argument(claim=option.claim, steps=reply.steps)
            draft.options[place] = replace(option, argument=argument, replaces=option.claim)
            continue
        fault = reply if isinstance(reply, Fault) else Fault("it still follows", reply.analysis)
        build.ledger.drop(FALSE_STAGE, draft.paper, *fault.of(option.claim))
        trial.settled = None
        trial.withheld[place] += 1
        if isinstance(reply, Fault) or trial.withheld[place] > len(_own_sources(trial.whole, place)):
            del trial.withheld[place]


def _own_sources(draft: Draft, place: int) -> list[int]:
    """The indices of those that no other option cites. First is the one whose words would be missed least."""
    others = (option for other, option in enumerate(draft.options) if other != place)
    option = draft.options[place]
    own = cited(option.argument.steps).difference(*(cited(other.argument.steps) for other in others))

    def missed(index: int) -> float:
        return -coverage(option.claim, [*draft.sources[:index], *draft.sources[index + 1 :]])

    return sorted(sorted(number - 1 for number in own), key=missed)


def _thinned(draft: Draft, withheld: Mapping[int, int]) -> Draft:
    """Each withheld source gives its place to the spare one that is nearest to its option, if any is left.

    Otherwise the number of sources would tell how many options are true, and a missing name which.
    """
    gone = {index: place for place, count in withheld.items() for index in _own_sources(draft, place)[:count]}
    slots = ["" if index in gone else source for index, source in enumerate(draft.sources)]
    spare = list(draft.spare)
    for index, place in gone.items():
        claim = draft.options[place].claim
        nearness = {text: (coverage(claim, [*slots, text]), coverage(claim, [text])) for text in spare}
        if spare:
            slots[index] = max(spare, key=nearness.__getitem__)
            spare.remove(slots[index])
    sources, numbers = [*filter(None, slots)], [*accumulate(int(bool(slot)) for slot in slots)]
    options = [
        replace(
            o, argument=Argument(claim=o.claim, steps=renumbered(o.argument.steps, numbers)), sources=sources
        )
        for o in draft.options
    ]
    return replace(draft, sources=sources, options=options)
