"""A fine-tuned model, loaded to label new text. It needs no Lightning."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor, nn

from rpgcm.encoders import Encoder
from rpgcm.hanzi.variants import search_form, usual_form, variants
from rpgcm.rows import RowMaker
from rpgcm.tasks.encoding import Characters, TaskItems, encode, head_classes
from rpgcm.tasks.network import Card, TaskNetwork
from rpgcm.tasks.tags import to_spans
from rpgcm.tasks.task import Example
from runkit.distributed.machine import DTYPES, pick_accelerator, pick_precision
from runkit.errors import UserError
from runkit.predictions import Prediction
from runkit.train.items import Batch, Items, Probabilities, SortedBatches

_TOKENS = {"cuda": 32_768, "cpu": 2048}  # in one pass; a CPU is fastest while a layer's output fits its cache
_TASKS = {"marks": ("punctuation", "punctuation"), "spans": ("tagging", "evahan")}  # for error messages


class ScoredSpan(NamedTuple):
    start: int
    stop: int
    kind: str
    probability: float  # of the tag of its least certain character


class TrainedModel:
    """A character that training did not show is read as a variant that it did, such as 爲 as 为.

    Args:
        head: The one that the model must have.
    """

    def __init__(self, folder: str | Path, accelerator: str = "auto", head: str | None = None) -> None:
        card = Card.find(folder)
        if card is None or head not in (None, card.head):
            kind, task = _TASKS.get(head or "", ("fine-tuned", "<task>"))
            raise UserError(
                f"{folder}: not a {kind} model: make one with "
                f"`rpgcm-train experiment=finetune task={task}`, and name its <run_dir>/model"
            )
        encoder, accelerator = Encoder(folder, "model"), pick_accelerator(accelerator)
        self.card, self.maker = card, RowMaker(encoder)
        self.classes = head_classes(card.head, card.labels)
        self.device, self.dtype = torch.device(accelerator), DTYPES[pick_precision("auto", accelerator)]
        self.network = TaskNetwork(encoder, card).requires_grad_(False).eval().to(self.device)
        for name, module in self.network.named_modules():
            if isinstance(module, nn.Linear) and ".layer" in name:  # or autocast converts it in every pass
                module.to(self.dtype)
        self._shown = set(card.characters)
        self._forms: dict[int, str] = {}

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """Each example's `gold` must be an answer that the head could give. It is not looked at."""
        items = self._encode(examples)
        return items.predictions(run(self.network, items, self.device, self.dtype))

    def tag_probabilities(self, texts: Sequence[str]) -> list[Probabilities]:
        """[characters, `classes`] for each text, from a head that tags characters."""
        items = cast(Characters, self._encode([Example(text, (), "") for text in texts]))
        return items.by_example(run(self.network, items, self.device, self.dtype))

    def spans(self, texts: Sequence[str]) -> list[list[ScoredSpan]]:
        found = []
        for shares in self.tag_probabilities(texts):
            best = shares.max(-1).tolist()
            spans = to_spans(self.classes[index] for index in shares.argmax(-1))
            found.append([ScoredSpan(a, b, kind, round(min(best[a:b]), 4)) for a, b, kind in spans])
        return found

    def familiar(self, text: str) -> str:
        """As the model reads it, and of the same length."""
        self._forms |= {ord(c): self._familiar_form(c) for c in set(text) if ord(c) not in self._forms}
        return text.translate(self._forms)

    def _familiar_form(self, character: str) -> str:
        folded = search_form(character)
        related = (character, usual_form(character), *variants(character), folded)
        forms = [form for form in related if search_form(form) == folded and self.maker.knows(form)]
        return next((form for form in forms if form in self._shown), forms[0] if forms else character)

    def _encode(self, examples: Sequence[Example]) -> TaskItems:
        if self.card.head == "loan":  # the form that was written is what says which character was meant
            return encode(examples, self.card.head, self.card.labels, self.maker, self.card.length)
        read = [
            replace(
                example,
                text=self.familiar(example.text),
                query=self.familiar(example.query),
                options=tuple(map(self.familiar, example.options)),
            )
            for example in examples
        ]
        return encode(read, self.card.head, self.card.labels, self.maker, self.card.length)


@torch.no_grad()
def run(
    network: Callable[[Batch], Tensor], items: Items, device: torch.device, dtype: torch.dtype
) -> dict[int, Probabilities]:
    """Every item's probabilities by its number, from batches of like length."""
    batches = SortedBatches(items, _TOKENS[device.type])
    outputs: dict[int, Probabilities] = {}
    for index in range(len(batches)):
        batch = apply_to_collection(batches[index], Tensor, Tensor.to, device)
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            shares = network(batch).float().softmax(-1).cpu().numpy()
        if np.isnan(shares).any():
            raise UserError("the model's output is not finite: its training may have diverged")
        ends = np.cumsum(list(batch["sizes"].values()))
        outputs |= zip(batch["sizes"], np.split(shares, ends[:-1]), strict=True)
    return outputs
