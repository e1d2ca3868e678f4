from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from awake import awake

from benchmarks.naive import NaiveObjective
from rpgcm.hanzi.strokes import is_han
from rpgcm.pretrain.baselines import score_baselines
from rpgcm.pretrain.batch import TASKS
from rpgcm.pretrain.corpus import CODE_POINT, DOCUMENT_START
from rpgcm.tokenization.vocabulary import code_points
from rpgcm_cli.config_folders import CONF


def gradients(module, *batches):
    module.zero_grad()
    loss = sum(module.training_step(batch, 0) for batch in batches) / len(batches)
    loss.backward()
    return loss.detach(), [parameter.grad for parameter in module.parameters() if parameter.requires_grad]


def encode(run, batch, **options):
    encoder, packed, plan = run.model.rpgcm, batch.packed, batch.plan
    features, places = encoder.embeddings(plan.distinct), plan.places[: len(packed.inputs)]
    return encoder.encode(packed, features, places, plan.pooling, **options).last_hidden_state


def assert_same(found, expected):
    torch.testing.assert_close(found[0], expected[0])
    for ours, theirs in zip(found[1], expected[1], strict=True):
        assert theirs.any()
        assert (ours - theirs).norm() <= 1e-3 * theirs.norm()


@pytest.mark.parametrize(
    "variant", ["masking.collapse=true", "masking.collapse=false", "model.fusion=concat"]
)
def test_the_fast_path_has_the_naive_paths_loss_and_gradients(assemble_pieces, variant):
    run = awake(assemble_pieces("ablation=full", "model.freeze_resnet=false", "loans.per_row=0.5", variant))
    batch = run.data.train[0]
    assert all(len(batch.where[task]) for task in TASKS) and len(set(batch.packed.lengths)) > 3
    fast = gradients(run.module, batch)
    run.module.objective = NaiveObjective(run.module.objective)
    assert_same(fast, gradients(run.module, batch))


def test_the_gradient_does_not_depend_on_how_a_step_is_split(assemble_pieces):
    whole, split = (
        awake(assemble_pieces("ablation=pooled")),
        awake(assemble_pieces("ablation=pooled", "batch.micro_rows=1")),
    )
    split.module.load_state_dict(whole.module.state_dict())
    parts = [split.data.train[index] for index in range(4)]
    assert_same(gradients(split.module, *parts), gradients(whole.module, whole.data.train[0]))


def test_checkpointing_changes_no_gradient_even_with_dropout(assemble_pieces):
    dropout, option = "model.attention_probs_dropout_prob=0.1", "trainer.activation_checkpointing=true"
    results = []
    for overrides in ([dropout], [dropout, option]):
        run = awake(assemble_pieces("ablation=pooled", *overrides))  # seeds the generator, and so the dropout
        results.append(gradients(run.module, run.data.train[0]))
    assert_same(*results)


def test_a_batch_with_nothing_to_predict_has_zero_loss_and_a_gradient_everywhere(assemble_pieces):
    run = assemble_pieces("model.freeze_resnet=false")
    example = run.data.train.masker.apply(code_points("子曰"), np.zeros(2), np.zeros(2))
    loss, found = gradients(run.module, run.data.train.collate([example]))
    assert loss == 0
    assert all(gradient is not None and not gradient.any() for gradient in found)


def test_no_attention_crosses_documents(assemble_pieces):
    run = assemble_pieces()

    def states(text):
        row = code_points(text)
        row[4] |= DOCUMENT_START
        batch = run.data.train.collate(
            [run.data.train.masker.apply(row, np.zeros(len(row)), np.zeros(len(row)))]
        )
        return encode(run, batch).split(batch.packed.lengths)

    before, after = states("三人行也之乎者也"), states("三人行也之子于歸")
    torch.testing.assert_close(before[0], after[0])
    assert not torch.allclose(before[1][1], after[1][1])


