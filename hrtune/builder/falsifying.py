"""False options: conclusions with one point changed, of which those that fool the model are used."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hrtune.builder import prompts
from hrtune.builder.checking import check_options
from hrtune.builder.claims import Option, repeat_fault
from hrtune.builder.dealing import Draft
from hrtune.builder.forms import Argument, Guess
from hrtune.builder.stages import CHECK_STAGE, FALSE_STAGE, Build, Fault


class _Twin(NamedTuple):
    draft: int
    place: int  # of the true option that it would replace
    option: Option


def falsify(
    drafts: Sequence[Draft], counts: Sequence[int], kept: Mapping[str, Counter[str]], build: Build
) -> None:
    """Replaces each draft's options until `counts` of them are true. Where that fails, the true one stays.

    So a false option has a true one's subject, length and manner, and these tell nothing about it.
    """
    wanted = [len(draft.options) - count for draft, count in zip(drafts, counts, strict=True)]
    chosen = _most_believed(_write(drafts, wanted, build), wanted, build)
    step = "Checking each false option against the sources"
    for twin, option in zip(
        chosen, check_options(step, [twin.option for twin in chosen], build), strict=True
    ):
        draft = drafts[twin.draft]
        kept[draft.paper][FALSE_STAGE] += 1
        if option is None:
            continue
        if fault := repeat_fault(option.claim, draft.claims(but=twin.place), build.rules.option_similarity):
            build.ledger.drop(CHECK_STAGE, draft.paper, *fault.of(option.claim))
        else:
            draft.options[twin.place] = option
            kept[draft.paper][CHECK_STAGE] += 1


def _write(drafts: Sequence[Draft], wanted: Sequence[int], build: Build) -> list[_Twin]:
    """One for every option of a draft that needs any, in an order that is drawn by lot."""
    trues = [
        _Twin(number, place, replace(draft.options[place], others=draft.claims(but=place)))
        for number, draft in enumerate(drafts)
        if wanted[number]
        for place in draft.lots(build.seed).sample(range(len(draft.options)), len(draft.options))
    ]

    def changed(true: Option, argument: Argument) -> Option:
        return replace(true, argument=argument, replaces=true.claim)

    def check(index: int, argument: Argument) -> Fault | None:
        return changed(trues[index].option, argument).fault(build.rules.option_similarity)

    asked = [prompts.mislead(true.sources, true.claim, true.others) for _, _, true in trues]
    replies, twins = build.fill("Writing false options", asked, Argument, check, build.rules.false_tries), []
    for true, reply in zip(trues, replies, strict=True):
        if isinstance(reply, Fault):
            build.ledger.drop(FALSE_STAGE, true.option.paper, *reply)
        else:
            twins.append(true._replace(option=changed(true.option, reply)))
    return twins


def _most_believed(twins: Sequence[_Twin], wanted: Sequence[int], build: Build) -> list[_Twin]:
    """The model rates each without its sources. What it sees through from memory would test nothing."""
    asked = [prompts.guess(twin.option.claim) for twin in twins]
    step = "Trying the false options on the model, without their sources"
    replies = build.fill(step, asked, Guess, lambda *_: None, build.rules.false_tries)
    rated: dict[int, list[tuple[float, _Twin]]] = defaultdict(list)
    for twin, reply in zip(twins, replies, strict=True):
        if isinstance(reply, Fault):
            build.ledger.drop(FALSE_STAGE, twin.option.paper, *reply)
        else:
            rated[twin.draft].append((reply.probability, twin))
    return [
        twin
        for draft, own in rated.items()
        for _, twin in sorted(own, key=lambda pair: -pair[0])[: wanted[draft]]
    ]
