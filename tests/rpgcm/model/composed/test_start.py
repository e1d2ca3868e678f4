"""The default model starts as its backbone, and reads what that cannot."""

import json
import shutil

import pytest
import torch
import transformers
from transformers import AutoModelForMaskedLM, BertTokenizer, RobertaConfig, RobertaForMaskedLM

from rpgcm.model.backbone import Backbone
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm.tokenization.vocabulary import UNK
from runkit.errors import UserError

PAIR = ("三人行，必有我[MASK]焉。", "不知其可也。")
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
CHARACTERS = "三人行，必有我焉。不知其可也師為遠陰會本幼喪之乎者大小山水道德"


def save_backbone(folder, model_class, config_class, specials, **settings):
    """Trained-looking weights on a few characters, with its special tokens in an order of its own."""
    names = [*specials, *CHARACTERS]
    tokenizer = BertTokenizer(vocab={name: index for index, name in enumerate(names)})
    torch.manual_seed(0)
    config = config_class(vocab_size=len(names), pad_token_id=tokenizer.pad_token_id, **SIZES, **settings)
    model = model_class(config)
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    specials = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
    bert = (transformers.BertForPreTraining, transformers.BertConfig, specials[::-1])
    roberta = {"type_vocab_size": 1, "layer_norm_eps": 1e-5, "max_position_embeddings": 514}
    return {
        "bert": save_backbone(tmp_path_factory.mktemp("bert"), *bert),
        "roberta": save_backbone(
            tmp_path_factory.mktemp("roberta"), RobertaForMaskedLM, RobertaConfig, specials, **roberta
        ),
    }


@pytest.fixture(scope="module")
def started(assemble, backbones):
    run = assemble(f"model.backbone={backbones['bert']}")
    return run, run.model.fold(), RpgcmTokenizer.from_vocabulary(run.lexicon.vocabulary)


def assert_same_function(model, tokenizer, folder, texts):
    backbone = Backbone(str(folder))
    known = [c for c in backbone.characters if c in CHARACTERS]
    with torch.no_grad():
        ours = model(**tokenizer(*texts, return_tensors="pt")).logits[
            ..., tokenizer.convert_tokens_to_ids(known)
        ]
        theirs = backbone.load()(**backbone.tokenizer(*texts, return_tensors="pt")).logits
    expected = theirs[..., backbone.tokenizer.convert_tokens_to_ids(known)]
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)


def test_it_starts_as_a_bert_exactly_with_its_pooler(started, backbones):
    run, model, tokenizer = started
    assert run.model.composer.projection.weight.any()  # so the rows really make up for a composed part
    assert_same_function(model, tokenizer, backbones["bert"], PAIR)
    bert = transformers.AutoModel.from_pretrained(backbones["bert"])
    assert torch.equal(model.rpgcm.pooler.weight, bert.pooler.dense.weight)
    assert torch.equal(model.rpgcm.positions.weight[:512], bert.embeddings.position_embeddings.weight)


@pytest.mark.slow
def test_it_starts_as_a_roberta_exactly(assemble, backbones):
    run = assemble(f"model.backbone={backbones['roberta']}")
    tokenizer = RpgcmTokenizer.from_vocabulary(run.lexicon.vocabulary)
    assert_same_function(run.model.fold(), tokenizer, backbones["roberta"], PAIR[:1])


@pytest.mark.slow
def test_base_starts_as_bert_base_chinese_and_finds_variants_that_no_table_lists(assemble):
    name, shape = "google-bert/bert-base-chinese", [768, 12, 12, 3072]
    run = assemble(
        f"model.backbone={name}", *(f"model.{key}={n}" for key, n in zip(SIZES, shape, strict=True))
    )
    tokenizer = RpgcmTokenizer.from_vocabulary(run.lexicon.vocabulary)
    assert_same_function(run.model.fold(), tokenizer, name, PAIR)
    nearest = run.lexicon.relatives[tokenizer.convert_tokens_to_ids(list("逺夲㓜淸")), 0]
    assert tokenizer.decode(nearest) == "遠本幼清"


