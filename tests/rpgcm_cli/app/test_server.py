import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest
from pages import PATIENCE, QUESTIONS, at, open_as, press, refused
from playwright.sync_api import expect

from closeread.questions import write_questions
from rpgcm_cli.config import load_config
from rpgcm_cli.recipes import run_recipe
from runkit.errors import UserError


def fetch(url, data=None, **headers):
    try:
        with urlopen(Request(url, data, headers)) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def test_only_the_scratch_folder_is_served_and_only_to_this_machine(app, llm):
    [served] = app.run_dir.glob("served-*")
    for folder in (served, app.run_dir):
        (folder / "note.txt").write_text("note")
    files = f"{app.url}gradio_api/file="
    assert fetch(files + quote(str(served / "note.txt"))) == (200, "note")
    for path in (app.file, app.run_dir / "note.txt", served / ".." / "note.txt"):
        assert fetch(files + quote(str(path)))[0] == 403
    assert fetch(files + llm.url) == (403, "Other hosts' files are not served.")
    assert fetch(app.url, Host="elsewhere.invalid")[0] == 400
    config = json.loads(fetch(f"{app.url}config")[1])
    assert (app.config.host, config["analytics_enabled"], config["max_file_size"]) == (
        "127.0.0.1",
        False,
        2**20,
    )


def test_the_server_refuses_a_large_upload_before_it_has_all_arrived(app):
    head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="big.pdf"\r\n\r\n'
    request = "POST /gradio_api/upload HTTP/1.1\r\nHost: localhost\r\n"
    request += f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {2**32}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", app.port), timeout=PATIENCE) as connection:
        connection.sendall(request.encode() + head + b"x" * (2**20 + 2**16))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_page_whose_model_is_not_set_says_how_to_set_it(server, visit):
    server.start("pages=[read,sentence,evidence,chat,paper,answer]")
    page = visit("")
    expect(page.locator(".doors h3")).to_have_text(
        ["Read", "Sentence", "Evidence", "Chat", "Paper", "Answer"]
    )
    page.locator(".doors").get_by_role("link", name=re.compile("^Answer")).click()
    expect(page.get_by_role("note")).to_contain_text("data.path=")
    expect(visit("chat").get_by_role("note")).to_contain_text("rpgcm-app llm.model=<folder or hub id>")
    for name, key in (
        ("read", "read.models="),
        ("sentence", "model.name="),
        ("evidence", "llm.model="),
        ("paper", "llm.model="),
    ):
        assert f"rpgcm-app {key}" in fetch(server.url + name)[1]
    assert fetch(f"{server.url}review")[0] == 404


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("data.path=absent.csv", "absent.csv: cannot be read"),
        ("pages=[blind]", "pages.0=blind: Input should be 'read'"),
        ("llm.base_url=http://127.0.0.1:1/v1", "set llm.model"),
        ("llm.batch=calls", "unset llm.batch"),
        ("solver=direct", "solver.name=direct"),
    ],
)
def test_a_wrong_setting_stops_the_app_before_it_starts(setting, cause):
    with pytest.raises(UserError, match=cause):
        run_recipe(load_config([setting, "dry_run=true"], "app"))


@pytest.mark.slow
def test_the_command_loses_no_review_to_a_kill_and_stops_cleanly(server, visit, tmp_path):
    def started(**options):
        command = [
            sys.executable,
            "-uc",
            "from rpgcm_cli.commands.app import main; main()",
            f"port={server.port}",
            f"run_dir={tmp_path}",
        ]
        command += [f"data.path={tmp_path}", "model.name=absent/", "pages=[sentence,review]"]
        running.enter_context(
            process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        )
        running.callback(process.kill)
        return process, process.stdout.readline()

    server.stop()
    write_questions(tmp_path / "questions.jsonl", QUESTIONS)
    with ExitStack() as running:
        first, line = started()
        assert line == f"Open {server.url} (Ctrl-C stops)\n"
        second, _ = started(stderr=subprocess.PIPE)
        assert (
            second.stderr.read()
            == f"error: cannot listen on 127.0.0.1:{server.port}: set another port, or host\n"
        )
        page = open_as(visit("review"), "甲")
        press(page, "Accept")
        at(page, 2)
        first.kill()
        first.wait()
        [left] = tmp_path.glob("served-*")
        third, _ = started()
        press(page, "Reject")
        at(page, 3)
        open_as(visit("review"), "甲", question=3)
        press(page := visit("sentence"), "Show")
        refused(page, "absent/: not an export")
        third.send_signal(signal.SIGTERM)
        assert (third.wait(), list(tmp_path.glob("served-*"))) == (0, [left])
