"""Time of a forward pass: an export of RPGCM, loaded by AutoModel, beside a BertModel of its shape.

    python -m benchmarks.inference [--rounds 7] [overrides of train.py, such as batch.rows=32]

The weights are random. BERT runs twice: on as many positions as RPGCM's layers see, and on one position
for each character. Each case loads the models anew, so its first call also encodes the glyphs that it meets.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from torch import Tensor

from benchmarks.base import prepare, texts
from benchmarks.turns import ratio, take_turns
from rpgcm.model import RpgcmConfig
from rpgcm.model.composed.model import ComposedModel
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm_cli.training.assembly import build_model
from runkit.distributed.layout import plan_layout
from runkit.distributed.machine import DTYPES
from runkit.metrics.results import markdown

SHAPE = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size")
SENTENCE = 16  # characters
MIXED = 4  # texts of mixed lengths for each full row


def save_bert(like: RpgcmConfig, length: int, folder: Path) -> None:
    shape = {name: getattr(like, name) for name in SHAPE}
    config = transformers.BertConfig(vocab_size=like.vocab_size, max_position_embeddings=length, **shape)
    transformers.BertModel(config, add_pooling_layer=False).save_pretrained(folder)


def first_pieces(batch: dict[str, Tensor], starts: Tensor) -> dict[str, Tensor]:
    """The batch with one token for each character."""
    kept = starts[batch["input_ids"]] & batch["attention_mask"].bool()
    lengths = kept.sum(1).tolist()
    return {
        name: torch.nn.utils.rnn.pad_sequence(list(values[kept].split(lengths)), batch_first=True)
        for name, values in batch.items()
    }


@torch.inference_mode()
def forward(model: Any, batch: dict[str, Tensor]) -> None:
    output = model(**{name: values.to(model.device) for name, values in batch.items()})
    output.last_hidden_state[0, 0, 0].item()  # waits for a GPU


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    config, corpus, lexicon = prepare(arguments.overrides)
    layout = plan_layout(**config.trainer.placement)
    count, length = config.batch.rows_at_once, config.batch.length
    rows = texts(config, corpus, MIXED * count)
    cases = {  # the texts, and the rounds
        "full rows": ([(row * 2)[: length - 2] for row in rows[:count]], arguments.rounds),
        "mixed lengths": (
            [row[: len(row) * n // (MIXED * len(rows))] for n, row in enumerate(rows, 1)],
            arguments.rounds,
        ),
        "a sentence": ([rows[0][:SENTENCE]], 10 * arguments.rounds),
    }

    def load(folder: Path, **settings: Any) -> Any:
        model = transformers.AutoModel.from_pretrained(folder, dtype=DTYPES[layout.precision], **settings)
        return model.to(layout.accelerator)

    table = []
    with TemporaryDirectory() as temporary:
        export, peer = Path(temporary, "rpgcm"), Path(temporary, "bert")
        model = build_model(config, corpus, lexicon, load_weights=False)
        (model.fold() if isinstance(model, ComposedModel) else model).save_pretrained(export)
        save_bert(model.config, 2 * length, peer)
        tokenizer = RpgcmTokenizer.from_vocabulary(lexicon.vocabulary, length)
        for case, (inputs, rounds) in cases.items():
            batch = dict(tokenizer(inputs, padding=True, return_tensors="pt"))
            characters = first_pieces(batch, torch.from_numpy(lexicon.vocabulary.starts))
            bert = load(peer, add_pooling_layer=False)
            calls = {
                "ours": partial(forward, load(export), batch),
                "bert": partial(forward, bert, characters if config.model.pool_pieces else batch),
                "characters": partial(forward, bert, characters),
            }
            cold, warm = take_turns(calls, 1), take_turns(calls, rounds)
            mask = (characters if config.model.pool_pieces else batch)["attention_mask"]
            table.append(
                [
                    f"{case}: {len(mask)} x {mask.shape[1]}, {mask.float().mean():.0%} real",
                    *(
                        f"{1000 * statistics.median(warm[name]):,.1f} ({1000 * cold[name][0]:,.0f})"
                        for name in ("ours", "bert")
                    ),
                    *(ratio(warm["ours"], warm[name]) for name in ("bert", "characters")),
                ]
            )
    print(f"{layout.accelerator}, {DTYPES[layout.precision]}, {torch.get_num_threads()} threads\n")
    times = ["our ms (first call)", "BERT's ms (first call)"]
    print(markdown(["", *times, "our time over BERT's (range)", "for as many characters"], table))


if __name__ == "__main__":
    main()
