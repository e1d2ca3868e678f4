from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rpgcm.hanzi.readings import readings, simplified
from rpgcm.hanzi.strokes import is_han
from rpgcm.pretrain.corpus import CODE_POINT, WORD_START
from rpgcm.pretrain.datasets import KINDS, character_kinds
from rpgcm.pretrain.rows import Rows, TrainingRows
from rpgcm.tokenization.vocabulary import MASK, code_points


@pytest.mark.parametrize("length", [16, 64, 2048, 10**6])
def test_rows_hold_every_character_once_and_begin_on_words(run, length):
    streams = [run.corpus.stream(split, "text") for split in ("train", "heldout")]
    rows = Rows(streams, length)
    cut = [rows[index] for index in range(len(rows))]
    assert np.array_equal(np.concatenate(cut), np.concatenate([s.read(0, len(s)) for s in streams]))
    assert all(0 < len(row) <= length - 2 for row in cut)
    assert np.mean([bool(row[0] & WORD_START) for row in cut]) > 0.999


def test_each_epoch_is_every_row_in_a_new_order(run):
    rows = run.data.train.rows
    size = len(rows.pools[0])
    first, second = ([rows[epoch * size + i].tobytes() for i in range(size)] for epoch in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == sorted(rows.pools[0][i].tobytes() for i in range(size))


def test_the_mix_sets_each_categorys_share_whatever_its_size(run):
    streams = {"large": run.corpus.stream("train", "text"), "small": run.corpus.stream("heldout", "text")}
    corpus = SimpleNamespace(stream=lambda split, name: streams[name])
    rows = TrainingRows(corpus, {"large": 0.2, "small": 0.8, "unused": 0}, 64, seed=0)
    small = {rows.pools[1][i].tobytes() for i in range(len(rows.pools[1]))}
    drawn = Counter(rows[sample].tobytes() for sample in range(9900, 10_400))  # across a period's end
    assert sum(drawn[row] for row in small) == pytest.approx(400, abs=2)
    assert max(drawn[row] for row in small) - min(drawn[row] for row in small) <= 2


def test_samples_depend_on_the_seed_and_not_on_the_batch_size(assemble):
    def inputs(batches):
        return torch.cat([batch.packed.inputs[: batch.positions] for batch in batches])

    whole, halves, other = (assemble(o).data.train for o in ("seed=0", "batch.micro_rows=2", "seed=1"))
    assert torch.equal(inputs([whole[3]]), inputs([halves[6], halves[7]]))
    assert not torch.equal(inputs([whole[3]])[:50], inputs([other[3]])[:50])


def test_validation_scores_the_same_han_characters_in_every_run(assemble, run):
    validation, other = (
        run.data.validation,
        assemble("seed=5", "masking.rate=0.4", "batch.micro_rows=1").data.validation,
    )
    labels = [
        torch.cat([v[i].labels["character"] for i in range(len(v.row_batches))]).tolist()
        for v in (validation, other)
    ]
    assert labels[0] == labels[1]
    scored = (
        np.concatenate([row[mask] for row, mask in map(validation.scored, validation.chosen)]) & CODE_POINT
    )
    assert labels[0] == run.lexicon.vocabulary.classes(scored).tolist()
    assert len(scored) > 20 and all(is_han(chr(point)) for point in scored)


def test_characters_are_common_rare_or_traditional(run, tokenizer):
    kinds = character_kinds(run.lexicon.vocabulary)
    assert len(kinds) == run.lexicon.vocabulary.num_classes
    once = max(
        c for c, n in run.corpus.character_counts.items() if n == 1 and is_han(c) and simplified(c) == c
    )
    found = [KINDS[kinds[tokenizer.convert_tokens_to_ids(c)]] for c in f"之学學{once}"]
    assert kinds.count(KINDS.index("common")) == 1000
    assert found == ["common", "common", "traditional", "rare"]


def test_validation_scores_each_kind_and_each_loan_twice(assemble):
    run = assemble("validation.rows=40")
    validation, module = run.data.validation, run.module.eval()
    shown, masked = validation[len(validation) - 2], validation[len(validation) - 1]
    assert torch.equal(shown.labels["loan"], masked.labels["loan"])
    assert (masked.packed.inputs[masked.where["loan"]] == torch.tensor([MASK, 0, 0])).all()
    assert not (shown.packed.inputs[:, 0] == MASK).any()

    # A head that always says one of the originals finds that loan, and is right for that character alone.
    favourite = int(masked.labels["loan"][:, 0, 0].min())
    run.model.network.head.norm.weight.data.zero_()
    run.model.decoder.bias.data.zero_()[favourite] = 9
    with torch.no_grad():
        for index in range(len(validation)):
            module.validation_step(validation[index], index)
    means, counts = module.meters.drain()
    assert means["val/masked_loan_accuracy"] == pytest.approx(
        (masked.labels["loan"][:, 0, 0] == favourite).float().mean()
    )
    assert counts["val/loan_n"] == len(validation.loans.heldout)
    assert sum(counts.get(f"val/{kind}_n", 0) for kind in KINDS) == counts["val/han_n"] > 200


def test_a_loan_example_points_at_the_loan_and_offers_its_original_first(run, tokenizer):
    loans = run.data.train.loans
    alike_in_sound = 0
    for loan in loans.train:
        example = loans.example(loan, np.random.default_rng(0))
        (anchor,), (candidates,) = example.targets["loan"]
        assert np.array_equal(
            example.inputs[anchor], run.lexicon.inputs[tokenizer.convert_tokens_to_ids(loan.loan)]
        )
        original, *negatives = tokenizer.batch_decode(candidates, skip_special_tokens=True)
        assert original == loan.original and len(set(negatives)) == 15
        known = {
            simplified(other.original) for other in loans.train + loans.heldout if other.loan == loan.loan
        }
        assert not {*known, simplified(loan.loan)} & set(map(simplified, negatives))
        sounds = {reading[:2] for reading in readings(loan.loan)}
        alike_in_sound += sum(any(r[:2] in sounds for r in readings(negative)) for negative in negatives)
    assert 0.2 < alike_in_sound / (15 * len(loans.train)) < 0.8


def test_held_out_pairs_are_never_trained_on(run):
    loans = run.data.train.loans
    assert loans.heldout
    assert not {(x.loan, x.original) for x in loans.train} & {(x.loan, x.original) for x in loans.heldout}
    assert sum(len(run.data.train[index].labels["loan"]) for index in range(10)) == 10  # a quarter of 40 rows


@pytest.mark.slow
def test_every_loan_of_the_tongjiazi_set_makes_an_example(assemble, shared_data):
    run = assemble(f"loans.source={shared_data / 'tongjiazi/corpus/tongjiazi_corpus.zip'}")
    loans, vocabulary, rng = run.data.train.loans, run.lexicon.vocabulary, np.random.default_rng(0)
    assert len(loans.train) > 10_000
    for loan in loans.train + loans.heldout:
        example = loans.example(loan, rng)
        first_token = vocabulary.encode(code_points(loan.loan))[0][0]
        assert np.array_equal(example.inputs[example.targets["loan"][0][0]], run.lexicon.inputs[first_token])
        assert example.positions.max() < 64
    assert run.module.training_step(run.data.train[0], 0).isfinite()


def test_the_first_steps_have_the_same_text_in_short_sequences(assemble):
    plain, short = (
        assemble(f"batch.short_steps={n}", "batch.short_length=16", "loss.loan=0").data.train for n in (0, 2)
    )
    assert max(short[1].packed.lengths[:-1]) == 16 < max(plain[1].packed.lengths[:-1])
    assert short[1].labels["character"].equal(plain[1].labels["character"])
    assert short[2].packed.lengths == plain[2].packed.lengths
