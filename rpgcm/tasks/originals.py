"""The `loan` head: which character a phonetic loan stands for.

Any encoder answers with its masked-LM head, at the loan's position. RPGCM adds what its loan head says.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from rpgcm.hanzi.variants import usual_form
from rpgcm.model.likeness import Likeness, Traits
from rpgcm.rows import RowMaker


def candidates(known: Iterable[str] = ()) -> list[str]:
    """The traditional characters of Big5, commonest first, and then any other `known` originals."""
    found = []
    for code in [*range(0xA440, 0xC67F), *range(0xC940, 0xF9D6)]:
        with suppress(UnicodeDecodeError):
            found.append(usual_form(code.to_bytes(2).decode("big5")))
    return list(dict.fromkeys([*found, *sorted(known)]))


class Originals(nn.Module):
    """Scores for `labels`. Those that share a token, such as [UNK], share its probability equally."""

    tokens: Tensor
    shares: Tensor

    def __init__(self, model: Any, maker: RowMaker, labels: Sequence[str]) -> None:
        super().__init__()
        spelled = maker.by_character("".join(labels))
        tokens = torch.from_numpy(spelled.ids[spelled.edges[:-1]]).long()
        classes = getattr(model.config, "num_characters", model.config.vocab_size)
        tokens = tokens.masked_fill(tokens >= classes, maker.tokenizer.unk_token_id)
        self.register_buffer("tokens", tokens, persistent=False)
        self.register_buffer("shares", -tokens.bincount()[tokens].log(), persistent=False)
        if getattr(model, "loan_head", None) is not None:
            # Training changes none of this, and to read it from a GPU in a step would be to wait.
            traits = Traits(*(table.cpu() for table in model.rpgcm.embeddings.traits))
            self._likeness = Likeness(traits, tokens)
            self._likeness_weights = model.loan_head.likeness_weights.tolist()

    def forward(self, model: Any, inputs: dict[str, Tensor], places: Tensor) -> Tensor:
        """[n, labels] for the loans at `places` [n], which count through the padded batch."""
        logits, hidden = self.in_context(model, inputs, places)
        if getattr(model, "loan_head", None) is None:
            return logits
        vectors = model.get_input_embeddings()(self.tokens)
        written = inputs["input_ids"].flatten()[places]
        return logits + model.loan_head(hidden, vectors) + self.likeness(written)

    def in_context(self, model: Any, inputs: dict[str, Tensor], places: Tensor) -> tuple[Tensor, Tensor]:
        """The masked-LM head's logits [n, labels], and the states [n, hidden] that it was run on."""
        states = []

        def narrow(module: nn.Module, arguments: Any, output: Any) -> Any:
            states.append(output.last_hidden_state.flatten(0, 1)[places])
            output.last_hidden_state = states[0][None]
            return output

        with model.base_model.register_forward_hook(narrow):
            logits = model(**inputs).logits[0]
        # In 16 bits, the gradients of the thousands of labels that share [UNK] would not add up.
        return logits.float()[:, self.tokens] + self.shares, states[0]

    @torch.no_grad()
    def likeness(self, written: Tensor) -> Tensor:
        """[n, labels]: how much each sounds and looks like the `written` tokens, by RPGCM's loan head."""
        # The meta device, which tests use, has no autocast.
        with torch.autocast("cuda" if written.is_cuda else "cpu", enabled=False):
            return self._likeness.to(written.device).scores(written, self._likeness_weights)
