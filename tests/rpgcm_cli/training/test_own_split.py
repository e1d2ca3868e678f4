import yaml
from saved_as import table, write

from rpgcm.encoders import Encoder
from rpgcm_cli.data_sources import question_files
from rpgcm_cli.training.finetune import load_job


def test_a_fine_tuning_of_the_first_release_goes_on_with_its_own_split(tuning, small_bert, tmp_path, caplog):
    rows = [(f"文{n}{end}", "甲乙"[n % 2]) for n in range(20) for end in ("", "。")]
    path = write(tmp_path, "a.csv", table([["text", "label"], *rows]))
    config = tuning("task=classification", f"data.path={path}", f"run_dir={tmp_path}")
    encoder, recorded = Encoder(small_bert), "673f95f66c9ecbcb"  # what release 0.1 made of this file
    write(tmp_path, "config.yaml", yaml.safe_dump({"data": {"contents": recorded}}))
    today = load_job(config, encoder).splits.signature  # it has saved nothing yet
    write(tmp_path, "checkpoints/step-00000002/manifest.json", "")
    assert load_job(config, encoder).splits.signature == recorded != today
    assert "goes on with the split that it started on" in caplog.text
    write(tmp_path, "config.yaml", yaml.safe_dump({"data": {"contents": today}}))
    assert load_job(config, encoder).splits.signature == today


def test_a_folder_of_questions_is_not_trained_on_its_test_files(tmp_path):
    train, test, _, other = (write(tmp_path, f"{name}.csv", "") for name in ("train", "test", "val", "x"))
    assert question_files(tmp_path, "train") == [train, other] and question_files(tmp_path, "test") == [test]
