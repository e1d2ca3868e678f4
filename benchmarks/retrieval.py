"""The search for nearest sentences, which rpgcm-search and solver.evidence=nearest use.

A translation, or one clause of it, should find its source sentence within a passage. Settings are chosen on
half of the works and reported on the others.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from closeread.questions import Question
from closeread.virtual.clauses import PunctuationClauses
from closeread.virtual.retrieval import Retriever
from rpgcm.embedding import Embedder
from rpgcm.encoders import Encoder, quiet_transformers
from runkit.distributed.machine import pick_accelerator
from runkit.files.records import read_text
from runkit.metrics.results import markdown
from runkit.metrics.scores import paired_test, score
from runkit.predictions import Outcome, Prediction

SENTENCES = 30  # in a passage, about as many as in one of CRISIS
OVERLAPS = (0.0, 0.5, 0.75, 0.9)
CHOOSE = ("史记", "左传", "韩非子", "世说新语", "孟子", "颜氏家训")
REPORT = ("三国志", "战国策", "国语", "庄子", "论语", "梦溪笔谈")


class Passage(NamedTuple):
    sources: list[str]
    queries: dict[str, list[str]]  # by their kind, one for each source


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="Classical-Modern's folder 双语数据")
    parser.add_argument("encoders", nargs="+")
    parser.add_argument("--pooling", nargs="+", default=["mean"], choices=["mean", "cls"])
    parser.add_argument("--passages", type=int, default=6, help="from each of the 12 works")
    arguments = parser.parse_args()
    quiet_transformers()
    retrievers = {"characters alone": Retriever(None, 1)}
    for name in arguments.encoders:
        for pooling in arguments.pooling:
            embed = Embedder(Encoder(name), pick_accelerator("auto"), pooling).cached
            retrievers |= {
                f"{name}, {pooling}, overlap {share}": Retriever(embed, share) for share in OVERLAPS
            }
    for purpose, works in (("To choose on", CHOOSE), ("To report", REPORT)):
        passages = [p for work in works for p in _passages(arguments.pairs / work, arguments.passages)]
        print(
            f"{purpose}: {len(passages) * SENTENCES} pairs\n{_accuracies(retrievers, passages)}", flush=True
        )


def _passages(work: Path, count: int) -> list[Passage]:
    found, draw = [], random.Random(0)
    for file in sorted(work.rglob("source.txt")):
        sides = (read_text(path).strip().split("\n") for path in (file, file.with_name("target.txt")))
        pairs = list(
            dict(zip(*sides, strict=True)).items()
        )  # a sentence that is repeated could not be told apart
        found += [
            pairs[start : start + SENTENCES] for start in range(0, len(pairs) - SENTENCES + 1, SENTENCES)
        ]
    passages = []
    for pairs in draw.sample(found, min(count, len(found))):
        sources, targets = map(list, zip(*pairs, strict=True))
        [clauses] = PunctuationClauses().split([Question("", "", tuple(targets), "")])
        passages.append(Passage(sources, {"sentence": targets, "clause": list(map(draw.choice, clauses))}))
    return passages


def _accuracies(retrievers: dict[str, Retriever], passages: Sequence[Passage]) -> str:
    def outcome(retriever: Retriever, kind: str) -> Outcome:
        rows = [
            Prediction("", str(number), str(gold), str(hit.position))
            for number, passage in enumerate(passages)
            for gold, [hit] in enumerate(retriever.search(passage.sources, passage.queries[kind], 1))
        ]
        return Outcome(kind, "accuracy", [rows])

    def cells(retriever: Retriever) -> Iterator[str]:
        for kind, baseline in baselines.items():
            ours = outcome(retriever, kind)
            yield "{:.1%} ({:.1%} to {:.1%})".format(*score(ours, "accuracy"))
            yield "{:+.1%} ({:+.1%} to {:+.1%})".format(*paired_test(ours, baseline))

    baselines = {kind: outcome(Retriever(None, 1), kind) for kind in passages[0].queries}
    columns = ["retriever", *(name for kind in baselines for name in (kind, "less characters alone"))]
    return markdown(columns, [[name, *cells(retriever)] for name, retriever in retrievers.items()])


if __name__ == "__main__":
    main()
