"""The model that pretraining trains, and its folding into the one that is exported."""

import copy
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

from rpgcm.hanzi.variants import SELECTORS
from rpgcm.model.backbone import COMPOSER_FOLDER, COMPOSER_WEIGHTS
from rpgcm.model.composed.composer import Composed, Composer
from rpgcm.model.composed.inputs import distinct_characters
from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.composed.relatives import VARIANT_SHARE
from rpgcm.model.config import RpgcmConfig
from rpgcm.model.heads import RpgcmForMaskedLM
from rpgcm.model.modeling import Embedded
from rpgcm.model.packing import Packed
from rpgcm.tokenization.vocabulary import MASK, UNK

_ALIAS_PENALTY = 10.0  # off the bias of a token that is read as another: a valid target, but never the answer
_VARIANT_RATE = (
    0.02  # how often an edition is expected to write a listed variant that the corpus does not have
)
_MIXING_BONUS = 2.5  # a mix of vectors has a lower peak than any of them, which its bias makes up for
_TOKENS_AT_ONCE = 16_384


class TiedDecoder(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, hidden: Tensor, table: Tensor, classes: Tensor | None = None) -> Tensor:
        """The logits of `classes`, or of all, whose vectors are the first of `table`."""
        bias = self.bias if classes is None else self.bias[classes]
        return F.linear(hidden, table[: len(bias)], bias)


class ComposedModel(nn.Module):
    """`network` is a masked language model less its table and the head that is tied to it."""

    def __init__(self, config: RpgcmConfig, lexicon: CharacterLexicon, train_resnet: bool = False) -> None:
        super().__init__()
        self.config, self.lexicon = config, lexicon
        tableless = copy.copy(config)
        tableless.vocab_size = tableless.num_characters = tableless.num_glyphs = tableless.num_readings = 1
        self.network: Any = RpgcmForMaskedLM(tableless)
        del self.network.rpgcm.embeddings, self.network.head.decoder
        self.network.get_submodule("rpgcm.pooler").requires_grad_(False)  # no loss reads it
        self.composer = Composer(config, lexicon, train_resnet)
        self.decoder = TiedDecoder(lexicon.vocabulary.num_classes)

    def encode(
        self, packed: Packed, vectors: Tensor, features: Tensor, places: Tensor, wanted: Tensor
    ) -> Tensor:
        """The last state [n, D] at the `wanted` positions. Position t has the features at `places[t]`."""
        embedded = Embedded(vectors, packed.positions, packed.token_types, packed.lengths, features, places)
        return self.network.rpgcm.transform(embedded, wanted).hidden

    def compose(self, tokens: np.ndarray) -> tuple[Composed, Tensor]:
        """The distinct ones of `tokens` [N], in order, and the place [N] of each token among them."""
        found = distinct_characters(self.lexicon, self.lexicon.inputs[tokens])
        distinct, places = apply_to_collection(found, Tensor, Tensor.to, self.composer.inputs.device)
        return self.composer(distinct), places

    def masked_logits(self, input_ids: Tensor) -> Tensor:
        """At each [MASK] of one text [L]."""
        classes, positions = self.lexicon.vocabulary.num_classes, torch.arange(len(input_ids)).to(input_ids)
        composed, places = self.compose(np.append(np.arange(classes), input_ids.cpu()))
        inputs = self.composer.inputs[input_ids]
        packed = Packed(inputs, positions, torch.zeros_like(positions), [len(inputs)])
        text = places[classes:]
        hidden = self.encode(
            packed, composed.vectors[text], composed.features, text, positions[input_ids == MASK]
        )
        return self.decoder(self.network.head.transform(hidden), composed.vectors)

    @torch.no_grad()
    def fold(self) -> RpgcmForMaskedLM:
        """The same function, with a row in one table for every token. The weights must not be sharded."""
        lexicon, read_as = self.lexicon, torch.from_numpy(self.lexicon.vocabulary.read_as)
        parts = [self.compose(tokens.numpy()) for tokens in read_as.split(_TOKENS_AT_ONCE)]
        table = torch.cat([part.vectors[places] for part, places in parts])
        weights = [part.fusion_weights[places] for part, places in parts if part.fusion_weights is not None]
        width = None if self.config.fusion_layers else 0
        features = torch.cat([part.features[places, :, :width] for part, places in parts])
        tensors = {
            name: torch.from_numpy(getattr(lexicon, name)) for name in (*lexicon.traits._fields, "pieces")
        }
        tensors |= {
            "table.weight": table,
            "selectors": torch.from_numpy(np.isin(lexicon.vocabulary.tokens, list(SELECTORS))),
            "fusion_weights": torch.cat(weights) if weights else features.new_zeros(features.shape[:2]),
            "features": features,
        }
        bias = borrowed_bias(lexicon, self.decoder.bias, trained_counts(lexicon))
        bias[: len(self.decoder.bias)] = self.decoder.bias
        bias = torch.where(read_as == torch.arange(len(bias)), bias, bias[read_as] - _ALIAS_PENALTY)

        with torch.device("meta"):
            model = RpgcmForMaskedLM(self.config)
        state = {f"rpgcm.embeddings.{name}": tensor for name, tensor in tensors.items()}
        state |= self.network.state_dict() | {"head.decoder.weight": table, "head.decoder.bias": bias}
        dtypes = {name: tensor.dtype for name, tensor in model.state_dict().items()}
        model.load_state_dict({name: x.to(dtypes[name], copy=True) for name, x in state.items()}, assign=True)
        model.tie_weights()
        return cast(RpgcmForMaskedLM, model.eval())

    def save_composer(self, export: Path) -> None:
        """What a later pretraining needs beyond the folded model, to go on from exactly here."""
        (folder := export / COMPOSER_FOLDER).mkdir()
        self.lexicon.save(folder)
        save_file(self.composer.state_dict(), folder / COMPOSER_WEIGHTS)


def trained_counts(lexicon: CharacterLexicon) -> np.ndarray:
    """[classes]: how often each class of the head is the answer. [UNK] stands for all that have no class."""
    classes = lexicon.vocabulary.num_classes
    counts = lexicon.counts[:classes].astype(float)
    counts[UNK] = lexicon.counts[classes:].sum() + _unseen_count(lexicon)
    return counts


def borrowed_bias(lexicon: CharacterLexicon, bias: Tensor, counts: np.ndarray) -> Tensor:
    """What each token's bias should be, given that of the first few, which are the answer `counts` times.

    A character's vector is mostly its relatives', and so is its logit. Its bias says how much rarer it is.
    """
    unseen = _unseen_count(lexicon) / max(int(np.count_nonzero(lexicon.counts == 0)), 1)
    levels = np.full(len(lexicon.counts), float(bias[UNK]) - np.log1p(counts[UNK]))
    levels[: len(bias)] = bias.detach().numpy() - np.log1p(counts)
    borrowed = np.where(lexicon.anchors, levels, (lexicon.shares * levels[lexicon.relatives]).sum(1))
    borrowed += np.where(lexicon.anchors, 0, _MIXING_BONUS * (1 - lexicon.shares.max(1)))
    usual_counts = np.pad(counts, (0, len(levels) - len(counts)))[lexicon.relatives[:, 0]]
    expected = np.where(lexicon.shares[:, 0] >= VARIANT_SHARE, _VARIANT_RATE * (usual_counts + 1), unseen)
    return torch.from_numpy(borrowed + np.log(lexicon.counts + expected)).float()


def _unseen_count(lexicon: CharacterLexicon) -> int:
    """In as much text again, by Good and Turing: the number of characters that occur once."""
    return int(np.count_nonzero(lexicon.counts == 1)) + 1
