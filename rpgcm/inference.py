"""Ask an exported model for the characters that fit a gap."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from rpgcm.model import RpgcmForMaskedLM
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER
from runkit.errors import UserError, first_line
from runkit.meters import Table


class Candidate(NamedTuple):
    character: str
    probability: float


def load_export(folder: str | Path) -> tuple[RpgcmForMaskedLM, RpgcmTokenizer]:
    """The model and tokenizer of an export, from its folder or hub id."""
    try:
        return RpgcmForMaskedLM.from_pretrained(folder), RpgcmTokenizer.from_pretrained(folder)
    except OSError as error:
        raise UserError(f"{folder}: not an export such as <run_dir>/model ({first_line(error)})") from error


def fill_mask(folder: str | Path, text: str, top_k: int = 5) -> list[list[Candidate]]:
    """For each [MASK] in `text`, the likeliest whole characters with their probabilities."""
    return rank_characters(*load_export(folder), text, top_k)


def mask_table(model: RpgcmForMaskedLM, tokenizer: RpgcmTokenizer, texts: Sequence[str]) -> Table:
    """A row for each [MASK] of each text."""
    rows = [
        (text, number, "  ".join(f"{character} {probability:.1%}" for character, probability in candidates))
        for text in texts
        for number, candidates in enumerate(rank_characters(model, tokenizer, text), 1)
    ]
    return Table(("text", "mask", "candidates"), rows)


@torch.no_grad()
def rank_characters(
    model: RpgcmForMaskedLM, tokenizer: RpgcmTokenizer, text: str, top_k: int = 5
) -> list[list[Candidate]]:
    """`fill_mask` for a model that is already loaded."""
    batch = tokenizer(text, return_tensors="pt").to(model.device)
    masked = batch["input_ids"] == tokenizer.mask_token_id
    if not masked.any():
        raise UserError(f"the text has no {tokenizer.mask_token} to fill")
    if (length := len(set(batch.word_ids())) + 1) > (limit := model.config.max_position_embeddings):
        raise UserError(f"the text has {length - 2} characters and the model reads {limit - 2}: shorten it")
    probabilities = model.head(model.rpgcm(**batch).last_hidden_state[masked]).float().softmax(-1)
    characters = probabilities[:, FIRST_CHARACTER:]
    best = characters.topk(min(top_k, characters.shape[1]))
    return [
        list(
            map(Candidate, tokenizer.convert_ids_to_tokens((ids + FIRST_CHARACTER).tolist()), values.tolist())
        )
        for ids, values in zip(best.indices, best.values, strict=True)
    ]
