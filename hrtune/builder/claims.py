"""An option with its sources, and the rules that it keeps whichever step wrote it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from closeread.letters import letters
from hrtune.builder.forms import Argument, chain_fault
from hrtune.builder.quotes import Quote, similarity
from hrtune.builder.stages import Fault

_GIVEN_AWAY = "its wording gives it away"
_STRETCH, _SLACK = 0.15, 4  # by which a false option's length may differ: a share, or else characters

# A label, or the paper's voice, which only a true option would have.
_TELLING = re.compile(r"^(?:本文|笔者|作者)|[（(](?:不?成立|正确|错误)[)）]|^.{0,4}(?:观点|干扰项).?[:：]")
_ABSOLUTE = re.compile("完全|唯一|始终|从未|从不|一律|任何|全部|所有|一概|彻底|绝不|毫无|必然")
_LIKENESS = re.compile("(?<![中上大成东西京首迁建定])都(?![督护城尉])|皆|相同|同样|一样")
_HEDGE = re.compile("可能|或许|往往|未必|有时|大体|大致|一定程度")


@dataclass(frozen=True)
class Option:
    paper: str
    argument: Argument
    sources: Sequence[str]  # that its chain cites by number
    quotes: Sequence[Quote] = ()  # where a conclusion's sources stand in the paper
    replaces: str = ""  # a false option has the true claim that it was made from, which may be its own
    others: Sequence[str] = ()  # the claims that it may be shown with

    @property
    def claim(self) -> str:
        return self.argument.claim

    @property
    def is_true(self) -> bool:
        return not self.replaces

    def fault(self, limit: float) -> Fault | None:
        """The first rule that it breaks. `limit` is the most similarity to another option."""
        if cause := chain_fault(self.argument, len(self.sources)):
            return Fault("the reasoning breaks a rule", cause)
        if telling := _TELLING.search(self.claim):
            return Fault(_GIVEN_AWAY, f"state the claim alone, without {telling[0]}")
        if fault := repeat_fault(self.claim, self.others, limit):
            return fault
        claim = letters(self.claim, digits=True)
        if any(claim in letters(source, digits=True) for source in self.sources):
            advice = "a claim must take reasoning, and the author's words are no source"
            return Fault("a source states it", advice)
        return None if self.is_true else _contrast_fault(self.claim, self.replaces)


def repeat_fault(claim: str, others: Iterable[str], limit: float) -> Fault | None:
    for other in others:
        if claim == other or similarity(claim, other) > limit:
            return Fault("too like another option", other)
    return None


def _contrast_fault(false: str, true: str) -> Fault | None:
    """Only the sources may tell a false option from the true one that it replaces."""
    if letters(false, digits=True) == letters(true, digits=True):
        return Fault("it is still true", "it says the same as the true claim")
    if abs(len(false) - len(true)) > max(_SLACK, _STRETCH * len(true)):
        return Fault(
            "its length gives it away", f"it has {len(false)} characters, and needs about {len(true)}"
        )
    if len(added := _ABSOLUTE.findall(false)) > len(_ABSOLUTE.findall(true)):
        return Fault(_GIVEN_AWAY, f"it is more sweeping than the true claim ({'、'.join(added)})")
    if bool(_LIKENESS.search(false)) != bool(_LIKENESS.search(true)):
        return Fault(_GIVEN_AWAY, "a likeness must stay a likeness, and a contrast a contrast")
    if len(lost := _HEDGE.findall(true)) > len(_HEDGE.findall(false)):
        return Fault(_GIVEN_AWAY, f"it is less guarded than the true claim ({'、'.join(lost)})")
    return None
