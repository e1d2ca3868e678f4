from transformers import AutoTokenizer

from rpgcm_cli.config import load_config
from rpgcm_cli.schemas.pretrain import PrepareConfig
from rpgcm_cli.training import preparation


def test_the_assets_include_the_backbones_tokenizer(small_overrides, small_bert, monkeypatch):
    def watched(name, **settings):
        fetched.append(name)
        return fetch(name, **settings)

    fetched, fetch = [], AutoTokenizer.from_pretrained
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", watched)
    config = load_config([*small_overrides, f"model.backbone={small_bert}"])
    preparation.run_job(PrepareConfig.model_construct(**dict(config), job="assets"))
    assert fetched == [str(small_bert)]
