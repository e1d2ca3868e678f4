"""What a user would do instead of RPGCM: add the new characters to a BERT, or normalise the text for it."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import torch
from tokenizers import normalizers
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import TokenizersBackend

from rpgcm.hanzi.strokes import is_han, stroke_table
from rpgcm.hanzi.variants import base_character, variant_table, variants
from rpgcm.model.backbone import Backbone
from rpgcm.pretrain.datasets import TrainingBatches
from rpgcm.tokenization.tokenizer import character_map

_SLACK = 8  # tokens by which a row of several documents may exceed the longest one


def with_added_tokens(backbone: Backbone, counts: Mapping[str, int]) -> tuple[Any, Any]:
    """The model and its tokenizer. The new rows start where transformers puts them, near the mean."""
    model, tokenizer = _load(backbone)
    known = tokenizer.get_vocab()
    tokenizer.add_tokens([character for character in counts if is_han(character) and character not in known])
    model.resize_token_embeddings(len(tokenizer))
    return model, tokenizer


def with_normalised_text(backbone: Backbone, counts: Mapping[str, int]) -> tuple[Any, Any]:
    """Its tokenizer rewrites each character that it lacks as a variant that it has, by OpenCC and Unihan."""
    model, tokenizer = _load(backbone)
    known, rules = tokenizer.get_vocab(), {}
    for character in variant_table().keys() - known.keys():
        near = [base_character(character), *variants(character)]
        if found := next(
            (c for c in [*near, *(far for c in near for far in variants(c))] if c in known), None
        ):
            rules[character] = found
    pipeline = tokenizer.backend_tokenizer
    pipeline.normalizer = normalizers.Sequence(
        [normalizers.Precompiled(character_map(rules)), pipeline.normalizer]
    )
    settings = {"model_max_length": tokenizer.model_max_length, **tokenizer.special_tokens_map}
    return model, TokenizersBackend(tokenizer_object=pipeline, **settings)


def han_token_ids(tokenizer: Any) -> dict[str, int]:
    """The token of every Han character that has strokes, which may be [UNK]."""
    return dict(zip(stroke_table(), token_ids(tokenizer, list(stroke_table())), strict=True))


def token_ids(tokenizer: Any, texts: list[str]) -> list[int]:
    """One for each character or special token. A space, which BERT would drop, is [UNK]."""
    encoded = tokenizer(texts, add_special_tokens=False)["input_ids"]
    return [ids[0] if len(ids) == 1 else tokenizer.unk_token_id for ids in encoded]


def masked_states(model: nn.Module, rows: list[Tensor], mask_id: int) -> Tensor:
    """[masks, hidden], from any masked language model, for sequences of one length."""
    ids, encoder = torch.stack(rows), cast(Any, model.base_model)
    return encoder(input_ids=ids).last_hidden_state[ids == mask_id]


def masked_loss(model: Any, rows: list[Tensor], labels: Tensor, mask_id: int) -> Tensor:
    """With the savings that RPGCM has: short documents share a row, and the head runs on the masks alone."""
    packed: list[list[Tensor]] = [[]]
    width = max(map(len, rows))
    for row in rows:
        if sum(map(len, packed[-1])) + len(row) > width + _SLACK:
            packed.append([])
        packed[-1].append(row)

    def lay_out(values: Callable[[int, Tensor], Tensor]) -> Tensor:
        joined = [torch.cat([values(number, row) for number, row in enumerate(line, 1)]) for line in packed]
        return nn.utils.rnn.pad_sequence(joined, batch_first=True)

    ids, documents = lay_out(lambda _, row: row), lay_out(lambda number, row: torch.full_like(row, number))
    states = model.base_model(
        input_ids=ids,
        position_ids=lay_out(lambda _, row: torch.arange(len(row))),
        attention_mask=(documents[:, :, None] == documents[:, None, :])[:, None],
    ).last_hidden_state
    return F.cross_entropy(head(model)(states[ids == mask_id]).float(), labels)


def head(model: Any) -> nn.Module:
    return next(getattr(model, name) for name in ("cls", "lm_head", "head") if hasattr(model, name))


def _load(backbone: Backbone) -> tuple[Any, Any]:
    own = Backbone(backbone.name)  # with a tokenizer that nothing else uses
    return own.load(), own.tokenizer


def loss_on(batches: TrainingBatches, model: Any, tokenizer: Any) -> Callable[[int], Tensor]:
    """A peer's loss on the batch with a given number. `batches` must hold masked characters alone."""
    theirs = torch.tensor(token_ids(tokenizer, batches.masker.lexicon.vocabulary.tokens))

    def loss(step: int) -> Tensor:
        batch = batches[step]
        rows = list(theirs[batch.packed.inputs[: batch.positions, 0]].split(batch.packed.lengths[:-1]))
        return masked_loss(model, rows, theirs[batch.labels["character"]], tokenizer.mask_token_id)

    return loss
