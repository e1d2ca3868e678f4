"""How much of its backbone's accuracy RPGCM has before any training, with each vocabulary.

    python benchmarks/backbone.py [overrides of train.py, such as data.path=my/texts]

Every model fills the same masks in the same held-out rows: those of a run's `val/han_accuracy`.
"""

import sys
from math import sqrt

import numpy as np
import torch
import transformers

from rpgcm.hanzi.loans import load_loans
from rpgcm.model.backbone import Backbone
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.corpus import CODE_POINT, DOCUMENT_START, prepare_corpus
from rpgcm.pretrain.datasets import ValidationBatches
from rpgcm.pretrain.masking import Role
from rpgcm.tokenization.vocabulary import UNK
from runkit.machine import keep_freed_memory
from workbench.assembly import build_data, build_model, build_module
from workbench.cli import load_config
from workbench.preparation import corpus_spec, prepare_lexicon

DEFAULTS = [
    "experiment=rpgcm_base",
    "model.backbone=google-bert/bert-base-chinese",
    "data=demo",
    "loans.source=textbook",
    "batch.length=256",
    "validation.rows=100",
]


def backbone_hits(backbone: Backbone, validation: ValidationBatches) -> list[bool]:
    """The backbone reads each document alone, one token a character. A character it lacks is never right."""
    model, tokenizer = backbone.load().eval(), backbone.tokenizer
    hits = []
    for index in validation.chosen:
        row, roles, _ = validation.planned(index)
        truth = torch.tensor(tokenizer.convert_tokens_to_ids([chr(point) for point in row & CODE_POINT]))
        shown = truth.masked_fill(torch.from_numpy(roles != Role.VISIBLE), tokenizer.mask_token_id)
        guesses = []
        for document in shown.tensor_split((np.flatnonzero(row[1:] & DOCUMENT_START) + 1).tolist()):
            ids = torch.tensor([[tokenizer.cls_token_id, *document.tolist(), tokenizer.sep_token_id]])
            guesses.append(model(ids).logits[0, 1:-1].argmax(-1))
        right = (torch.cat(guesses) == truth) & (truth != tokenizer.unk_token_id)
        hits += right[validation.scored(index)[1]].tolist()
    return hits


def report(label: str, hits: list[bool]) -> None:
    share = sum(hits) / len(hits)
    print(
        f"{label}: {share:.1%} ± {1.96 * sqrt(share * (1 - share) / len(hits)):.1%} (n = {len(hits):,})",
        flush=True,
    )


@torch.no_grad()
def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    keep_freed_memory()
    for vocabulary in ("compact", "radical"):
        config = load_config([*DEFAULTS, f"tokenizer={vocabulary}", *sys.argv[1:]])
        corpus = prepare_corpus(corpus_spec(config))
        lexicon = Lexicon.load(prepare_lexicon(config, corpus))
        validation = build_data(config, corpus, lexicon, load_loans(config.loans.source)).validation
        objective = build_module(config, build_model(config, corpus, lexicon), lexicon).objective.eval()
        hits = []
        for batch in map(validation.__getitem__, range(len(validation.row_batches))):
            classes = batch.labels["character"]
            hits += ((objective(batch)["character"].logits.argmax(-1) == classes) & (classes != UNK)).tolist()
        report(f"RPGCM, {vocabulary}, step 0", hits)
    assert config.model.backbone is not None
    report(config.model.backbone, backbone_hits(Backbone(config.model.backbone), validation))


if __name__ == "__main__":
    main()
