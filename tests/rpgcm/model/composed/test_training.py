"""The default model while it is pretrained."""

import copy

import numpy as np
import pytest
import torch
from awake import awake

from rpgcm.hanzi.strokes import stroke_table
from rpgcm.model.composed.inputs import distinct_characters
from rpgcm.model.lexicon import HIDDEN
from rpgcm.pretrain.corpus import CODE_POINT
from rpgcm.pretrain.masking import Role
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, MASK, code_points

TEXT = "學而[MASK]習之，隂龘😀"


def gradients(module, *batches):
    module.zero_grad()
    (sum(module.training_step(batch, 0) for batch in batches) / len(batches)).backward()
    return {name: weight.grad for name, weight in module.named_parameters() if weight.requires_grad}


@pytest.mark.parametrize(
    "override", ["seed=0", "model.fusion_layers=[1]", "model.fusion=concat", "model.pinyin=false"]
)
def test_the_folded_model_is_the_one_that_was_trained(assemble, tokenizer, override):
    model, batch = awake(assemble(override)).model.eval(), tokenizer(TEXT, return_tensors="pt")
    trained = model.masked_logits(batch["input_ids"][0])
    folded = model.fold()
    torch.testing.assert_close(
        folded(**batch).logits[0, 3:4, : trained.shape[1]], trained, atol=1e-5, rtol=1e-5
    )
    assert folded.head.decoder.weight is folded.get_input_embeddings().weight


def test_every_han_character_has_a_vector_of_its_own_and_few_have_rows(run, tokenizer):
    ids = tokenizer.convert_tokens_to_ids(list(stroke_table()))
    assert min(ids) >= FIRST_CHARACTER and len(run.model.composer.rows) < 4000 < len(ids) / 10
    table = run.model.fold().get_input_embeddings().weight[ids]
    assert table.isfinite().all() and len(table.unique(dim=0)) > 0.98 * len(ids)


@pytest.mark.parametrize("sampled", ["null", 128])
def test_every_trained_weight_has_a_gradient_that_does_not_depend_on_how_a_step_is_split(assemble, sampled):
    settings = ["loans.per_row=0.5", f"loss.sampled_classes={sampled}"]
    whole, split = (awake(assemble(*settings, f"batch.micro_rows={rows}")) for rows in (4, 1))
    split.module.load_state_dict(whole.module.state_dict())
    expected = gradients(whole.module, whole.data.train[0])
    found = gradients(split.module, *(split.data.train[index] for index in range(4)))
    for name, gradient in expected.items():
        assert gradient.any() and (found[name] - gradient).norm() <= 1e-3 * gradient.norm() + 1e-7, name


def test_a_batch_with_nothing_to_predict_still_gives_every_weight_a_gradient(assemble):
    run = assemble()
    example = run.data.train.masker.apply(code_points("子曰"), np.zeros(2), np.zeros(2))
    assert all(
        not gradient.any() for gradient in gradients(run.module, run.data.train.collate([example])).values()
    )


def test_checkpointing_changes_no_gradient(assemble):
    runs = [awake(assemble(f"trainer.activation_checkpointing={on}")) for on in (False, True)]
    runs[1].module.load_state_dict(runs[0].module.state_dict())
    expected, found = (gradients(run.module, run.data.train[0]) for run in runs)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


@pytest.mark.slow
def test_the_resnet_can_be_trained(assemble):
    run = awake(assemble("model.freeze_resnet=false"))
    assert gradients(run.module, run.data.train[0])["objective.model.composer.resnet.stem.weight"].any()


def test_a_masked_character_leaves_no_trace_in_what_the_model_sees(run):
    masker, row = run.data.train.masker, run.data.train.rows[0]
    hidden = np.isin(masker.plan(row, np.random.default_rng(0))[0], [Role.WORD, Role.CHARACTER])
    swapped = np.where(hidden, row & ~np.uint32(CODE_POINT) | ord("龘"), row)
    before, after = (masker(text, np.random.default_rng(0)) for text in (row, swapped))
    assert hidden.any() and (before.inputs[before.targets["character"][0]] == [MASK, HIDDEN, HIDDEN]).all()
    assert np.array_equal(before.inputs, after.inputs) and np.array_equal(before.rowless, after.rowless)


def test_only_rare_characters_go_without_their_row_and_are_then_as_if_unseen(assemble):
    run = assemble("masking.row_dropout=0.5", "batch.length=512")
    example, composer = run.data.train.sample(0)[0], run.model.composer
    inputs, rowless = example.inputs, example.rowless
    rare = ~run.lexicon.anchors[inputs[:, 0]]
    assert not rowless[~rare].any() and rowless[rare].mean() == pytest.approx(0.5, abs=0.15)

    def vectors(rowless):
        distinct, places = distinct_characters(run.lexicon, inputs, rowless)
        return composer(distinct).vectors[places]

    unseen = vectors(None)  # their rows start at zero
    composer.rows.data[~run.lexicon.anchors[: run.lexicon.listed]] += 1
    changed = (vectors(rowless) - unseen).abs().amax(1) > 1e-6
    assert np.array_equal(changed, rare & ~rowless & (inputs[:, 0] < run.lexicon.listed))


def test_a_vector_is_its_row_its_relatives_and_its_composed_part_whatever_else_is_asked_for(run):
    lexicon, composer = run.lexicon, run.model.composer
    tokens = np.random.default_rng(0).integers(2 * lexicon.listed, size=300)
    alone = composer.compose(composer.inputs[: 2 * lexicon.listed])
    own = torch.nn.functional.pad(composer.rows, (0, 0, 0, lexicon.listed))
    shares = torch.from_numpy(lexicon.shares[tokens])
    borrowed = (shares[..., None] * (own + alone)[lexicon.relatives[tokens]]).sum(1)
    composed = torch.where(shares.any(1), shares[:, -1], 1)[:, None] * alone[tokens]
    found, places = run.model.compose(tokens)
    torch.testing.assert_close(found.vectors[places], own[tokens] + composed + borrowed)


def test_in_fp16_an_overflow_in_a_missing_reading_reaches_no_weight(run):
    composer = copy.deepcopy(run.model.composer).half()
    distinct, _ = distinct_characters(run.lexicon, np.array([[MASK, HIDDEN, HIDDEN]]))
    features = composer(distinct).features
    assert not features[:, 1:].any()
    features[:, 1:].backward(torch.full_like(features[:, 1:], torch.inf))
    assert all(weight.grad.isfinite().all() for weight in composer.parameters() if weight.grad is not None)


def test_a_radical_is_trained_as_its_character(run):
    assert len(set(run.lexicon.vocabulary.classes(code_points("人\u2f08")))) == 1
