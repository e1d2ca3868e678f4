"""Punctuating raw text with a model that was fine-tuned for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import torch

from rpgcm.encoders import Encoder
from rpgcm.hanzi.strokes import HAN
from rpgcm.rows import RowMaker
from rpgcm.tasks.encoding import encode
from rpgcm.tasks.marks import MARKS, take_marks, takes_a_mark
from rpgcm.tasks.network import Card, TaskNetwork
from rpgcm.tasks.task import Example
from runkit.classifying import default_tokens, probabilities
from runkit.errors import UserError
from runkit.items import SortedBatches
from runkit.machine import pick_accelerator, pick_precision
from runkit.predictions import Span


class Punctuator:
    """Only adds marks: every character of a text stays, and so does any punctuation that it has."""

    def __init__(self, folder: str | Path, accelerator: str = "auto") -> None:
        card = Card.find(folder)
        if card is None or card.head != "marks":
            raise UserError(
                f"{folder}: not a punctuation model: make one with "
                "`rpgcm-train experiment=finetune task=punctuation`, and name its <run_dir>/model"
            )
        encoder, accelerator = Encoder(folder, "punctuator"), pick_accelerator(accelerator)
        self.card, self.maker = card, RowMaker(encoder)
        self.device, self.precision = torch.device(accelerator), pick_precision("auto", accelerator)
        self.network = TaskNetwork(encoder, card).requires_grad_(False).eval().to(self.device)

    def __call__(self, texts: Sequence[str]) -> list[str]:
        """Each text is read as a whole, across its line breaks, and may be of any length."""
        stripped = [take_marks(text) for text in texts]
        examples = [Example(written, (), "") for written, _, _ in stripped if HAN.search(written)]
        items = encode(examples, "marks", self.card.labels, self.maker, self.card.length)
        batches = SortedBatches(items, default_tokens(self.device.type))
        outputs = probabilities(self.network, range(len(batches)), batches, self.device, self.precision)
        predictions = iter(items.predictions(outputs))
        punctuated = []
        for text, (written, places, present) in zip(texts, stripped, strict=True):
            characters, ends = list(text), [*places[1:], len(text)]
            marked = {start for start, _, _ in present}
            found = cast(tuple[Span, ...], next(predictions).predicted if HAN.search(written) else ())
            for start, _, mark in found:
                gap = text[places[start] + 1 : ends[start]]
                unmarked = start not in marked and not set(gap) & set("…—")
                if unmarked and mark in MARKS and takes_a_mark(written[start]):
                    # 《论语》，but “学而。”
                    characters[places[start] + len(gap) - len(gap.lstrip("》〉】）)]"))] += mark
            punctuated.append("".join(characters))
        return punctuated


def punctuate(folder: str | Path, text: str) -> str:
    """`text` with the marks that the model finds missing. Each line is taken for a paragraph."""
    return "\n".join(Punctuator(folder)(text.split("\n")))
