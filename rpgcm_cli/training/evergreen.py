"""The EVERGREEN run, from its question files to its scores."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel

from closeread.questions import Question
from closeread.sources import read_questions
from rpgcm.encoders import Encoder, quiet_transformers
from rpgcm.evergreen.branches import LETTERS, Branches
from rpgcm.evergreen.data import QuestionSplits, choose_questions
from rpgcm.evergreen.evidence import Selector, Similarities
from rpgcm.evergreen.module import EvergreenModule
from rpgcm.evergreen.network import Design, Evergreen
from rpgcm.rows import RowMaker
from rpgcm_cli.data_sources import locate_source, question_files
from rpgcm_cli.schemas.common import GitFiles
from rpgcm_cli.schemas.evergreen import EvergreenConfig
from rpgcm_cli.training import supervised
from rpgcm_cli.training.lifecycle import check_folder, training_run
from rpgcm_cli.training.own_split import own_split
from runkit.distributed import world
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout, plan_layout
from runkit.files.splits import Part
from runkit.metrics.results import Result
from runkit.predictions import Outcome
from runkit.train.classifying import predict
from runkit.train.module import Optimization

log = logging.getLogger(__name__)

_PAPER = {"evergreen": 23.5}  # percent, on CRISIS


def evergreen(config: EvergreenConfig) -> dict[str, float]:
    """Select evidence, train or resume, export to `run_dir/model`, score that, and return the metrics."""
    quiet_transformers()
    layout = plan_layout(**config.trainer.placement)
    supervised.check_batch(config, layout)
    encoder, selector, design = _parts(config)
    today, first = partial(_split, config, "train", "test"), partial(_split, config, None, None)
    splits = own_split(config.run_dir, today, first, QuestionSplits.signature)
    log.info(
        "Of %d training questions, %d overlap the scored ones, %d do not suit EVERGREEN and %d are repeats. "
        "%d are trained on, %d held out and %d scored.",
        *splits.counts.values(),
        *map(len, (splits.train, splits.heldout, splits.test)),
    )
    if config.dry_run:  # the weights too, so that they are cached for a node without a network
        selector.load(AutoModel)
        Evergreen(encoder, selector, design)
        return _sizes(splits)
    model = {"encoder": encoder.signature, "selector": selector.signature, **vars(design)}
    model["freeze_resnet"] = config.model.freeze_resnet
    record = supervised.describe(config, layout, design.length, len(splits.train), model, splits.signature())
    check_folder(config.run_dir, record, supervised.FIXED)
    # Ranks that srun started take turns at each question before they meet, so that none times out on another.
    evidence = _select_evidence(selector, splits, layout)
    torch.cuda.empty_cache()
    return launch(partial(_train, config, layout, splits, evidence, record), layout)


def _parts(config: EvergreenConfig) -> tuple[Encoder, Encoder, Design]:
    encoder = Encoder(config.model.name)
    selector = Encoder(config.model.selector, "model.selector") if config.model.selector else encoder
    shape = config.model.model_dump(include=set(Design.__dataclass_fields__))
    return (
        encoder,
        selector,
        Design(encoder.row_length(config.batch.length), passage=config.data.passage, **shape),
    )


def _split(config: EvergreenConfig, train: Part | None, test: Part | None) -> QuestionSplits:
    """With no parts named, every file of a folder is read."""
    data = config.data

    def read(path: Path | None, source: GitFiles, part: Part | None) -> list[Question]:
        if path is None:
            return [q for name in source.files for q in read_questions(locate_source(source, None) / name)]
        return [q for file in question_files(path, part) for q in read_questions(file, config.encoding)]

    return choose_questions(
        read(data.path, data.train_source, train),
        read(data.test, data.test_source, test),
        **data.model_dump(include={"passage", "heldout", "max_train", "max_test"}),
    )


def _select_evidence(encoder: Encoder, splits: QuestionSplits, layout: Layout) -> list[list[Similarities]]:
    selector = Selector(encoder, supervised.rank_device(layout))
    return [selector.compare(part) for part in (splits.train, splits.heldout, splits.test)]


def _sizes(splits: QuestionSplits) -> dict[str, float]:
    counts = splits.counts | {"train": len(splits.train), "heldout": len(splits.heldout)}
    return {f"data/{name}_n": count for name, count in counts.items()}


def _train(
    config: EvergreenConfig,
    layout: Layout,
    splits: QuestionSplits,
    evidence: list[list[Similarities]],
    record: Any,
) -> dict[str, float]:
    """One rank's part."""
    with training_run(config, record, supervised.FIXED) as run:
        device = supervised.rank_device(layout)
        with world.together():
            encoder, selector, design = _parts(config)
            maker = RowMaker(encoder)
            train, heldout, test = (
                Branches(part, similarities, maker, design.length)
                for part, similarities in zip(
                    (splits.train, splits.heldout, splits.test), evidence, strict=True
                )
            )
        log.info(
            "In %d tokens each, the branches show %.0f%% of the scored passages. "
            "%d of %d have their stem or option cut.",
            *(design.length, 100 * test.shown_share, test.shortened, test.rows.sum()),
        )
        plan = supervised.plan_steps(config, layout, train)

        def wrap(network: Evergreen) -> EvergreenModule:
            supervised.tune_encoder(config, network.encoder, config.model.freeze_resnet)
            rates = config.optimizer.model_dump()
            encoder_lr = rates.pop("encoder_lr")
            return EvergreenModule(
                network, Optimization(**rates), encoder_lr=encoder_lr, expected=plan.expected, heldout=heldout
            )

        build = partial(Evergreen, encoder, selector, design)
        metrics, export = supervised.train_and_export(config, layout, run, plan, build, wrap, "accuracy")
        metrics |= _sizes(splits)
        metrics |= {"data/shown_share": test.shown_share, "data/shortened_n": test.shortened}
        with world.together():
            network = Evergreen.load(export).to(device)
        log.info("Scoring %d questions", len(test))
        predictions = predict(
            network, test, supervised.token_budget(config, layout), device, layout.precision
        )
        with world.together():
            if world.rank() == 0:
                outcome = Outcome("crisis" if splits.is_crisis else "exam", "accuracy", [predictions])
                paper = _PAPER if splits.is_crisis else {}
                note = f"trained on {len(train):,} questions, at length {design.length}"
                result = Result(outcome, ["accuracy"], {"chance": 1 / len(LETTERS)}, paper, note)
                metrics = run.finish(metrics, [result])
    return metrics
