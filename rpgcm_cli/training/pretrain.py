"""The pretraining run, in one pass: plan, check, prepare, train, export."""

import logging
import shutil
from functools import partial
from typing import Any

from rpgcm.encoders import quiet_transformers
from rpgcm.hanzi.loans import Loan
from rpgcm.model.composed.lexicon import load_lexicon
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.baselines import score_baselines
from rpgcm.pretrain.corpus import Corpus
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.assembly import Model, build_data, build_model, build_module
from rpgcm_cli.training.checks import check_run
from rpgcm_cli.training.export import export_run
from rpgcm_cli.training.lifecycle import training_run
from rpgcm_cli.training.plan import FIXED, plan_run
from rpgcm_cli.training.preparation import Inputs, prepare_run
from rpgcm_cli.training.schedule import build_schedule
from rpgcm_cli.training.sizing import dry_run
from runkit.distributed import world
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout
from runkit.distributed.shards import module_shards
from runkit.files.atomic import replace_folder
from runkit.files.cache import fingerprint
from runkit.runs.run_folder import saved_checkpoints
from runkit.train.checkpoints import Checkpoint
from runkit.train.watch import Criteria

log = logging.getLogger(__name__)

_CRITERIA = Criteria(heldout_loss="val/han_loss", training_loss="train/mlm_loss")


def pretrain(config: TrainConfig) -> dict[str, float]:
    """Prepare what is missing, train or resume, export to `run_dir/model`, and return the metrics."""
    quiet_transformers()
    if config.dry_run:
        return dry_run(config)
    plan = plan_run(config)
    check_run(plan)
    inputs = prepare_run(plan)
    return launch(partial(_train_and_export, config, plan.layout, inputs), plan.layout)


def _train_and_export(config: TrainConfig, layout: Layout, inputs: Inputs) -> dict[str, float]:
    """One rank's part. Only rank 0 exports."""
    corpus, new_lexicon, loans = Corpus(inputs.corpus), inputs.lexicon, inputs.loans
    with training_run(config, _record(config, layout, corpus, loans), FIXED) as run:
        # The run keeps its own copy: WordPiece and Unigram would not learn exactly the same pieces again.
        with world.together():
            if new_lexicon and world.rank() == 0 and not saved_checkpoints(run.folder):
                copy = partial(shutil.copytree, new_lexicon, dirs_exist_ok=True)
                replace_folder(run.folder / "lexicon", copy)
        config = config.model_copy(update={"batch": config.batch.on(layout.ranks)})
        with world.together():
            lexicon = load_lexicon(run.folder / "lexicon")
            data = build_data(config, corpus, lexicon, loans)
            model = build_model(config, corpus, lexicon, load_weights=new_lexicon is not None, loans=loans)
        tokenizer = RpgcmTokenizer.from_vocabulary(lexicon.vocabulary, model.config.max_position_embeddings)
        metrics: dict[str, float] = {"parameters": sum(weight.numel() for weight in model.parameters())}
        log.info("Training %.1fM parameters on %s", metrics["parameters"] / 1e6, layout)
        fitted = run.fit(
            build_module(config, model, lexicon, tokenizer),
            data.train,
            data.validation,
            layout=layout,
            schedule=build_schedule(config, config.batch.accumulation(layout.ranks)),
            criteria=_CRITERIA,
        )
        metrics |= fitted.metrics
        if world.rank() > 0:
            return metrics

        if config.validation.baselines:
            metrics |= score_baselines(corpus, lexicon.vocabulary, data.validation)
        model = _trained_model(config, corpus, lexicon, fitted.checkpoint)
        export_run(run, config, model, tokenizer, loans, metrics)
    return metrics


def _record(config: TrainConfig, layout: Layout, corpus: Corpus, loans: list[Loan]) -> dict[str, Any]:
    record = config.model_dump(mode="json")
    record["trainer"] |= vars(layout)
    record["data"]["contents"] = corpus.signature()
    record["loans"]["contents"] = fingerprint(
        [(loan.sentence, loan.position, loan.original) for loan in loans]
    )
    return record


def _trained_model(config: TrainConfig, corpus: Corpus, lexicon: Lexicon, checkpoint: Checkpoint) -> Model:
    """From the checkpoint, since the model that was trained may be sharded or cast to 16 bits."""
    model = build_model(config, corpus, lexicon, load_weights=False).eval()
    checkpoint.fill(module_shards(model), prefix="objective.model.")
    return model
