"""The model whose tokens are pieces: the paper's, and version 1's default."""

import json

import peft
import pytest
import torch
import transformers

import rpgcm
from rpgcm.inference import character_attention
from rpgcm.model import RpgcmConfig
from runkit.errors import UserError

SENTENCES = ["學而時習之，不亦說乎？", "清風😀"]


@pytest.fixture(scope="module")
def export(assemble_pieces, piece_tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    model = assemble_pieces("model.freeze_resnet=false").model
    torch.nn.init.normal_(model.rpgcm.context_fusions["1"].gate)  # a reload that reset it would show
    model.save_pretrained(folder)
    piece_tokenizer.save_pretrained(folder)
    return folder, model.eval()


def test_one_character_gets_different_fusion_weights_in_two_contexts(assemble_pieces, piece_tokenizer):
    run = assemble_pieces("model.initializer_range=0.2")
    batch = piece_tokenizer(["之子于歸", "之乎者也"], return_tensors="pt", padding=True)
    first, second = run.model.rpgcm.eval()(**batch, output_fusion_weights=True).fusion_weights[:, 1]
    torch.testing.assert_close(first.sum(-1), torch.ones(2))
    assert torch.equal(first[0], second[0])  # at the input there is no context yet
    assert (first[1] - second[1]).abs().max() > 1e-3


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "override", ["model.position_encoding=rotary", "ablation=full model.position_unit=piece", "ablation=full"]
)
def test_padding_and_batch_mates_change_nothing(assemble_pieces, piece_tokenizer, side, override):
    model = assemble_pieces(*override.split()).model.rpgcm.eval()
    batch = piece_tokenizer(SENTENCES, return_tensors="pt", padding=True, padding_side=side)
    together = model(**batch).last_hidden_state[1][batch["attention_mask"][1].bool()]
    alone = model(**piece_tokenizer(SENTENCES[1], return_tensors="pt")).last_hidden_state[0]
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-5)


def test_pooling_is_the_plain_model_on_each_characters_mean(assemble_pieces, piece_tokenizer):
    pooled, plain = (
        assemble_pieces(f"model.pool_pieces={on}").model.rpgcm.eval() for on in ("true", "false")
    )
    for model in (pooled, plain):
        model.context_fusions["1"].gate.data.fill_(0.5)
    whole = piece_tokenizer(["人之大", "人"], return_tensors="pt", padding=True)
    assert whole["input_ids"].shape == (2, 5)
    torch.testing.assert_close(pooled(**whole).last_hidden_state, plain(**whole).last_hidden_state)

    batch = piece_tokenizer("人情😀人", return_tensors="pt")
    pieces = slice(*batch.word_to_tokens(1))
    with (
        pooled.input_norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])),
        plain.input_norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])),
    ):
        seen = []
        output, _ = (model(**batch, output_fusion_weights=True) for model in (pooled, plain))
    assert pieces.stop - pieces.start > 1
    torch.testing.assert_close(seen[0][2], seen[1][pieces].mean(0))
    torch.testing.assert_close(seen[0][4:6], seen[1][-2:])
    assert output.fusion_weights.shape[:2] == batch["input_ids"].shape
    assert len(output.last_hidden_state[0].unique(dim=0)) == 6


def test_a_window_that_starts_inside_a_character_leaves_cls_alone(piece_run, piece_tokenizer):
    ids = piece_tokenizer("情人", return_tensors="pt")["input_ids"]
    output = piece_run.model.rpgcm.eval()(torch.cat([ids[:, :1], ids[:, 2:]], dim=1)).last_hidden_state[0]
    assert len(output.unique(dim=0)) == 4


def test_from_scratch_each_rotary_head_starts_at_its_own_neighbour(assemble_pieces, piece_tokenizer):
    model = assemble_pieces(
        "model.position_encoding=rotary", "model.hidden_size=128", "model.num_attention_heads=4"
    ).model
    weights = character_attention(model.eval(), piece_tokenizer, "人" * 40)[1]
    assert (weights[:, :, 20].argmax(-1) - 20).tolist() == [[-1, 1, -2, 2]] * 2


def test_there_are_2048_positions(piece_run, piece_tokenizer):
    model = piece_run.model.rpgcm.eval()
    assert model(**piece_tokenizer("人" * 2046, return_tensors="pt")).last_hidden_state.shape == (1, 2048, 32)
    with pytest.raises(ValueError, match="2049 positions"):
        model(**piece_tokenizer("人" * 2047, return_tensors="pt"))


def test_an_export_reloads_exactly(export, piece_tokenizer):
    folder, model = export
    batch = piece_tokenizer(SENTENCES, return_tensors="pt", padding=True)
    loaded, info = transformers.AutoModelForMaskedLM.from_pretrained(folder, output_loading_info=True)
    assert not any(info.values())
    assert torch.equal(loaded(**batch).logits, model(**batch).logits)
    encoder = transformers.AutoModel.from_pretrained(folder)
    output = encoder(**batch, output_hidden_states=True)
    assert torch.equal(output.last_hidden_state, model.rpgcm(**batch).last_hidden_state)
    assert len(output.hidden_states) == 3
    assert torch.equal(encoder(**batch, return_dict=False)[0], output.last_hidden_state)


