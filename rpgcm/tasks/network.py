"""An encoder with a task's head. Its export is a plain transformers folder, with task.json added."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn

from rpgcm.encoders import Encoder
from rpgcm.rows import RowMaker
from rpgcm.tasks.encoding import head_classes
from rpgcm.tasks.originals import Originals
from rpgcm.tasks.task import Example
from runkit.errors import UserError, first_line
from runkit.train.items import Batch

FORMAT_VERSION = 2
CARD = "task.json"
_OFTEN_ENOUGH = 3
_RULED_OUT = -50.0  # the logit of the written character

_AUTO_CLASSES = {
    "classes": transformers.AutoModelForSequenceClassification,
    "choices": transformers.AutoModelForMultipleChoice,
    "loan": transformers.AutoModelForMaskedLM,
    "spans": transformers.AutoModelForTokenClassification,
    "marks": transformers.AutoModelForTokenClassification,
}


@dataclass(frozen=True)
class History:
    """What a network was trained on, so that a later score can be judged."""

    groups: Sequence[str] = ()  # in this fine-tuning and any before it; of a cut, its whole training side
    cut: bool = False  # from the file that is otherwise scored whole
    sampled: bool = False


@dataclass(frozen=True)
class Card:
    """What a network is fine-tuned for."""

    task: str
    head: str
    labels: Sequence[str]
    length: int  # tokens in a row
    history: History = field(default_factory=History)
    characters: str = ""  # those that the training texts showed; version 1 did not record them
    paired: bool | None = None  # whether a second text came with each; None in version 1

    @classmethod
    def find(cls, name: str | Path) -> Self | None:
        """None for a model that has not been fine-tuned here."""
        if not (file := Path(name).expanduser() / CARD).exists():
            return None
        try:
            fields = json.loads(file.read_bytes())
            if (version := fields.pop("format_version")) > FORMAT_VERSION:
                raise UserError(f"{file}: format version {version} needs a newer release of rpgcm")
            return cls(**fields | {"history": History(**fields["history"])})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{file}: not a fine-tuned model's card ({first_line(error)})") from error


def shown_characters(examples: Iterable[Example]) -> str:
    """The characters that occur often enough to be learned. A stray form of the other script does not."""
    counts = Counter(character for example in examples for character in example.text)
    return "".join(sorted(character for character, count in counts.items() if count >= _OFTEN_ENOUGH))


class TaskNetwork(nn.Module):
    """A text's logits are the mean of its windows' logits, in training as in scoring."""

    def __init__(self, encoder: Encoder, card: Card) -> None:
        super().__init__()
        settings: dict[str, Any] = {}
        if card.head not in ("choices", "loan"):
            names = dict(enumerate(head_classes(card.head, card.labels)))
            settings = {"id2label": names, "label2id": {name: index for index, name in names.items()}}
        self.card, self.tokenizer = card, encoder.tokenizer
        self.model = encoder.load(_AUTO_CLASSES[card.head], **settings)
        if card.head == "loan":
            self.originals = Originals(self.model, RowMaker(encoder), card.labels)
            if (pooler := getattr(self.model.base_model, "pooler", None)) is not None:
                pooler.requires_grad_(False)

    def forward(self, batch: Batch) -> Tensor:
        """[targets, classes]. For choices, an option that a question lacks gets minus infinity."""
        inputs = batch["inputs"]
        if self.card.head == "loan":
            return self.originals(self.model, inputs | batch["hints"], batch["firsts"]).masked_fill(
                batch["written"], _RULED_OUT
            )
        if self.card.head == "choices":  # each row as a question of one option, since their numbers vary
            inputs = {name: tensor[:, None] for name, tensor in inputs.items()}
        logits = self.model(**inputs, **batch["hints"]).logits.float()
        if "firsts" in batch:
            return logits.flatten(0, 1).index_select(0, batch["firsts"])
        items = len(batch["targets"])
        grid = logits.new_full((items * batch["options"], logits.shape[1]), -torch.inf)
        slots = batch["slots"][:, None].expand_as(logits)
        return grid.scatter_reduce(0, slots, logits, "mean", include_self=False).view(items, -1)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        card = {"format_version": FORMAT_VERSION, **asdict(self.card)}
        (folder / CARD).write_text(json.dumps(card, ensure_ascii=False), encoding="utf-8")