@pytest.mark.parametrize("pooled", [True, False])
def test_the_last_layer_gives_the_wanted_pieces_what_it_would_give_them_among_all(assemble_pieces, pooled):
    run = awake(assemble_pieces(f"model.pool_pieces={pooled}"))
    batch = run.data.train[0]
    wanted = torch.randint(batch.positions, (40,))
    torch.testing.assert_close(encode(run, batch, wanted=wanted), encode(run, batch)[wanted])


def test_the_pinyin_loss_accepts_any_of_a_characters_readings(assemble_pieces, piece_tokenizer):
    run = assemble_pieces()
    objective, symbols = run.module.objective, run.lexicon.pinyin_symbols
    reading = torch.tensor([run.lexicon.reading_ids[piece_tokenizer.convert_tokens_to_ids("樂")]])

    def loss(*answer):
        with torch.no_grad():
            objective.pinyin_head.bias.zero_().view(3, -1)[range(3), [symbols.index(s) for s in answer]] = 30
        return objective.score_pinyin(torch.zeros(1, 32), reading).losses.item()

    assert max(loss("l_", "_e", "4"), loss("y_", "_ue", "4")) < 1e-3
    assert min(loss("l_", "_ue", "4"), loss("-", "-", "-")) > 20


ABLATIONS = {
    "character_bert": {"piece", "pinyin", "glyph", "loan"},
    "compact": {"piece"},
    "pooled": set(),
    "default": {"piece"},
    "full": set(),  # the sweep's control
    "character_masking": {"piece"},
    "no_loan": {"loan"},
    "no_cross": {"glyph", "pinyin"},
    "no_glyph": {"glyph", "pinyin"},
    "no_pinyin": {"glyph", "pinyin"},
    "pieces_only": {"glyph", "pinyin"},
    "sum": set(),
    "concat": set(),
    "wordpiece": set(),
    "unigram": set(),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [file.stem for file in sorted(Path(CONF, "ablation").glob("*.yaml"))])
def test_each_ablation_is_one_override_that_changes_what_is_trained(assemble, piece_run, name):
    ablated = assemble(f"ablation={name}")
    batches = [ablated.data.train[index] for index in range(3)]
    dropped = {task for task in TASKS if not any(len(batch.where[task]) for batch in batches)}
    assert dropped == ABLATIONS[name]
    shapes = [{key: value.shape for key, value in x.model.state_dict().items()} for x in (ablated, piece_run)]
    assert (shapes[0] == shapes[1]) == (
        name in ("full", "character_masking", "no_loan", "no_cross", "pooled")
    )
    loss, found = gradients(ablated.module, batches[0])
    assert loss.isfinite() and all(gradient is not None for gradient in found)


def test_the_baselines_agree_with_plain_counting(assemble_pieces):
    run = assemble_pieces("validation.rows=200")
    train = "".join(map(chr, run.corpus.stream("train", "text").read(0, 10**6) & CODE_POINT))
    counts, pairs = Counter(train), Counter(pairwise(train))
    commonest = next(character for character, _ in counts.most_common() if is_han(character))
    successor = {a: b for (a, b), _ in reversed(pairs.most_common()) if is_han(b)}
    unigram, bigram = [], []
    for row, scored in map(run.data.validation.scored, run.data.validation.chosen):
        text = "".join(map(chr, row & CODE_POINT))
        unigram += [text[i] == commonest for i in scored.nonzero()[0]]
        bigram += [text[i] == successor.get(text[i - 1], commonest) for i in scored.nonzero()[0]]
    scores = score_baselines(run.corpus, run.lexicon.vocabulary, run.data.validation)
    assert scores["unigram/han_accuracy"] == pytest.approx(np.mean(unigram))
    assert scores["bigram/han_accuracy"] == pytest.approx(np.mean(bigram), abs=0.015)  # ties and smoothing
    assert scores["two_sided_bigram/han_loss"] < scores["bigram/han_loss"] < scores["unigram/han_loss"]
