import shutil

import pytest
import torch
from transformers import AutoModelForMaskedLM

from closeread.copies import copies_among
from closeread.letters import letters
from rpgcm.apply.predict import Columns, load_predictor, predict_rows
from rpgcm.encoders import Encoder
from rpgcm.hanzi import tongjiazi
from rpgcm.hanzi.loans import TEXTBOOK_PATH, load_loans, record_loans
from rpgcm.rows import RowMaker
from rpgcm.tasks.data import load_splits
from rpgcm.tasks.originals import Originals, candidates
from rpgcm_cli.task_files import locate
from rpgcm_cli.training.finetune import finetune
from runkit.files.records import Record


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "scored"), [("detection", 1772), ("recognition", 1042)])
def test_no_sentence_of_the_sets_evaluation_is_trained_on(tuning, shared_data, kind, scored):
    folder = shared_data / "tongjiazi"
    config = tuning(f"task=tongjiazi_{kind}", f"task.test=based_{kind}", f"data.path={folder}")
    splits = load_splits(*locate(config.task, config.data, config.encoding))
    archive = tongjiazi.locate(folder, tongjiazi.EVALUATION)
    evaluated = {
        letters(q.sentence)
        for name in tongjiazi.EVALUATION_FILES
        for q in tongjiazi.read_evaluation(archive, name)
    }
    assert len(splits.test) == scored and len(splits.train) > 4000
    assert evaluated.isdisjoint(letters(example.text) for example in splits.train + splits.heldout)
    assert not copies_among(
        [loan.sentence for loan in load_loans(str(folder))], [e.text for e in splits.test]
    )
    example = next(example for example in splits.test if example.text == "訛謬相承，亡復辯訂。")
    assert (example.gold, example.position) == {
        "detection": (((7, 8, "loan"),), 0),
        "recognition": ("辨", 7),
    }[kind]


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["small_bert", "small_rpgcm"])
def test_any_encoder_learns_originals_and_predicts_them_for_new_rows(tuning, encoder, request, tmp_path):
    table = tmp_path / "loans.tsv"
    table.write_text(
        "sentence\toriginal\n不亦[說]乎\t悅\n是[知]也\t智\n誨[女]知之\t汝\n[蚤]起\t早\n", encoding="utf-8"
    )
    overrides = [f"model.name={request.getfixturevalue(encoder)}", f"data.path={table}", f"data.test={table}"]
    overrides += [
        "data.heldout=0",
        "trainer.max_steps=25",
        "optimizer.lr=2e-2",
        f"run_dir={tmp_path / 'run'}",
    ]
    assert finetune(tuning("task=tongjiazi_recognition", *overrides))["accuracy"] == 1
    predictor = load_predictor(tmp_path / "run/model", Columns())
    assert [row["prediction"] for row in predict_rows(predictor, [Record("row", {"text": "是[知]也"})])] == [
        "智"
    ]


def test_a_score_says_so_if_pretraining_had_its_sentences(tuning, small_bert, tmp_path):
    encoder, loans = shutil.copytree(small_bert, tmp_path / "encoder"), load_loans("textbook")
    record_loans(encoder, loans)
    (train := tmp_path / "train.tsv").write_text("sentence\toriginal\n甲[乙]丙\t丁\n", encoding="utf-8")
    overrides = [
        f"model.name={encoder}",
        f"data.path={train}",
        f"data.test={TEXTBOOK_PATH}",
        "data.heldout=0",
    ]
    finetune(tuning("task=tongjiazi_detection", *overrides, f"run_dir={tmp_path / 'run'}"))
    count = len({loan.sentence for loan in loans if not loan.held_out})
    assert f"{count} share their text with training" in (tmp_path / "run/results.md").read_text(
        encoding="utf-8"
    )


def test_in_16_bits_the_labels_that_share_unk_still_give_it_their_whole_gradient(small_bert):
    encoder = Encoder(small_bert)
    model, maker = encoder.load(AutoModelForMaskedLM), RowMaker(encoder)
    inputs = maker.pad([(maker.by_character("不亦說乎").ids,)])["inputs"]
    with torch.autocast("cpu", torch.bfloat16):
        logits = Originals(model, maker, candidates())(model, inputs, torch.tensor([3]))
    logits.mean().backward()
    assert model.get_output_embeddings().bias.grad.sum().item() == pytest.approx(1, abs=0.02)
