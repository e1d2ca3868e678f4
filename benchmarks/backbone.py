"""A run's validation, put to its backbone itself: transformers' own BERT, with its own vocabulary."""

import torch
from torch import nn

from rpgcm.encoders import quiet_transformers
from rpgcm.hanzi.loans import load_loans
from rpgcm.model.backbone import Backbone
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.batch import Batch
from rpgcm.pretrain.corpus import prepare_corpus
from rpgcm.pretrain.objective import Scores, classify
from rpgcm.tokenization import Vocabulary
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.assembly import build_data, build_model, build_module
from rpgcm_cli.training.plan import corpus_spec
from rpgcm_cli.training.preparation import prepare_lexicon
from runkit.errors import UserError


class _BackboneObjective(nn.Module):
    """A character that the backbone lacks is [UNK] in the input, and never its answer."""

    def __init__(self, backbone: Backbone, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.bert, self.classes = backbone.load().eval(), vocabulary.num_classes
        self.ids = torch.tensor(backbone.tokenizer.convert_tokens_to_ids(vocabulary.tokens))
        self.lacking = self.ids[: self.classes] == backbone.tokenizer.unk_token_id

    def forward(self, batch: Batch) -> dict[str, Scores]:
        sequences = self.ids[batch.packed.inputs[: batch.positions, 0]].split(batch.packed.lengths[:-1])
        states = [self.bert.bert(ids[None]).last_hidden_state[0] for ids in sequences]
        logits = self.bert.cls(torch.cat(states)[batch.where["character"]])[:, self.ids[: self.classes]]
        return {
            "character": classify(logits.masked_fill(self.lacking, -torch.inf), batch.labels["character"])
        }


@torch.no_grad()
def score_backbone(config: TrainConfig) -> dict[str, float]:
    """Under `ablation=character_bert`, whose pieces are characters. Its losses would be infinite."""
    quiet_transformers()
    if config.model.backbone is None:
        raise UserError("ablation=backbone needs model.backbone")
    backbone = Backbone(config.model.backbone)
    if config.batch.length > (limit := backbone.config.max_position_embeddings):
        raise UserError(f"ablation=backbone needs batch.length={limit} or less, since it reads no more")
    corpus = prepare_corpus(corpus_spec(config))
    lexicon = Lexicon.load(prepare_lexicon(config, corpus))
    validation = build_data(config, corpus, lexicon, load_loans(config.loans.source)).validation
    module = build_module(config, build_model(config, corpus, lexicon, load_weights=False), lexicon)
    module.add_module("objective", _BackboneObjective(backbone, lexicon.vocabulary))
    for index in range(len(validation)):
        if len((batch := validation[index]).labels["character"]):  # it has no head for a loan that is shown
            module.validation_step(batch, index)
    means, counts = module.meters.drain()
    return {name: value for name, value in (means | counts).items() if not name.endswith("_loss")}
