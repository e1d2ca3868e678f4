from collections import Counter
from dataclasses import replace

import pytest
from history_papers import FALSE, TRUE, passages, reading, refuted

from closeread.ledger import Ledger
from closeread.reviews import Edit, Review
from hrtune.builder.claims import Option
from hrtune.builder.dealing import Draft, deal, true_counts
from hrtune.builder.forms import Argument, chain_fault
from hrtune.builder.reviewing import apply_reviews, for_review

ONE, TWO = reading(1), reading(2)


def draft(name, true=4, year=2024):
    sources = ["京师之钱累巨万。", f"太仓之粟陈陈相因{name}。"]
    options = [Option(name, Argument(**refuted(claim)), sources) for claim in TRUE[:true]]
    options += [Option(name, Argument(**refuted(FALSE + c[2:])), sources, replaces=c) for c in TRUE[true:4]]
    return Draft(name, year, sources, options)


@pytest.mark.parametrize(
    ("premises", "cause"),
    [
        ([], "0 steps"),
        ([[ONE]], "2 to 4 premises"),
        ([[ONE, ONE]], "2 to 4 premises"),
        ([[*map(reading, range(1, 6))]], "2 to 4 premises"),
        ([[ONE, reading(6)]], "source 6"),
        ([[ONE, reading(0)]], "source 0"),
        ([[ONE, {"source": 2}]], "either"),
        ([[ONE, {"step": 1}]], "does not come before"),
        ([[ONE, TWO], [ONE, TWO]], "no later step uses step 1"),
        ([[ONE, {"source": 2, "shows": "史料2说钱多"}]], "its prose says 史料2"),
        ([[ONE, {"source": 2, "shows": "据史料一可知钱多"}]], "its prose says 史料一"),
        ([[ONE, {"source": 2, "shows": "与史料一致，第二则史料说钱多"}]], "its prose says 第二则史料"),
        ([[ONE, {"source": 2, "shows": "钱多->国富"}]], "plain sentence"),
        ([[ONE, TWO], *([{"step": n}, ONE] for n in range(1, 6))], "6 steps"),
    ],
)
def test_the_rules_of_a_chain(premises, cause):
    argument = Argument(claim="国用充足", steps=[{"premises": p, "conclusion": "积蓄很多"} for p in premises])
    assert cause in chain_fault(argument, 5)


def test_answers_are_even_in_each_year_and_stay_so_as_papers_are_added():
    questions = []
    for numbers in (range(31), range(31, 96)):
        counts = true_counts([draft(str(n), year=2023 + n % 2) for n in numbers], questions, 0)
        drafts = [draft(str(n), count, 2023 + n % 2) for n, count in zip(numbers, counts, strict=True)]
        questions += deal(drafts, questions, 0)
    assert set(Counter((q.year, len(q.answer)) for q in questions).values()) == {12}
    assert set(Counter("".join(q.answer for q in questions)).values()) == {60}
    for question in questions:
        assert [letter in question.answer for letter in "ABCD"] == [o in TRUE for o in question.options]


QUESTION = replace(deal([draft("a", true=2)], [], 0)[0], sources=tuple(passages(2)))
SHOWN = for_review(QUESTION)


def reviewed(*decisions, min_reviewers=0, min_reliability=1):
    reviews = [Review(question="q", id="", reviewer=str(n), **d) for n, d in enumerate(decisions)]
    kept = apply_reviews([QUESTION], [reviews], ledger := Ledger(), min_reviewers, min_reliability)
    return kept[0] if kept else None, [row["reason"] for row in ledger.dropped]


def edit(**changes):
    fields = vars(SHOWN) | {"question": SHOWN.stem}
    return {"verdict": "edit", "edit": Edit(**fields | changes)}


def accept(difficulty=None, reliability=None):
    return {"verdict": "accept", "difficulty": difficulty, "reliability": reliability}


def test_several_reviewers():
    blind = {"verdict": "answer", "answer": "A"}
    assert reviewed(blind)[0].provenance["review"] == "unreviewed"
    assert reviewed(blind, accept(), min_reviewers=2) == (None, ["too few reviewers"])
    assert reviewed({"verdict": "reject"}, accept(), edit(question="何者成立？")) == (None, ["rejected"])
    assert reviewed(accept(3, 1), accept(3, 3), min_reliability=2) == (None, ["graded unreliable"])
    final, _ = reviewed(edit(question="旧"), edit(question="新"), accept(3, 2), accept(3), accept(1, 3))
    assert (final.stem, final.difficulty, final.reliability) == ("新", 3, 2)
    assert final.provenance == {"review": "edited", "reviewers": "5"}


def test_chains_outlive_a_rewording_and_nothing_more():
    a, b, *rest = SHOWN.options
    final, drops = reviewed(
        edit(options=(f"大体而言，{a}", b, *rest), passage=SHOWN.passage + "\n——《史记》")
    )
    assert (final.chains, drops) == (QUESTION.chains, [])
    assert final.options[0].startswith("大体") and final.sources[1].endswith("《史记》")
    for change in ({"answer": "ABCD"}, {"options": (b, a, *rest)}, {"passage": "史料1：别的记载"}):
        final, drops = reviewed(edit(**change))
        assert (final.chains, drops) == ((), ["the edit changed what they argue"])
    for passage in ("没有编号", SHOWN.passage.replace("史料1", "史料3")):
        assert reviewed(edit(passage=passage)) == (None, ["the edit cannot be read"])