def test_a_character_that_the_backbone_lacks_starts_from_its_variant(started):
    run, model, tokenizer = started
    variant, usual, unseen = tokenizer.convert_tokens_to_ids(list("隂陰龘"))
    assert min(variant, unseen) >= run.lexicon.listed  # the corpus has neither
    table = model.get_input_embeddings().weight
    known = table[tokenizer.convert_tokens_to_ids(list(CHARACTERS))]
    assert CHARACTERS[torch.cosine_similarity(known, table[variant]).argmax()] == "陰"
    assert not torch.allclose(table[unseen], table[UNK])
    bias = model.head.decoder.bias
    assert bias[variant] < bias[usual] - 1 and bias.isfinite().all()


def test_a_finished_model_goes_on_with_new_texts_and_gains_their_characters(assemble, small_rpgcm, tmp_path):
    (tmp_path / "new.txt").write_text("隂陽之道，龘龘如也，한。" * 20, encoding="utf-8")
    run = assemble(f"model.backbone={small_rpgcm}", f"data.path={tmp_path / 'new.txt'}", "data.heldout=0")
    tokenizers = [transformers.AutoTokenizer.from_pretrained(small_rpgcm)]
    tokenizers.append(RpgcmTokenizer.from_vocabulary(run.lexicon.vocabulary))
    assert max(tokenizers[1].convert_tokens_to_ids(list("隂龘한學"))) < run.lexicon.vocabulary.num_classes
    models, logits = (AutoModelForMaskedLM.from_pretrained(small_rpgcm), run.model.fold()), []
    for model, tokenizer in zip(models, tokenizers, strict=True):
        found = model(**tokenizer("學而[MASK]隂龘𠀀", return_tensors="pt")).logits
        logits.append(found[..., tokenizer.convert_tokens_to_ids(list("學之道"))])
    torch.testing.assert_close(*logits, atol=1e-5, rtol=1e-5)
    assert run.module.training_step(run.data.train[0], 0).isfinite()


def test_a_backbone_with_no_masked_lm_head_is_reported(backbones, tmp_path):
    shutil.copytree(backbones["bert"], tmp_path, dirs_exist_ok=True)
    transformers.AutoModel.from_pretrained(tmp_path).save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"no masked-LM head .* model\.new_head=true"):
        Backbone(str(tmp_path)).bert_weights()
    assert not Backbone(str(tmp_path)).bert_weights(new_head=True).head_bias.any()


def test_a_backbone_with_an_untied_head_is_refused(run, backbones, tmp_path):
    transformers.AutoConfig.from_pretrained(backbones["bert"], tie_word_embeddings=False).save_pretrained(
        tmp_path
    )
    with pytest.raises(UserError, match="its head is not tied"):
        Backbone(str(tmp_path)).check_fits(run.model.config)


def test_an_rpgcm_that_cannot_be_continued_says_why(run, small_rpgcm, tmp_path):
    with pytest.raises(UserError, match=r"needs model\.freeze_resnet=true"):
        Backbone(str(small_rpgcm)).check_fits(run.model.config, freeze_resnet=False)
    config = json.loads((small_rpgcm / "config.json").read_bytes())
    (tmp_path / "config.json").write_text(json.dumps(config | {"composed_size": 8}))
    with pytest.raises(UserError, match=r"needs model\.composed_size=8;"):
        Backbone(str(tmp_path)).check_fits(run.model.config)
    with pytest.raises(UserError, match="has no composer/ folder"):
        _ = Backbone(str(tmp_path)).composer_folder
    (tmp_path / "config.json").write_text(json.dumps(config | {"by_character": False}))
    with pytest.raises(UserError, match="whose tokens are pieces"):
        Backbone(str(tmp_path))
