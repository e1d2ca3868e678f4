import re
import subprocess
import sys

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


def test_the_exported_reader_sees_a_withdrawal_with_only_the_standard_library(tmp_path):
    export_tasks(tmp_path, "kristeva", [question("Q1")])
    replies = [
        '{"answer": "A"} B is wrong.',
        '{"answer": "A"} Put me down for B.',
        '{"answer": "A"} It is two.',
    ]
    script = f"from protocol import read_answer; print([read_answer(r, ['one', 'two']) for r in {replies}])"
    printed = subprocess.check_output([sys.executable, "-E", "-S", "-c", script], cwd=tmp_path, text=True)
    assert printed == "['A', None, None]\n"


def test_the_modules_in_the_exported_reader_do_not_share_a_name(tmp_path):
    export_tasks(tmp_path, "kristeva", [question("Q1")])
    source = (tmp_path / "protocol.py").read_text(encoding="utf-8")
    names = re.findall(r"^(?:def )?(\w+)(?: =|\()", source, re.M)
    assert "has_rival" in names and len(set(names)) == len(names)
