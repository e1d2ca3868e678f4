"""Four branches through one encoder, joined end to end; two convolutions; a small Transformer; four logits.

It departs from its authors' code in two ways, both so that an answer does not depend on its batch. Their
Transformer attends across the batch, and ours along the sequence. They pass on the encoder's output at
padding, and we zero it, which also spares the encoder the padding that a whole batch shares.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel

from rpgcm.encoders import Encoder
from rpgcm.evergreen.branches import LETTERS
from runkit.errors import UserError, first_line
from runkit.train.items import Batch

FORMAT_VERSION = 1
CARD = "evergreen.json"
_HEAD = "head.safetensors"


@dataclass(frozen=True)
class Design:
    length: int = 512  # tokens in a branch
    channels: int = 500
    kernel: int = 10
    layers: int = 2
    heads: int = 5
    passage: str = "original"  # or "translation"


class Head(nn.Module):
    def __init__(self, width: int, design: Design) -> None:
        super().__init__()
        channels, kernel = design.channels, design.kernel
        self.convolutions = nn.Sequential(
            nn.Conv1d(width, channels, kernel), nn.Conv1d(channels, channels, kernel)
        )
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(channels, design.heads, batch_first=True)
                for _ in range(design.layers)
            )
        )
        positions = len(LETTERS) * design.length - 2 * (kernel - 1)
        self.classifier = nn.Linear(positions * channels, len(LETTERS))

    def forward(self, joined: Tensor) -> Tensor:
        """[questions, 4 x length, width] -> [questions, 4]."""
        return self.classifier(self.layers(self.convolutions(joined.mT).mT).flatten(1))


class Evergreen(nn.Module):
    def __init__(self, encoder: Encoder, selector: Encoder, design: Design) -> None:
        super().__init__()
        self.source, self.selector, self.design = encoder, selector, design
        self.encoder = encoder.load(AutoModel)
        if getattr(self.encoder, "pooler", None):  # unused, and every trained weight needs a gradient
            self.encoder.register_module("pooler", None)
        self.head = Head(encoder.config.hidden_size, design)

    def forward(self, batch: Batch) -> Tensor:
        inputs = batch["inputs"]
        hidden = self.encoder(**inputs, **batch["hints"]).last_hidden_state
        hidden = hidden * inputs["attention_mask"][..., None]
        hidden = F.pad(hidden, (0, 0, 0, self.design.length - hidden.shape[1]))
        return self.head(hidden.unflatten(0, (-1, len(LETTERS))).flatten(1, 2))

    def save(self, folder: Path) -> None:
        """The selector goes along, since the answers depend on it."""
        parts = {
            "encoder": (self.encoder, self.source),
            "selector": (self.selector.load(AutoModel), self.selector),
        }
        for name, (model, origin) in parts.items():
            model.save_pretrained(folder / name)
            origin.tokenizer.save_pretrained(folder / name)
        save_file(self.head.state_dict(), folder / _HEAD)
        (folder / CARD).write_text(
            json.dumps({"format_version": FORMAT_VERSION, **asdict(self.design)}, indent=1)
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            fields = json.loads((folder / CARD).read_bytes())
            if (version := fields.pop("format_version")) > FORMAT_VERSION:
                raise UserError(f"{folder}: format version {version} needs a newer release of rpgcm")
            network = cls(Encoder(folder / "encoder"), Encoder(folder / "selector"), Design(**fields))
            network.head.load_state_dict(load_file(folder / _HEAD))
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{folder}: not an EVERGREEN export ({first_line(error)})") from error
        return network.requires_grad_(False).eval()
