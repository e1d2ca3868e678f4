"""Find the phonetic loans of a text, and their originals, with a pretrained RPGCM.

A character is a likely loan if, with it masked, its context asks for another that sounds or looks like it.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor
from transformers import AutoModelForMaskedLM

from rpgcm.encoders import Encoder
from rpgcm.hanzi.strokes import is_han
from rpgcm.hanzi.variants import search_form
from rpgcm.rows import Ids, RowMaker
from rpgcm.tasks.originals import Originals, candidates
from rpgcm.tasks.windows import cut_windows
from runkit.distributed.machine import DTYPES, pick_precision

_PRIOR = 0.1  # the odds of a loan, before the context is read
_LEAST = 0.5  # the probability from which a guess is returned
_PASSES = 8  # each masks every eighth character
_WINDOW = 126


class LoanGuess(NamedTuple):
    position: int
    probability: float
    originals: list[tuple[str, float]]  # the likeliest first


class LoanFinder:
    def __init__(self, folder: str | Path, device: str = "cpu") -> None:
        encoder = Encoder(folder, "loans")
        if not getattr(encoder.config, "by_character", False) or "MaskedLM" not in str(
            encoder.config.architectures
        ):
            raise encoder.error("has no loan head: name the <run_dir>/model of a pretraining run")
        self.model = encoder.load(AutoModelForMaskedLM).requires_grad_(False).eval().to(device)
        if not self.model.loan_head.likeness_weights.any():
            raise encoder.error("was pretrained with loss.loan=0, so its loan head knows nothing")
        self.maker, self.labels = RowMaker(encoder), candidates()
        self.originals = Originals(self.model, self.maker, self.labels).to(device)
        self.device, self.dtype = torch.device(device), DTYPES[pick_precision("auto", device)]
        self.room = min(_WINDOW, encoder.max_length - 2)
        self._forms = torch.tensor([ord(form) for form in search_form("".join(self.labels))], device=device)

    def candidates(
        self, texts: Sequence[str], top_k: int = 3, least: float = _LEAST
    ) -> list[list[LoanGuess]]:
        """For each text, the characters that are a loan with a probability of `least` or more."""
        found = []
        for text in texts:
            tokens, guesses = self.maker.by_character(text), []
            for start, core_start, core_stop, stop in cut_windows(tokens.edges, self.room):
                asked = [place for place in range(core_start, core_stop) if is_han(text[place])]
                offsets = tokens.edges[asked] - tokens.edges[start]
                ids = tokens.ids[tokens.edges[start] : tokens.edges[stop]]
                if asked:
                    guesses += self._guess(ids, offsets, text, asked, top_k)
            found.append([guess for guess in guesses if guess.probability >= least])
        return found

    @torch.no_grad()
    def _guess(self, ids: Ids, offsets: Ids, text: str, asked: list[int], top_k: int) -> list[LoanGuess]:
        """`asked` are places in `text`, and `offsets` those of their tokens in the window `ids`."""
        passes = offsets % _PASSES
        rows = np.tile(ids, (int(passes.max()) + 1, 1))
        rows[passes, offsets] = self.maker.tokenizer.mask_token_id
        batch = self.maker.pad([(row,) for row in rows])["inputs"]
        places = torch.from_numpy(passes * batch["input_ids"].shape[1] + offsets + self.maker.lead)
        written = torch.from_numpy(ids[offsets]).long()
        batch, places, written = apply_to_collection((batch, places, written), Tensor, Tensor.to, self.device)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            context, hidden = self.originals.in_context(self.model, batch, places)
            as_written = self.model.head(hidden).gather(1, written[:, None]).float()

        # A variant of the written character is that character, and no original of it.
        forms = torch.tensor([ord(search_form(text[place])) for place in asked], device=self.device)
        same = forms[:, None] == self._forms
        as_itself = torch.cat([context.masked_fill(~same, -torch.inf), as_written], dim=1).amax(1)
        as_loans = context + self.originals.likeness(written).masked_fill(same, -torch.inf).log_softmax(1)
        probabilities = (as_loans.logsumexp(1) - as_itself + math.log(_PRIOR)).sigmoid().tolist()
        shares, best = (values.tolist() for values in as_loans.softmax(1).topk(top_k))
        return [
            LoanGuess(place, probability, [(self.labels[i], share) for i, share in zip(*ranked, strict=True)])
            for place, probability, *ranked in zip(asked, probabilities, best, shares, strict=True)
        ]
