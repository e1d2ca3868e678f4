"""RPGCM beside its backbone, on woodblock text. Other arguments are overrides of train.py.

    python -m benchmarks.woodblock start --score WORKS data.path=TEXTS      # before any training
    python -m benchmarks.woodblock train --out DIR --seconds 300 data.path=TEXTS
    python -m benchmarks.woodblock score --out DIR --score WORKS --names NER_FILE data.path=TEXTS

`train` leaves rpgcm/, added_tokens/ and normalised/ in DIR, which evaluate.py can then fine-tune.
"""

import argparse
import logging
import sys
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoModelForMaskedLM

from benchmarks.equal_time import Candidate, Contest
from benchmarks.woodblock import peers, scoring
from benchmarks.woodblock.scoring import Scorer, choose, describe, paired
from rpgcm.encoders import Encoder, quiet_transformers
from rpgcm.hanzi.loans import load_loans, record_loans
from rpgcm.hanzi.strokes import is_han
from rpgcm.hanzi.variants import search_form
from rpgcm.model.backbone import Backbone
from rpgcm.model.composed.lexicon import load_lexicon
from rpgcm.pretrain.corpus import CODE_POINT, prepare_corpus
from rpgcm.tasks.readers import READERS
from rpgcm.tasks.task import Task
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm_cli.config import load_config
from rpgcm_cli.console import one_line_errors, show_logs
from rpgcm_cli.training.assembly import build_data, build_model, build_module
from rpgcm_cli.training.plan import corpus_spec
from rpgcm_cli.training.preparation import prepare_lexicon
from runkit.distributed.machine import keep_freed_memory, pick_precision

DEFAULTS = [
    "experiment=rpgcm_base",
    "model.backbone=google-bert/bert-base-chinese",
    "data=demo",
    "data.heldout=0.01",
    "batch.length=128",
    "batch.rows=8",
    "optimizer.lr=5e-5",
    "optimizer.warmup=0.1",
]
PEERS = {"added_tokens": peers.with_added_tokens, "normalised": peers.with_normalised_text}
STARTS = {
    "RPGCM": [],
    "with no glyph or pinyin embeddings": ["model.glyph=false", "model.pinyin=false"],
    "with no variant tables": ["model.variants=false"],
}
COMMON = 1000  # the other characters are rare


