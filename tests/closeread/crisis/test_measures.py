from math import exp, log

import pytest
from pretend import pretend
from reading_questions import made_up

from closeread.crisis.difficulty import letter_logprobs, rate
from closeread.crisis.perplexity import perplexities
from closeread.ledger import Ledger
from closeread.llm import Reply
from runkit.errors import UserError


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ({"A": 0.1, " A": 0.1, "Ｂ": 0.1, "C.": 0.05, "D": 0.05, "a": 0.3, "AB": 0.1}, [4, 2, 1, 1]),
        ({"A": 0.4, "B": 0.2, "答": 0.1}, [4, 2, 1, 1]),  # no likelier than the last one listed
        ({"A": 0.6, "B": 0.39}, [60, 39, 1, 1]),  # nor than what is left
    ],
)
def test_the_four_letters_share_the_probability(listed, expected):
    found = letter_logprobs({token: log(chance) for token, chance in listed.items()})
    assert [exp(found[letter]) for letter in "ABCD"] == pytest.approx([n / sum(expected) for n in expected])


def test_a_certain_model_gives_a_finite_loss_and_no_letter_gives_none():
    assert -100 < letter_logprobs({"A": 0.0, "B": -9999.0})["B"] < -20
    assert letter_logprobs({"答": -0.1, "": -3.0}) is None
    assert letter_logprobs({"<think>": 0.0, "A": -22.0, "B": -24.0}) is None


def test_a_model_that_gives_no_chances_in_either_way_is_refused():
    reply = Reply("<think>", "cut", 1, 1, logprobs={"<think>": 0.0, "A": -22.0})
    with pytest.raises(UserError, match="take difficulty out of annotate"):
        rate([made_up(0)], pretend(lambda _: reply), Ledger())


def test_perplexity_by_hand():
    # 甲 opens both texts (3/4), and is followed once by each (2/4). 乙 is followed by 甲 (2/3).
    expected = {"甲乙，甲": (3 / 4 * 2 / 4 * 2 / 3) ** (-1 / 3), "甲甲": (3 / 4 * 2 / 4) ** (-1 / 2)}
    assert perplexities(expected) == pytest.approx(expected)
