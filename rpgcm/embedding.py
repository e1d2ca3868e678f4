"""Texts as vectors of length 1, from any encoder."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

from rpgcm.encoders import Encoder
from rpgcm.rows import RowMaker
from runkit.files.cache import cached, fingerprint

CACHE_VERSION = 1
_ROWS_AT_ONCE = 32


class Embedder:
    """The encoder is loaded when a vector is first needed. Of a text that is too long, it reads the start."""

    def __init__(self, encoder: Encoder, device: torch.device | str, pooling: Literal["mean", "cls"]) -> None:
        self.encoder, self.device, self.pooling, self.maker = encoder, device, pooling, RowMaker(encoder)

    def cached(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Kept on disk, for these texts together."""

        def save(folder: Path) -> None:
            np.save(folder / "vectors.npy", self.embed(texts))

        key = fingerprint(CACHE_VERSION, self.encoder.signature, self.pooling, list(texts))
        return np.load(cached(f"embeddings/{key[:2]}/{key}", save) / "vectors.npy")

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Rounding depends on what shares a batch, so give one question's texts at a time."""
        tokens, room = self.maker.tokenize(texts), self.encoder.max_length - self.maker.overhead(1)
        rows = [(tokens[text].ids[:room],) for text in texts]
        waiting = sorted(range(len(rows)), key=lambda index: -len(rows[index][0]))
        vectors = torch.zeros(len(rows), self.encoder.config.hidden_size)
        while waiting:
            least = 0.7 * len(rows[waiting[0]][0])
            alike = [index for index in waiting[:_ROWS_AT_ONCE] if len(rows[index][0]) >= least]
            waiting = waiting[len(alike) :]
            padded = self.maker.pad([rows[index] for index in alike])["inputs"]
            inputs = {name: tensor.to(self.device) for name, tensor in padded.items()}
            hidden = self._model(**inputs).last_hidden_state
            pooled = (
                hidden[:, 0]
                if self.pooling == "cls"
                else (hidden * inputs["attention_mask"][..., None]).sum(1)
            )
            vectors[alike] = pooled.cpu()
        return torch.nn.functional.normalize(vectors).numpy()

    @cached_property
    def _model(self) -> Any:
        return self.encoder.load(AutoModel).requires_grad_(False).eval().to(self.device)
