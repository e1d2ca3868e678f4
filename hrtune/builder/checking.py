"""The model's check of each option against its sources."""

from collections.abc import Sequence
from dataclasses import replace

from hrtune.builder import prompts
from hrtune.builder.claims import Option
from hrtune.builder.forms import Argument, Verdict
from hrtune.builder.stages import CHECK_STAGE, Build, Fault

_REJECTED = "the check rejects it"
_REWRITE = "before it is dropped, rewrite its claim and steps so that it passes, or else reject it again"


def check_options(step: str, options: Sequence[Option], build: Build) -> list[Option | None]:
    """Each as the model keeps or revises it. One that it rejects is sent back once, and then is None."""
    objections: dict[int, str] = {}

    def check(index: int, form: Verdict) -> Fault | None:
        if form.verdict == "reject":
            is_first = index not in objections
            objections[index] = form.analysis
            return Fault(_REJECTED, _REWRITE) if is_first else None
        if form.verdict == "keep":
            return Fault(_REJECTED, _REWRITE) if index in objections else None
        old, new = options[index], _revised(options[index], form)
        return _stale_fault(old, new) or new.fault(build.rules.option_similarity)

    asked = [prompts.check(option.sources, option.argument, option.is_true) for option in options]
    checked: list[Option | None] = []
    for index, reply in enumerate(build.fill(step, asked, Verdict, check, build.rules.check_tries)):
        old = options[index]
        if isinstance(reply, Verdict) and reply.verdict != "reject":
            checked.append(_revised(old, reply))
            continue
        if isinstance(reply, Verdict) or reply.reason == _REJECTED:
            reply = Fault(_REJECTED, objections[index])
        build.ledger.drop(CHECK_STAGE, old.paper, *reply.of(old.claim))
        checked.append(None)
    return checked


def _revised(old: Option, form: Verdict) -> Option:
    if form.verdict == "keep":
        return old
    return replace(
        old, argument=Argument(claim=form.claim or old.claim, steps=form.steps or old.argument.steps)
    )


def _stale_fault(old: Option, new: Option) -> Fault | None:
    """A chain that was written for one claim neither proves nor refutes another."""
    before, after = old.argument.steps, new.argument.steps
    ends_as_before = new.is_true and after[-1].conclusion == before[-1].conclusion
    if new.claim != old.claim and (after == before or ends_as_before):
        return Fault("the reasoning is that of the old claim", "give new steps with a new claim")
    return None
