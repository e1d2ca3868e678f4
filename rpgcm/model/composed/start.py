"""The first weights of the default model: from scratch, from a BERT, or from an earlier RPGCM."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from rpgcm.hanzi.loans import Loan
from rpgcm.hanzi.strokes import is_han
from rpgcm.model.backbone import COMPOSER_WEIGHTS, BertWeights, copy_encoder
from rpgcm.model.composed.composer import Composer
from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.composed.model import (
    ComposedModel,
    borrowed_bias,
    trained_counts,
)
from rpgcm.model.heads import RpgcmForMaskedLM
from rpgcm.model.likeness import Likeness
from rpgcm.tokenization.vocabulary import UNK, code_points

_FIT_STEPS, _FIT_RATE, _FIT_CHARACTERS = 40, 3e-3, 2048
_UNTRAINED_SCALE = 0.1  # of a composed part that starts at random, and would blur the rows
_LOAN_EXAMPLES, _LOAN_CANDIDATES = 600, 6000


@torch.no_grad()
def start_from_scratch(model: ComposedModel, vectors: Tensor) -> None:
    """Anchors get the first `vectors`, or random ones as long, and the head's bias is the unigram model."""
    lexicon, rows = model.lexicon, model.composer.rows
    nn.init.normal_(rows, std=rows.shape[1] ** -0.5)
    rows[: len(vectors)] = vectors
    rows[~lexicon.anchors[: lexicon.listed]] = 0
    model.composer.projection.weight.mul_(_UNTRAINED_SCALE)
    counts = trained_counts(lexicon) + 0.5
    model.decoder.bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))


@torch.no_grad()
def start_from_bert(model: ComposedModel, bert: BertWeights, positions: str = "extend") -> None:
    """The backbone's function, exactly, on the characters that it knows. They are the lexicon's anchors."""
    lexicon, composer, listed = model.lexicon, model.composer, model.lexicon.listed
    copy_encoder(model.network, bert, positions)
    anchors = torch.from_numpy(lexicon.anchors[:listed])
    theirs = torch.tensor(
        [bert.ids.get(name, bert.ids["[UNK]"]) for name in lexicon.vocabulary.tokens[:listed]]
    )
    han = anchors & torch.tensor([is_han(name) for name in lexicon.vocabulary.tokens[:listed]])
    _fit_composed_part(composer, han.nonzero()[:, 0], bert.rows[theirs[han]])
    composed = composer.compose(composer.inputs[:listed])
    composer.rows.copy_((bert.rows[theirs] - composed).masked_fill(~anchors[:, None], 0))

    # To the backbone, a character that it lacks is one of its relatives, or [UNK].
    counts = lexicon.counts.astype(float)
    np.add.at(counts, lexicon.relatives, lexicon.shares * lexicon.counts[:, None])
    inherited = bert.head_bias[theirs]
    bias = torch.where(anchors, inherited, borrowed_bias(lexicon, inherited, counts[:listed])[:listed])
    bias[UNK] += np.log1p(trained_counts(lexicon)[UNK]) - np.log1p(counts[UNK])
    model.decoder.bias.copy_(bias[: len(model.decoder.bias)])


@torch.no_grad()
def start_from_export(model: ComposedModel, export: RpgcmForMaskedLM, composer_folder: Path) -> None:
    """The export's function. A newly listed character gets a row of zeros, and a bias that fits it."""
    lexicon, old = model.lexicon, CharacterLexicon.load(composer_folder)
    exported = export.state_dict()
    model.network.load_state_dict({name: exported[name] for name in model.network.state_dict()})
    places = torch.from_numpy(lexicon.places_in(old)[: lexicon.listed])
    state = load_file(composer_folder / COMPOSER_WEIGHTS)
    rows = state["rows"][places.clamp(max=old.listed - 1)].masked_fill(places[:, None] >= old.listed, 0)
    model.composer.load_state_dict(state | {"rows": rows})

    inherited, counts = exported["head.decoder.bias"][places], old.counts[places].astype(float)
    counts[UNK] = trained_counts(old)[UNK]
    bias = torch.where(
        places < old.listed, inherited, borrowed_bias(lexicon, inherited, counts)[: len(places)]
    )
    model.decoder.bias.copy_(bias[: len(model.decoder.bias)])


@torch.no_grad()
def fit_loan_likeness(model: ComposedModel, loans: Sequence[Loan]) -> None:
    """Learn from the training pairs how much each measure of sound and shape says of a loan's original."""
    vocabulary = model.lexicon.vocabulary
    pairs = sorted({loan.loan + loan.original for loan in loans})
    pairs = pairs[:: len(pairs) // _LOAN_EXAMPLES + 1]
    written, meant = torch.from_numpy(vocabulary.character_ids(code_points("".join(pairs)))).view(-1, 2).T
    common = torch.tensor([i for i, name in enumerate(vocabulary.tokens) if is_han(name)][:_LOAN_CANDIDATES])
    candidates, places = torch.cat([meant, common]).unique(return_inverse=True)
    differ = written != meant
    weights = Likeness(model.lexicon.traits, candidates).fit(written[differ], places[: len(meant)][differ])
    model.network.loan_head.likeness_weights.copy_(weights)


@torch.enable_grad()
def _fit_composed_part(composer: Composer, tokens: Tensor, rows: Tensor) -> None:
    """Towards how the backbone's rows differ from their mean. A longer fit would learn them by heart."""
    rows = rows - rows.mean(0)
    nn.init.zeros_(composer.projection.weight)
    weights = [
        w for name, w in composer.named_parameters() if name != "rows" and not name.startswith("resnet")
    ]
    optimizer = torch.optim.Adam(weights, lr=_FIT_RATE)
    for _ in range(_FIT_STEPS if len(tokens) else 0):
        chosen = torch.randperm(len(tokens))[:_FIT_CHARACTERS]
        errors = composer.compose(composer.inputs[tokens[chosen]]) - rows[chosen]
        (errors.square().mean() / rows.square().mean()).backward(inputs=weights)
        optimizer.step()
        optimizer.zero_grad()