def test_an_export_runs_in_bfloat16(export, piece_tokenizer):
    folder, model = export
    batch = piece_tokenizer(SENTENCES[0], return_tensors="pt")
    half = transformers.AutoModel.from_pretrained(folder, dtype=torch.bfloat16)(**batch).last_hidden_state
    assert torch.cosine_similarity(half.float(), model.rpgcm(**batch).last_hidden_state, dim=-1).min() > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("head", ["SequenceClassification", "TokenClassification", "MultipleChoice"])
def test_each_head_loads_and_learns(export, piece_tokenizer, head):
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(export[0]).train()
    batch = dict(piece_tokenizer(SENTENCES, return_tensors="pt", padding=True))
    labels = torch.tensor([0, 1])
    if head == "TokenClassification":
        firsts = model.rpgcm.embeddings.starts[batch["input_ids"]] & batch["attention_mask"].bool()
        labels = (batch["input_ids"] % 2).masked_fill(~firsts, -100)
    elif head == "MultipleChoice":
        batch = {name: torch.stack([values, values.flip(0)]) for name, values in batch.items()}
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(60):
        loss = model(**batch, labels=labels).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.1


def test_added_tokens_get_embeddings_that_survive_a_reload(export, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(export[0])
    model = transformers.AutoModelForTokenClassification.from_pretrained(export[0])
    pieces = model.resize_token_embeddings(len(tokenizer)).num_embeddings
    tokenizer.add_special_tokens({"additional_special_tokens": ["[BLANK]"]})
    assert model.resize_token_embeddings(len(tokenizer)).num_embeddings == pieces + 1
    model.save_pretrained(tmp_path)
    batch = tokenizer("學而[BLANK]習之", return_tensors="pt")
    assert len(tokenizer) - 1 in batch["input_ids"]
    assert torch.equal(type(model).from_pretrained(tmp_path)(**batch).logits, model(**batch).logits)


def test_arguments_that_other_tools_pass_are_taken_or_refused_by_name(export, piece_tokenizer):
    batch = piece_tokenizer(SENTENCES[0], return_tensors="pt", return_special_tokens_mask=True)
    assert len(export[1].rpgcm(**batch, inputs_embeds=None, output_attentions=False, return_dict=False)) == 1
    with pytest.raises(ValueError, match="output_attentions"):
        export[1](**batch, output_attentions=True)


def test_the_masked_lm_loss_takes_stock_labels(export, piece_tokenizer):
    batch = piece_tokenizer(SENTENCES, return_tensors="pt", padding=True)
    assert export[1](**batch, labels=batch["input_ids"]).loss.isfinite()
    assert export[1](**batch, labels=torch.full_like(batch["input_ids"], -100)).loss == 0


def test_fill_mask_ranks_whole_characters_as_the_stock_pipeline_does(export):
    text = "學而時習之，不亦[MASK]乎"
    (ours,) = rpgcm.fill_mask(export[0], text)
    theirs = transformers.pipeline("fill-mask", model=str(export[0]))(text)
    assert [candidate.character for candidate in ours] == [row["token_str"] for row in theirs]
    assert [candidate.probability for candidate in ours] == pytest.approx(
        [row["score"] for row in theirs], rel=1e-4
    )
    assert [len(gap) for gap in rpgcm.fill_mask(export[0], "[MASK]曰[MASK]", top_k=3)] == [3, 3]


def test_fill_mask_names_what_is_wrong(export, tmp_path):
    with pytest.raises(UserError, match=r"no \[MASK\]"):
        rpgcm.fill_mask(export[0], "學而時習之")
    with pytest.raises(UserError, match="2047 characters"):
        rpgcm.fill_mask(export[0], "人" * 2046 + "[MASK]")
    with pytest.raises(UserError, match="not an export"):
        rpgcm.fill_mask(tmp_path, "[MASK]")


def test_a_config_from_a_newer_release_is_refused(export, tmp_path):
    config = json.loads((export[0] / "config.json").read_text())
    assert config["format_version"] == 2
    (tmp_path / "config.json").write_text(json.dumps(config | {"format_version": 3}))
    with pytest.raises(Exception, match="newer release"):
        RpgcmConfig.from_pretrained(tmp_path)


def test_lora_neither_takes_the_fusion_for_attention_nor_loses_the_pooler(export, piece_tokenizer, tmp_path):
    def load():
        return transformers.AutoModelForSequenceClassification.from_pretrained(export[0])

    with pytest.raises(ValueError, match="not supported"):
        peft.get_peft_model(load(), peft.LoraConfig(target_modules=["query", "value"]))
    tuned = peft.get_peft_model(load(), peft.LoraConfig(task_type="SEQ_CLS", target_modules=["qkv"])).eval()
    tuned.save_pretrained(tmp_path)
    batch = piece_tokenizer(SENTENCES, return_tensors="pt", padding=True)
    torch.testing.assert_close(
        peft.PeftModel.from_pretrained(load(), tmp_path)(**batch).logits, tuned(**batch).logits
    )