class Setup:
    def __init__(self, overrides: list[str]) -> None:
        self.overrides, self.config = overrides, load_config([*DEFAULTS, *overrides])
        self.corpus = prepare_corpus(corpus_spec(self.config))
        self.counts, self.backbone = self.corpus.character_counts, Backbone(self.config.model.backbone)

    def but(self, *overrides: str) -> "Setup":
        return Setup([*self.overrides, *overrides])

    def build(self, loans: list[Any]) -> tuple[Any, RpgcmTokenizer]:
        lexicon = load_lexicon(prepare_lexicon(self.config, self.corpus))
        model = build_model(self.config, self.corpus, lexicon, loans=loans)
        return model, RpgcmTokenizer.from_vocabulary(lexicon.vocabulary)

    def passages(self, works: Path) -> tuple[list[str], set[str]]:
        """The main text of some works in shuffled passages, and its characters that the backbone lacks."""
        corpus = self.but(f"data.path={works}", "data.commentary=false").corpus
        streams = [corpus.stream("train", category) for category in corpus.categories]
        text = "".join(chr(point) for stream in streams for point in stream.read(0, len(stream)) & CODE_POINT)
        text = text.replace(" ", "")
        starts = np.random.default_rng(0).permutation(len(text) // scoring.LENGTH) * scoring.LENGTH
        unknown = {character for character in set(text) if is_han(character)} - set(self.backbone.characters)
        return [text[start : start + scoring.LENGTH] for start in starts], unknown


def start(setup: Setup, arguments: argparse.Namespace) -> None:
    texts, unknown = setup.passages(arguments.score)
    known = set(setup.backbone.characters)
    clean = [text for text in texts if known.issuperset(text)]
    sets = {
        "it knows the whole context": choose(clean, lambda text: [*range(len(text))], arguments.rows // 4, 8),
        "next to a character that it lacks": choose(texts, scoring.next_to(unknown), arguments.rows, 8),
    }

    def score(model: Any, tokenizer: Any) -> dict[str, np.ndarray]:
        scorer = Scorer(model, tokenizer, setup.counts)
        return {name: scorer.score(passages, among=known) for name, passages in sets.items()}

    theirs = score(setup.backbone.load(), setup.backbone.tokenizer)
    _row("", *(f"{name}, n = {len(theirs[name]):,}" for name in sets))
    _row("the backbone", *map(describe, theirs.values()))
    whole: dict[str, np.ndarray] = {}
    for label, overrides in STARTS.items():
        model, tokenizer = setup.but(*overrides).build([])
        ours = score(model.fold(), tokenizer)
        _row(label, *(paired(ours[name], theirs[name], passages) for name, passages in sets.items()))
        if whole:
            _row("RPGCM less that", *(paired(whole[name], ours[name], sets[name]) for name in sets))
        whole = whole or ours


def train(setup: Setup, arguments: argparse.Namespace) -> None:
    config, loans = setup.config, load_loans(setup.config.loans.source)
    model, tokenizer = setup.build(loans)
    lexicon = model.lexicon
    module, batches = (
        build_module(config, model, lexicon),
        build_data(config, setup.corpus, lexicon, loans).train,
    )
    optimization = module.optimization
    candidates = [
        Candidate("rpgcm", module, lambda step: module.training_step(batches[step], step), optimization)
    ]
    masked_only = build_data(
        setup.but("loss.loan=0", "loss.cross=0").config, setup.corpus, lexicon, loans
    ).train
    others = {name: PEERS[name](setup.backbone, setup.counts) for name in arguments.peers.split(",") if name}
    candidates += [
        Candidate(name, pair[0], peers.loss_on(masked_only, *pair), optimization)
        for name, pair in others.items()
    ]
    Contest(candidates, arguments.seconds, precision=pick_precision("auto", "cpu")).train(
        until=arguments.seconds
    )
    for name, parts in ({"rpgcm": (model.eval().fold(), tokenizer)} | others).items():
        for part in parts:
            part.save_pretrained(arguments.out / name)
    record_loans(arguments.out / "rpgcm", loans)
    print(", ".join(f"{candidate.name}: {candidate.steps} steps" for candidate in candidates))


def score(setup: Setup, arguments: argparse.Namespace) -> None:
    texts, unknown = setup.passages(arguments.score)
    common = set(sorted(filter(is_han, setup.counts), key=lambda c: -setup.counts[c])[:COMMON])
    rows = arguments.rows // 2
    sets = {
        "all": choose(texts, lambda text: [*range(len(text))], rows, 8),
        "rare": choose(texts, lambda text: [i for i, c in enumerate(text) if c not in common], rows, 8),
        "next to an unknown one": choose(texts, scoring.next_to(unknown), rows, 8),
    }
    if arguments.names:
        examples: Any = READERS["conll"](arguments.names, Task("names", "conll", "spans", "f1"))
        names = {search_form(e.text[start:stop]) for e in examples for start, stop, _ in e.gold}
        sets["in a name that has one"] = choose(texts, scoring.in_names(names, unknown), rows, 8)
    _row("", *(f"{name}, n = {sum(len(p.masks) for p in passages):,}" for name, passages in sets.items()))
    ours: dict[str, np.ndarray] = {}
    for folder in sorted(
        arguments.out.glob("*/model.safetensors"), key=lambda file: file.parent.name != "rpgcm"
    ):
        encoder = Encoder(folder.parent)
        scorer = Scorer(encoder.load(AutoModelForMaskedLM), encoder.tokenizer, setup.counts)
        found = {name: scorer.score(passages) for name, passages in sets.items()}
        _row(folder.parent.name, *map(describe, found.values()))
        if ours:
            _row("RPGCM less that", *(paired(ours[name], found[name], sets[name]) for name in sets))
        ours = ours or found


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


@one_line_errors()
def main() -> None:
    commands = {command.__name__: command for command in (start, train, score)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--score", type=Path, help="the folder of works to score on")
    parser.add_argument(
        "--names", type=Path, help="a CoNLL file, whose entities are looked for in those works"
    )
    parser.add_argument("--out", type=Path, default=Path("outputs/woodblock"))
    parser.add_argument("--rows", type=int, default=800, help="passages to score")
    parser.add_argument("--seconds", type=float, default=300, help="CPU time for each model's training")
    parser.add_argument("--peers", default=",".join(PEERS), help="which to train beside RPGCM")
    arguments = parser.parse_intermixed_args()
    show_logs(sys.stderr)
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    quiet_transformers()
    keep_freed_memory()
    commands[arguments.command](Setup(arguments.overrides), arguments)


if __name__ == "__main__":
    main()
