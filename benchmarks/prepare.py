"""Time and peak memory of preparing a corpus, at one and at ten times a size.

    python benchmarks/prepare.py data.path=my/texts [--characters 1800000] [other overrides of train.py]
    python benchmarks/prepare.py --source poetry data=public data.segmenter=jieba

The two corpora are the first characters of one source. Each is prepared by a new process into an empty cache.
Time excludes imports and downloads. Memory is the proportional set size (Linux) of that process and its
workers together, so that a page they share counts once.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from rpgcm_cli.config import load_config
from runkit.errors import UserError
from runkit.files.cache import cache_root

SCALE = 10
SAMPLE_SECONDS = 0.1
COLUMNS = {
    "characters": ",.0f",
    "documents": ",.0f",
    "seconds": ".1f",
    "CPU seconds": ".1f",
    "peak MiB": ",.0f",
    "peak MiB above imports": ",.0f",
}


def prepare(overrides: list[str], name: str | None, characters: int, parent: Connection) -> None:
    # Imported here, or the measuring process would take a share of torch's pages.
    from rpgcm.pretrain.corpus import fetch_sources, prepare_corpus
    from rpgcm_cli.training.plan import corpus_spec

    try:
        spec = corpus_spec(load_config(["experiment=rpgcm_tiny", *overrides]))
        sources = spec.active_sources
        if (name := name or " ".join(sources)) not in sources:
            raise UserError(f"set data.path, or --source to one of {', '.join(sources)}")
        source = sources[name].model_copy(update={"max_characters": characters})
        spec = spec.model_copy(update={"path": None, "mix": None, "sources": {name: source}})
        fetch_sources(spec)
        parent.send(tree_mebibytes(psutil.Process()))
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        stats = prepare_corpus(spec).stats
        wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
        tallies = [t for name, t in (stats["kept"] | stats["dropped"]).items() if name != "no_han"]
        read = {unit: sum(tally[unit] for tally in tallies) for unit in ("characters", "documents")}
        read["characters"] += stats["removed_characters"].get("shared_with_heldout", 0)
        if read["characters"] < characters:
            raise UserError(
                f"{name} has {read['characters']:,} characters, not {characters:,}: lower --characters"
            )
    except UserError as error:
        sys.exit(f"error: {error}")
    parent.send(read | {"seconds": wall, "CPU seconds": cpu})


def tree_mebibytes(root: psutil.Process) -> float:
    """0 if a process starts or ends meanwhile, since shared pages would then be counted twice."""
    with suppress(psutil.NoSuchProcess):
        tree = [root, *root.children(recursive=True)]
        sizes = [process.memory_full_info().pss for process in tree]
        if tree[1:] == root.children(recursive=True):
            return sum(sizes) / 2**20
    return 0


def measure(overrides: list[str], source: str | None, characters: int, assets: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=assets.parent) as cache:
        Path(cache, "assets").symlink_to(assets)
        os.environ["RPGCM_CACHE"] = cache
        ours, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("spawn")
        child = context.Process(target=prepare, args=(overrides, source, characters, theirs))
        child.start()
        theirs.close()
        root = psutil.Process(child.pid)
        try:
            peak = imports = ours.recv()  # sent once the downloads are done, so that npm is not measured
            while not ours.poll(SAMPLE_SECONDS):
                peak = max(peak, tree_mebibytes(root))
            result = ours.recv()
        except EOFError:  # the child has said why
            sys.exit(1)
        finally:
            child.join()
    return result | {"peak MiB": peak, "peak MiB above imports": peak - imports}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--characters", type=int, default=1_800_000, help="the size of the smaller corpus")
    parser.add_argument("--source", help="which of data.sources to read")
    arguments, overrides = parser.parse_known_args()
    (assets := cache_root().resolve() / "assets").mkdir(parents=True, exist_ok=True)
    small, large = (
        measure(overrides, arguments.source, n * arguments.characters, assets) for n in (1, SCALE)
    )
    print(f"| | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    for label, row in (("1x", small), (f"{SCALE}x", large)):
        print(f"| {label} | {' | '.join(format(row[name], style) for name, style in COLUMNS.items())} |")
    print(f"| ratio | {' | '.join(f'{large[name] / small[name]:.2f}' for name in COLUMNS)} |")


if __name__ == "__main__":
    main()
