"""Pretraining speed and memory at base size: RPGCM beside its naive reading and transformers' BERT.

    python benchmarks/pretrain.py [--rounds 8] [overrides of train.py, such as data.path=my/texts]

Each candidate lives in its own process, so that its peak memory is its own. They take turns, one optimizer
step each on the same text, so that a noisy machine slows all alike. Masking and collating are not timed,
since loader processes do them ahead.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import torch
import transformers
from lightning.fabric.utilities import move_data_to_device
from torch import Tensor, nn

from benchmarks.naive import NaiveObjective
from rpgcm.hanzi.loans import load_loans
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.corpus import CODE_POINT, prepare_corpus
from rpgcm.pretrain.rows import TrainingRows
from runkit.machine import keep_freed_memory, pick_accelerator, pick_precision
from workbench.assembly import build_data, build_model, build_module
from workbench.cli import load_config
from workbench.preparation import corpus_spec, prepare_lexicon
from workbench.schema import TrainConfig

DEFAULTS = [
    "experiment=rpgcm_base",
    "model.backbone=google-bert/bert-base-chinese",
    "data=demo",
    # Only the prose. Short poems would flatter (a), which attends within each, and bury (b) in padding.
    *(f"data.sources.{name}=null" for name in ("tang", "song", "odes")),
    "loans.source=textbook",
    "batch.length=512",
    "batch.rows=2",
]
CANDIDATES = {"rpgcm": "(a) RPGCM", "naive": "(b) the paper, read naively", "bert": "(c) BertForMaskedLM"}
TUNED = {"tuned": "(b) with our CPU attention and dropout"}
WARM_UP = 2
# A step's index -> a function that gives its loss, its real positions and its characters.
Forward = Callable[[int], tuple[Callable[[], Tensor], int, int]]


def rpgcm_candidate(config: TrainConfig, device: str, name: str) -> tuple[nn.Module, Forward]:
    corpus = prepare_corpus(corpus_spec(config))
    lexicon = Lexicon.load(prepare_lexicon(config, corpus))
    batches = build_data(config, corpus, lexicon, load_loans(config.loans.source)).train
    module = build_module(config, build_model(config, corpus, lexicon), lexicon)
    if name != "rpgcm":
        module.objective = NaiveObjective(module.objective, name == "tuned")  # type: ignore[assignment]

    def forward(index: int) -> tuple[Callable[[], Tensor], int, int]:
        batch = move_data_to_device(batches[index], device)
        return lambda: module.training_step(batch, index), batch.positions, batch.characters

    return module.to(device), forward


def bert_candidate(config: TrainConfig, device: str, steps: int) -> tuple[nn.Module, Forward]:
    """As run_mlm.py trains it: documents joined into full rows, and the stock collator."""
    spec = corpus_spec(config)
    rows = TrainingRows(prepare_corpus(spec), spec.shares, config.batch.length, config.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(config.model.backbone)
    model = transformers.BertForMaskedLM.from_pretrained(
        config.model.backbone,
        use_kernels=False,  # on a GPU, it would fetch its GELU from the hub
        hidden_dropout_prob=config.model.hidden_dropout_prob,
        attention_probs_dropout_prob=config.model.attention_probs_dropout_prob,
    )
    collator = transformers.DataCollatorForLanguageModeling(tokenizer)
    size = config.batch.rows_at_once

    texts = ["".join(map(chr, rows[sample] & CODE_POINT)) for sample in range(steps * size)]
    tokenized = tokenizer(texts, truncation=True)["input_ids"]
    width = min(map(len, tokenized))  # rows differ by a few characters, and the script's are all one length

    def forward(index: int) -> tuple[Callable[[], Tensor], int, int]:
        ids = tokenized[index * size : (index + 1) * size]
        batch = move_data_to_device(dict(collator([{"input_ids": row[:width]} for row in ids])), device)
        return lambda: model(**batch).loss, size * width, size * (width - 2)

    return model.to(device).train(), forward


def serve(name: str, config: TrainConfig, steps: int, pipe: Connection) -> None:
    """Run the steps that the parent asks for."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    keep_freed_memory()  # the peers get this too
    # cuDNN's attention plans anew for every shape, which suits only the candidate that has one.
    torch.backends.cuda.enable_cudnn_sdp(name == "bert")
    device = pick_accelerator(config.trainer.accelerator)
    half = pick_precision(config.trainer.precision, device) != "32-true"
    model, forward = (
        bert_candidate(config, device, steps) if name == "bert" else rpgcm_candidate(config, device, name)
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    pipe.send(f"{device}, {'bf16' if half else 'fp32'}, {torch.get_num_threads()} threads")
    for index in iter(pipe.recv, None):
        compute_loss, positions, characters = forward(index)
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16, enabled=half):
            loss = compute_loss()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # waits for a GPU
        seconds = time.perf_counter() - start
        resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        peak = torch.cuda.max_memory_allocated() if device == "cuda" else resident
        pipe.send((positions / seconds, characters / seconds, peak / 2**30))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--tuned-naive", action="store_true", help="compare only with (b) on our CPU kernels")
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    config = load_config([*DEFAULTS, *arguments.overrides])

    candidates = {"rpgcm": CANDIDATES["rpgcm"], **TUNED} if arguments.tuned_naive else CANDIDATES
    steps = WARM_UP + arguments.rounds
    prepare_corpus(corpus_spec(config))  # here, because a daemon cannot start workers
    context = multiprocessing.get_context("spawn")
    pipes = {}
    for name in candidates:
        pipes[name], theirs = context.Pipe()
        context.Process(target=serve, args=(name, config, steps, theirs), daemon=True).start()
        theirs.close()
        setting = pipes[name].recv()
    results: dict[str, list[tuple[float, float, float]]] = {name: [] for name in candidates}
    for index in range(steps):
        for name, pipe in pipes.items():
            pipe.send(index)
            results[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(None)

    print(f"{setting}; {config.batch.rows_at_once} rows of {config.batch.length}; {arguments.rounds} rounds")
    print("| | positions/s | characters/s | peak GiB | (a) over this, in positions (range) |")
    print("|---|---|---|---|---|")
    ours = [step[0] for step in results["rpgcm"][WARM_UP:]]
    for name, label in candidates.items():
        positions, characters, peaks = zip(*results[name][WARM_UP:], strict=True)
        ratios = [a / b for a, b in zip(ours, positions, strict=True)]
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})" * (
            name != "rpgcm"
        )
        rates = f"{statistics.median(positions):,.0f} | {statistics.median(characters):,.0f}"
        print(f"| {label} | {rates} | {max(peaks):.1f} | {ratio} |")


if __name__ == "__main__":
    main()
