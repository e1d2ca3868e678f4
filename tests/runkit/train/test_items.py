from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from runkit.files.splits import hold_out, take
from runkit.train.items import Items, ShuffledBatches, SortedBatches


class Shapes(Items):
    def __init__(self, shapes):
        self.rows, self.widths = np.array(shapes).T
        self.targets = np.ones_like(self.rows)

    def collate(self, numbers):
        return {"numbers": list(numbers), "padded": self.rows[numbers].sum() * self.widths[numbers].max()}

    def predictions(self, outputs):
        raise NotImplementedError


SHAPES = st.lists(st.tuples(st.integers(1, 4), st.integers(1, 60)), min_size=1, max_size=80).map(Shapes)


def stream(items, micro, count, seed=0):
    batches = ShuffledBatches(items, 6, micro, seed)
    return [number for index in range(count // micro) for number in batches[index]["numbers"]]


@given(SHAPES, st.sampled_from([1, 2, 3]))
def test_an_epoch_shows_every_item_in_an_order_that_ignores_micro_batches(items, micro):
    epoch = -(-len(items) // 6) * 6
    whole = stream(items, 6, 2 * epoch)
    assert stream(items, micro, 2 * epoch) == whole
    assert set(whole[:epoch]) == set(whole[epoch:]) == set(range(len(items)))


def test_seeds_and_epochs_differ_and_batches_are_little_padding():
    items = Shapes([(1, 34 if number % 5 == 0 else 9) for number in range(600)])
    first = stream(items, 6, 1200)
    assert first[:600] != first[600:] and first != stream(items, 6, 1200, seed=1)
    assert items.widths[first].reshape(-1, 6).max(1).sum() * 6 < 1.05 * items.widths[first].sum()


@given(SHAPES, st.integers(1, 1500))
def test_no_batch_of_several_items_exceeds_the_budget(items, tokens):
    scored = SortedBatches(items, tokens)
    trained = ShuffledBatches(items, 6, items.most_at_once(6, tokens), 0)
    assert sorted(number for numbers in scored.numbers for number in numbers) == list(range(len(items)))
    for batch in [*(scored[i] for i in range(len(scored))), *(trained[i] for i in range(20))]:
        assert len(batch["numbers"]) == 1 or batch["padded"] <= tokens


def test_one_text_of_many_windows_does_not_make_every_pass_one_item():
    assert Shapes([(1, 40)] * 120 + [(24, 512)]).most_at_once(32, 16_384) == 8


@given(st.lists(st.sampled_from("abcdefgh"), min_size=1), st.floats(0, 0.99), st.randoms())
def test_a_split_keeps_groups_whole_and_ignores_the_rows_order(groups, share, random):
    rows = [SimpleNamespace(group=group) for group in groups]
    train, held = ({row.group for row in part} for part in hold_out(rows, share))
    assert train and not train & held and train | held == set(groups)
    random.shuffle(rows)
    assert {row.group for row in hold_out(rows, share)[1]} == held
    taken = take(rows, 5, "any")[0]
    assert len(taken) <= 5 or len({row.group for row in taken}) == 1
