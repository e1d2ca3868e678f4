import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from saved_as import table, write

from rpgcm_cli.config import load_config
from rpgcm_cli.recipes import run_recipe
from rpgcm_cli.training.model_card import model_card

ODD = "```\n---\n# <b>一</b> ${x} [a](b) | ````"


def blocks(card, language):
    return [token.content for token in MarkdownIt().parse(card.text) if token.info == language]


def card_of(*overrides, **changes):
    record = load_config(overrides).model_dump(mode="json")
    record |= {name: record[name] | values for name, values in changes.items()}
    return ModelCard(str(model_card(record, {"step": 1500, "val/loss": 1.23456, "speed/mfu": 1}, [], False)))


@pytest.mark.parametrize("kind", ["finetune", "evergreen", "lora"])
def test_an_export_has_its_runs_figures_and_code_that_loads_it(
    kind, small_bert, chatting, paragraphs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = [[text, "何也", *text[:4], "ABCD"[n % 4], book] for n, (text, book) in enumerate(paragraphs[::25])]
    header = ["passage", "question", *"ABCD", "answer", "label"]
    train, test = (
        write(tmp_path, name, table([header, *part]))
        for name, part in (("train.csv", rows[3:]), ("questions.csv", rows[:3]))
    )
    small = [f"model.name={small_bert}", f"data.path={train}", f"data.test={test}", "batch.length=32"]
    overrides = {
        "finetune": ["experiment=finetune", "task=classification", "task.columns.text=passage", *small],
        "evergreen": ["experiment=evergreen", "model.channels=5", *small],
        "lora": chatting("lora.rank=2"),
    }[kind]
    overrides += ["trainer.max_steps=1", "batch.size=2", "logger=csv", "trainer.precision=32-true"]
    metrics = run_recipe(load_config([*overrides, f"run_dir={tmp_path / 'run'}"]))

    folder = (tmp_path / "run/model").rename(tmp_path / "elsewhere")
    card = ModelCard.load(folder / "README.md")
    if kind == "lora":
        assert f"{metrics['val/loss']:.4g}" in card.text and "rank 2" in card.text
    else:
        assert (tmp_path / "run/results.md").read_text() in card.text
    assert ("Install `rpgcm`" in card.text) == (kind == "evergreen")
    assert card.data.base_model is None
    for file in (file for file in folder.rglob("*.*") if file.suffix != ".safetensors"):
        assert str(tmp_path.parent) not in file.read_text(encoding="utf-8"), file
    (code,) = blocks(card, "python")
    exec(code, {"folder": folder})


def test_the_metadata_names_a_base_model_of_the_hub_and_only_the_data_that_was_used():
    card = card_of("experiment=hrtune_a1")
    assert (card.data.base_model, card.data.pipeline_tag) == ("Qwen/Qwen2-7B-Instruct", "text-generation")
    assert "| 1,500 |" in card.text and "| 1.235 |" in card.text and "mfu" not in card.text
    assert "chinese-poetry" in card_of("experiment=rpgcm_tiny").text
    for key in ("path", "prepared"):
        text = card_of("experiment=rpgcm_tiny", f"data.{key}=/home/li/语料").text
        assert "chinese-poetry" not in text and ".../语料" in text and "/home" not in text


def test_a_users_text_stays_text_and_credentials_stay_out():
    source = {"git": "https://li:s3cret@git.example/moods.git?token=s3cret"}
    card = card_of(
        *("experiment=finetune", "task=fspc", "model.name=x", "logger.wandb_entity=s3cret"),
        task={"labels": [ODD], "instruction": ODD, "source": source},
        model={"name": ODD},
    )
    assert "s3cret" not in str(card) and "https://git.example/moods.git" in card.text
    assert blocks(card, "text") == [f"{ODD}\n"] and "<b>" not in MarkdownIt().render(card.text)
    assert card.data.base_model is None
