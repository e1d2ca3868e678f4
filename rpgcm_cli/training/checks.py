"""The second stage of pretraining: find what would stop the run before hours go into its corpus."""

from rpgcm.hanzi.glyphs import GlyphSources
from rpgcm.model.backbone import Backbone
from rpgcm.model.resnet_weights import resnet_weights
from rpgcm.pretrain.costs import TYPICAL_SIZES
from rpgcm_cli.training.lifecycle import check_folder
from rpgcm_cli.training.plan import FIXED, Plan, model_config
from rpgcm_cli.training.sizing import check_memory


def check_run(plan: Plan) -> None:
    config, layout = plan.config, plan.layout
    config.batch.on(layout.ranks)
    shape = model_config(config, TYPICAL_SIZES)
    check_folder(config.run_dir, config.model_dump(mode="json"), FIXED)
    if config.trainer.check_memory:
        check_memory(config, layout, plan.corpus)
    if plan.resuming:  # the run's folder has all that the rest would provide
        return
    GlyphSources.locate(**config.glyphs.model_dump())
    if config.model.backbone:
        Backbone(config.model.backbone).check_fits(shape, config.model.freeze_resnet)
    if config.model.glyph and config.model.resnet:
        resnet_weights(config.model.resnet)
