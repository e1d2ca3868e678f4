"""An export of the default model, in the tools that were built for a Chinese BERT."""

import peft
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

from rpgcm.inference import character_attention
from rpgcm.picture import draw_sentence, undrawn

SENTENCE = "明年春李白遊於臨淄久之"
SENTENCES = [SENTENCE, "清風😀"]


@pytest.fixture(scope="module")
def words(small_rpgcm):
    return AutoTokenizer.from_pretrained(small_rpgcm)


@pytest.fixture(scope="module")
def encoder(small_rpgcm):
    return AutoModel.from_pretrained(small_rpgcm)


def fit(model, batch, labels):
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=5e-3)
    for _ in range(30):
        optimizer.zero_grad()
        model(**batch, labels=labels).loss.backward()
        optimizer.step()
    return model.eval()


def test_the_token_classification_pipeline_finds_each_name_once(small_rpgcm, words):
    tags = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        small_rpgcm, id2label=dict(enumerate(tags))
    )
    fit(model, words(SENTENCE, return_tensors="pt"), torch.tensor([[0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0, 0]]))
    for strategy in ("simple", "first", "max"):
        found = transformers.pipeline(
            "token-classification", model, tokenizer=words, aggregation_strategy=strategy
        )
        assert [(name["entity_group"], name["word"], name["start"]) for name in found(SENTENCE)] == [
            ("PER", "李白", 3),
            ("LOC", "臨淄", 7),
        ]


def test_the_stock_collator_leaks_nothing(small_rpgcm, words):
    """With its characters masked, a text gives the model what any other characters in their place would."""
    batches = []
    for text in ("情鬱臨淄龘隂", "人之大一二三"):
        collator = transformers.DataCollatorForLanguageModeling(
            words, mlm_probability=1.0, mask_replace_prob=1.0, random_replace_prob=0.0
        )
        batches.append(batch := collator([words(text)]))
        assert words.decode(batch["labels"][batch["labels"] >= 0]) == text
    assert torch.equal(batches[0]["input_ids"], batches[1]["input_ids"])
    assert 0 < AutoModelForMaskedLM.from_pretrained(small_rpgcm)(**batches[0]).loss < 30


def test_every_token_is_a_valid_target(small_rpgcm, words):
    batch = words("人\u2f08\uf900葛\U000e0100龘😀", return_tensors="pt")
    logits = AutoModelForMaskedLM.from_pretrained(small_rpgcm)(**batch).logits
    assert logits.log_softmax(-1).min() > -40


def test_fill_mask_takes_any_targets(small_rpgcm):
    targets = ["說", "悅", "龘", "𠀀"]
    found = transformers.pipeline("fill-mask", str(small_rpgcm))("不亦[MASK]乎", targets=targets)
    assert sorted(row["token_str"] for row in found) == sorted(targets)
    assert all(row["score"] > 0 for row in found)


def test_a_lora_classifier_adapts_attention_and_survives_saving(small_rpgcm, words, tmp_path):
    def load():
        return transformers.AutoModelForSequenceClassification.from_pretrained(small_rpgcm)

    model = peft.get_peft_model(
        load(), peft.LoraConfig(task_type="SEQ_CLS", target_modules=["query", "value"])
    )
    adapted = [f"rpgcm.layers.{n}.qkv.{name}" for n in (0, 1) for name in ("query", "value")]
    assert model.base_model.targeted_module_names == adapted
    batch = words(SENTENCES, return_tensors="pt", padding=True)
    fit(model, batch, torch.tensor([0, 1])).save_pretrained(tmp_path)
    torch.testing.assert_close(
        peft.PeftModel.from_pretrained(load(), tmp_path)(**batch).logits, model(**batch).logits
    )


def test_added_tokens_round_trip_and_can_be_predicted(small_rpgcm, tmp_path):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(small_rpgcm),
        AutoModelForMaskedLM.from_pretrained(small_rpgcm),
    )
    assert tokenizer.add_tokens(["臨淄", "情意", "[BLANK]"]) == 3
    model.resize_token_embeddings(len(tokenizer))
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    text, tokenizer = "遊於臨淄情意[BLANK]情臨", AutoTokenizer.from_pretrained(tmp_path)
    batch = tokenizer(text, return_tensors="pt")
    assert tokenizer.decode(batch["input_ids"][0, 1:-1]) == text and batch["input_ids"].shape == (1, 9)
    logits = AutoModelForMaskedLM.from_pretrained(tmp_path)(**batch).logits
    assert logits.shape[-1] == len(tokenizer) and torch.equal(logits, model(**batch).logits)


@settings(max_examples=200)
@given(
    st.text(st.sampled_from("情\u2f08\uf900\ufe00\U000e0100<>#\r\n 　\u0301") | st.characters(codec="utf-8"))
)
def test_any_text_round_trips(words, text):
    ids = words(text, add_special_tokens=False)["input_ids"]
    assert words.decode(ids) == text and words.unk_token_id not in ids


def test_radicals_compatibility_forms_and_selectors_are_read_as_their_character(encoder, words):
    plain, odd = (
        encoder(**words(text, return_tensors="pt")).last_hidden_state
        for text in ("人\u8c48葛也", "\u2f08\uf900葛\U000e0100也")
    )
    torch.testing.assert_close(odd, plain[:, [0, 1, 2, 3, 3, 4, 5]])


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_and_batch_mates_change_nothing(encoder, words, side):
    batch = words(SENTENCES, return_tensors="pt", padding=True, padding_side=side)
    together, alone = encoder(**batch), encoder(**words(SENTENCES[1], return_tensors="pt"))
    real = batch["attention_mask"][1].bool()
    torch.testing.assert_close(together.last_hidden_state[1, real], alone.last_hidden_state[0])
    torch.testing.assert_close(together.pooler_output[1], alone.pooler_output[0])


def test_berts_other_arguments_and_outputs(encoder, words):
    batch = words(SENTENCES, return_tensors="pt", padding=True)
    output = encoder(**batch, output_attentions=True, output_hidden_states=True, output_fusion_weights=True)
    length = batch["input_ids"].shape[1]
    assert [weights.shape for weights in output.attentions] == [(2, 2, length, length)] * 2
    assert not output.attentions[0][1, ..., -1].any() and len(output.hidden_states) == 3
    torch.testing.assert_close(output.fusion_weights[0].sum(-1), torch.ones(length, 1))
    vectors = encoder.get_input_embeddings()(batch.pop("input_ids"))
    again = encoder(**batch, inputs_embeds=vectors, position_ids=torch.arange(length)[None])
    torch.testing.assert_close(again.last_hidden_state, output.last_hidden_state)
    moved = encoder(**batch, inputs_embeds=vectors, position_ids=torch.arange(length)[None] + 1)
    assert not torch.allclose(moved.pooler_output, output.pooler_output)


def test_a_sentence_can_be_looked_into(small_rpgcm, words):
    model, text = AutoModelForMaskedLM.from_pretrained(small_rpgcm), "情 為😀"
    labels, weights = character_attention(model, words, text)
    assert labels == ["[CLS]", *text, "[SEP]"] and weights.shape == (2, 2, 6, 6)
    assert len(draw_sentence(model, words, text).axes) == 4
    assert undrawn(model, words, text) == [" ", "😀"]
