import json
import os
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
import torch
import transformers

from rpgcm.apply.export import export_model
from rpgcm.model import RpgcmConfig
from rpgcm.model.stock import stock_model, why_not_stock
from runkit.errors import UserError

HEADS = ["ForMaskedLM", "ForSequenceClassification", "ForTokenClassification", "ForMultipleChoice"]
LAYERS = {
    "BertFor": {},
    "RobertaPreLayerNormFor": {"pre_norm": True},
    "EsmFor": {"pre_norm": True, "position_encoding": "rotary", "type_vocab_size": 0},
}
SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
SMALL |= {"by_character": True, "tie_word_embeddings": True, "fusion_layers": []}
TEXTS = ["明年春李白遊於臨淄久之", "隂\u2f08𠀀😀", "人"]
# Run with no access to this package. It prints, for each folder, a few logits of every real position.
STRANGER = """
import importlib.util, json, sys, torch, transformers
assert importlib.util.find_spec("rpgcm") is None
found = {}
for folder, head in zip(sys.argv[2::2], sys.argv[3::2]):
    auto_class = getattr(transformers, "AutoModel" + head)
    model, report = auto_class.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"], report
    batch = dict(transformers.AutoTokenizer.from_pretrained(folder)(sys.argv[1], return_tensors="pt"))
    batch = {name: ids[None] for name, ids in batch.items()} if head == "ForMultipleChoice" else batch
    found[head] = model(**batch).logits[..., ::5000].flatten().tolist()
print(json.dumps(found))
"""


def shaken(model):
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return model.eval()


def as_input(batch, head):
    return {name: ids[None] if head == "ForMultipleChoice" else ids for name, ids in batch.items()}


def assert_same_logits(found, expected, batch):
    real = batch["attention_mask"].bool() if expected.dim() == 3 else ...
    torch.testing.assert_close(found[real], expected[real], atol=1e-4, rtol=1e-6)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("name", LAYERS)
def test_each_kind_of_layer_and_head_has_a_stock_twin(name, head):
    config = RpgcmConfig(**SMALL, **LAYERS[name])
    if (name, head) == ("EsmFor", "ForMultipleChoice"):
        assert "no multiple-choice head" in why_not_stock(config, head)
        return
    model = shaken(getattr(transformers, f"AutoModel{head}").from_config(config))
    ids = torch.tensor([[2, 9, 40, 4, 3, 77, 3], [2, 8, 3, 0, 0, 0, 0]])
    batch = {"input_ids": ids, "attention_mask": (ids > 0).long()}
    if config.type_vocab_size:
        batch["token_type_ids"] = (torch.arange(7) > 4).long().expand(2, 7)
    batch, stock = as_input(batch, head), stock_model(model, head)
    assert type(stock).__name__.startswith(name)
    assert_same_logits(stock(**batch).logits, model(**batch).logits, batch)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"by_character": False}, "tokens are pieces"),
        ({"fusion_layers": [1]}, "fuses again between layers"),
        ({"position_encoding": "rotary"}, "rotary positions without"),
    ],
)
def test_a_model_that_cannot_be_folded_is_refused_with_the_reason(tmp_path, change, reason):
    RpgcmConfig(**SMALL | change, architectures=["RpgcmForMaskedLM"]).save_pretrained(tmp_path / "model")
    with pytest.raises(UserError, match=f"cannot be exported exactly: .*{reason}"):
        export_model(tmp_path / "model", tmp_path / "stock")
    assert not (tmp_path / "stock").exists()


def test_a_folder_that_holds_anything_is_left_alone(small_rpgcm, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="exists already"):
        export_model(small_rpgcm, tmp_path)


def exported(small_rpgcm, tokenizer, folder, head, onnx=False):
    model = shaken(getattr(transformers, f"AutoModel{head}").from_pretrained(small_rpgcm))
    for part in (model, tokenizer):
        part.save_pretrained(folder / "ours")
    export_model(folder / "ours", folder / "stock", onnx)
    return model


def test_the_stock_folder_works_in_a_pipeline_and_others_can_read_it(small_rpgcm, tokenizer, tmp_path):
    umask = os.umask(0o022)
    try:
        model = exported(small_rpgcm, tokenizer, tmp_path, "ForMaskedLM")
    finally:
        os.umask(umask)
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "stock").iterdir()} == {0o644}
    text = "葛\U000e0100之[MASK]隂"
    ours = transformers.pipeline("fill-mask", model, tokenizer=tokenizer)(text)
    theirs = transformers.pipeline("fill-mask", str(tmp_path / "stock"))(text)
    assert [row["token_str"] for row in theirs] == [row["token_str"] for row in ours]
    encoder, report = transformers.AutoModel.from_pretrained(tmp_path / "stock", output_loading_info=True)
    assert not report["missing_keys"] and torch.equal(encoder.pooler.dense.weight, model.rpgcm.pooler.weight)


@pytest.mark.slow
def test_every_head_runs_without_this_package_and_in_onnx_runtime(small_rpgcm, tokenizer, tmp_path):
    expected, arguments = {}, []
    for head in HEADS:
        model = exported(small_rpgcm, tokenizer, tmp_path / head, head, onnx=True)
        arguments += [tmp_path / head / "stock", head]
        one = as_input(tokenizer(TEXTS[1], return_tensors="pt"), head)
        expected[head] = model(**one).logits[..., ::5000].flatten().tolist()
        session = onnxruntime.InferenceSession(tmp_path / head / "stock/model.onnx")
        for texts in (TEXTS, TEXTS[2:], ["之" * 70] * 5):
            batch = as_input(tokenizer(texts, return_tensors="pt", padding=True), head)
            [found] = session.run(None, {name: ids.numpy() for name, ids in batch.items()})
            assert_same_logits(torch.from_numpy(found), model(**batch).logits, batch)

    # With -S, the libraries are on the path, but not the file through which this package is installed.
    libraries = {"PYTHONPATH": str(Path(transformers.__file__).parents[1])}
    command = [sys.executable, "-S", "-c", STRANGER, TEXTS[1], *arguments]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | libraries)
    for head, logits in json.loads(printed).items():
        assert logits == pytest.approx(expected.pop(head), abs=1e-4)
    assert not expected
