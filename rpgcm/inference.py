"""Ask an exported model for the characters that fit a gap, and where each character looks."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import BatchEncoding

from rpgcm.hanzi.variants import SELECTORS
from rpgcm.model import RpgcmForMaskedLM
from rpgcm.model.composed.model import ComposedModel
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER
from runkit.errors import UserError, first_line
from runkit.files.loading import ModelSource
from runkit.train.meters import Table


class Candidate(NamedTuple):
    character: str
    probability: float


def load_export(folder: str | Path) -> tuple[RpgcmForMaskedLM, RpgcmTokenizer]:
    """The model and tokenizer of an export, from its folder or hub id."""
    try:
        source = ModelSource(folder)
        if source.config.model_type != "rpgcm":
            raise UserError(f"a {source.config.model_type} model")
        return source.read_model(RpgcmForMaskedLM)[0], source.tokenizer
    except UserError as error:
        cause = first_line(error.__cause__ or error)
        raise UserError(f"{folder}: not an export such as <run_dir>/model ({cause})") from error


def fill_mask(folder: str | Path, text: str, top_k: int = 5) -> list[list[Candidate]]:
    """For each [MASK] in `text`, the likeliest whole characters with their probabilities."""
    return rank_characters(*load_export(folder), text, top_k)


def mask_table(
    model: RpgcmForMaskedLM | ComposedModel, tokenizer: RpgcmTokenizer, texts: Sequence[str]
) -> Table:
    """A row for each [MASK] of each text."""
    rows = [
        (text, number, "  ".join(f"{c.strip() or repr(c)} {share:.1%}" for c, share in candidates))
        for text in texts
        for number, candidates in enumerate(rank_characters(model, tokenizer, text), 1)
    ]
    return Table(("text", "mask", "candidates"), rows)


@torch.no_grad()
def rank_characters(
    model: RpgcmForMaskedLM | ComposedModel, tokenizer: RpgcmTokenizer, text: str, top_k: int = 5
) -> list[list[Candidate]]:
    """`fill_mask` for a model that is already loaded."""
    batch = tokenizer(text, return_tensors="pt").to(next(model.parameters()).device)
    if tokenizer.mask_token_id not in batch["input_ids"]:
        raise UserError(f"the text has no {tokenizer.mask_token} to fill")
    check_length(model, batch)
    probabilities = model.masked_logits(batch["input_ids"][0]).float().softmax(-1)
    characters = probabilities[:, FIRST_CHARACTER:]
    best = characters.topk(min(top_k, characters.shape[1]))
    return [
        list(
            map(Candidate, tokenizer.convert_ids_to_tokens((ids + FIRST_CHARACTER).tolist()), values.tolist())
        )
        for ids, values in zip(best.indices, best.values, strict=True)
    ]


def check_length(model: RpgcmForMaskedLM | ComposedModel, batch: BatchEncoding) -> None:
    by_token = model.config.position_unit == "piece" or model.config.by_character
    length = len(batch.word_ids()) if by_token else _characters(batch)
    if length > (limit := model.config.max_position_embeddings):
        unit = model.config.position_unit
        raise UserError(f"the text has {length - 2} {unit}s and the model reads {limit - 2}: shorten it")


@torch.no_grad()
def piece_attention(model: RpgcmForMaskedLM, batch: BatchEncoding) -> torch.Tensor:
    """[layers, heads, queries, keys] for one text, worked out again: the fused kernels keep no weights.

    In a model with `pool_pieces`, the queries and keys are characters.
    """
    maps = []
    length = _characters(batch) if model.config.pool_pieces else len(batch.word_ids())

    def record(layer: Any, arguments: tuple[Any, ...]) -> None:
        hidden, _, rotation = arguments
        query, key, _ = (x[:length].float().transpose(0, 1) for x in layer.before_attention(hidden, rotation))
        maps.append((query @ key.mT * query.shape[-1] ** -0.5).softmax(-1))

    with ExitStack() as hooks:
        for layer in model.rpgcm.layers:
            hooks.enter_context(layer.register_forward_pre_hook(record))
        model.rpgcm(**batch)
    return torch.stack(maps)


def character_attention(
    model: RpgcmForMaskedLM, tokenizer: RpgcmTokenizer, text: str
) -> tuple[list[str], torch.Tensor]:
    """The characters between [CLS] and [SEP], and their attention [layers, heads, queries, keys].

    A character gives the mean of what its pieces give, and gets the sum of what they get.
    """
    text = text.translate(dict.fromkeys(map(ord, SELECTORS)))
    batch = tokenizer(text, return_tensors="pt").to(model.device)
    check_length(model, batch)
    words = batch.word_ids()[1:-1]
    labels = [text[slice(*batch.word_to_chars(word))] for word in dict.fromkeys(words)]
    labels = [tokenizer.cls_token, *labels, tokenizer.sep_token]
    if model.config.pool_pieces:
        return labels, piece_attention(model, batch)
    owners = torch.tensor([-1, *words, -1], device=model.device).unique_consecutive(return_inverse=True)[1]
    members = torch.nn.functional.one_hot(owners).float()  # [pieces, characters]
    return labels, (members / members.sum(0)).T @ piece_attention(model, batch) @ members


def _characters(batch: BatchEncoding) -> int:
    """With [CLS] and [SEP]."""
    return len(set(batch.word_ids())) + 1
