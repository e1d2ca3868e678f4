from closeread.kristeva.harness import export_tasks, remove_tasks
from closeread.questions import Question


def question(kind):
    return Question(kind, "Which?", ("one", "two"), "A", "A passage.", tags={"type": kind})


def test_the_users_own_files_outlast_a_new_export_and_its_removal(tmp_path):
    export_tasks(tmp_path, "kristeva", [question("Q1")])
    (tmp_path / "results.json").write_text("{}")
    export_tasks(tmp_path, "kristeva", [question("Q2")])
    assert (tmp_path / "kristeva_q2.yaml").exists() and not (tmp_path / "kristeva_q1.yaml").exists()
    remove_tasks(tmp_path, "kristeva")
    assert [file.name for file in tmp_path.iterdir()] == ["results.json"]
