"""The real wandb client, offline."""

import json
import signal
import socket
import sys

import psutil
import pytest
import wandb
from wandb_files import starts

from runkit.errors import UserError
from runkit.history import read_history
from runkit.runs.loggers import STEP, Tracking, log_table, open_loggers

TRACKING = Tracking("project", "team", "组", ["ablation:sum"])
RECORD = {"optimizer": {"lr": 0.1}, "model": {"fusion": "sum"}}


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for name in ("WANDB_API_KEY", "NETRC"):
        monkeypatch.delenv(name, raising=False)


def steps(start):
    return [row["item"][STEP] for row in start["history"]]


def log(loggers, *at):
    for step in at:
        for logger in loggers:
            logger.log_metrics({"loss": 1 / step}, step=step)


def test_a_preempted_run_goes_on_under_its_id(tmp_path):
    with pytest.raises(SystemExit), open_loggers(tmp_path, RECORD, TRACKING) as loggers:
        log(loggers, 1, 2, 3)
        raise SystemExit(128 + signal.SIGUSR1)
    with open_loggers(tmp_path, RECORD, TRACKING) as loggers:
        log(loggers, 3, 4)
        log_table(loggers, "val/masks", ["text", "guess"], [("<b>不亦[MASK]乎", "说"), ("007", 7)], 4)

    first, second = starts(tmp_path)
    assert (steps(first), steps(second)) == ([1, 2, 3], [3, 4, 4])
    assert list(read_history(tmp_path)) == [1, 2, 3, 4]
    assert first["preempting"] and first["exit"][0]["exit_code"] == 128 + signal.SIGUSR1
    assert not second["preempting"] and second["exit"][0]["exit_code"] == 0
    for (run,) in (first["run"], second["run"]):
        assert run["run_id"] == (tmp_path / "wandb_id").read_text()
        assert run["resume"]  # by which `wandb sync` appends one start to the other
        assert Tracking(run["project"], run["entity"], run["run_group"], run["tags"]) == TRACKING
        assert run["config"]["update"]["settings"] == RECORD
    assert any(metric.get("step_metric") == STEP for metric in second["metric"])
    (table,) = tmp_path.glob("wandb/offline-run-*/files/media/table/val/*.json")
    assert json.loads(table.read_bytes())["data"] == [["<b>不亦[MASK]乎", "说"], ["007", 7]]


def test_a_failed_run_is_closed_and_the_next_is_its_own(tmp_path, capfd):
    excepthook = sys.excepthook
    for name in "ab":
        (tmp_path / name).mkdir()
        with pytest.raises(UserError), open_loggers(tmp_path / name, RECORD, TRACKING):
            raise UserError("diverged")
    (a,), (b,) = starts(tmp_path / "a"), starts(tmp_path / "b")
    assert a["run"][0]["run_id"] != b["run"][0]["run_id"]
    assert a["exit"][0]["exit_code"] == 1 and not a["preempting"]
    assert "Traceback" not in capfd.readouterr().err and sys.excepthook is excepthook


def test_logging_outlives_a_sigterm_to_wandbs_service(tmp_path, capfd):
    with pytest.raises(SystemExit) as stopped, open_loggers(tmp_path, RECORD, TRACKING) as loggers:
        log(loggers, 1)
        (service,) = (child for child in psutil.Process().children() if child.name() == "wandb-core")
        service.terminate()
        service.wait()
        log(loggers, 2, 3)
        log_table(loggers, "masks", ["text"], [["學"]], 3)
        raise SystemExit(128 + signal.SIGTERM)
    last = starts(tmp_path)[-1]
    assert {2, 3} <= set(steps(last)) and list(read_history(tmp_path)) == [1, 2, 3]
    assert last["preempting"] and last["exit"][0]["exit_code"] == stopped.value.code == 143
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("logged_in", [False, True])
def test_a_node_without_an_account_or_a_network_works_offline(tmp_path, monkeypatch, caplog, logged_in):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("WANDB_INIT_TIMEOUT", "0.5")
        monkeypatch.delenv("WANDB_MODE")
        if logged_in:
            monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        with open_loggers(tmp_path, RECORD, TRACKING) as loggers:
            log(loggers, 1)
    assert [steps(start) for start in starts(tmp_path)] == [[1]]
    assert ("could not be used online" in caplog.text) == logged_in


def test_a_run_that_the_server_refuses_goes_on_offline(tmp_path, monkeypatch):
    def refusing(**arguments):
        if arguments["mode"] != "offline":
            raise wandb.Error("as wandb raises for a failure that it has no class for")
        return init(**arguments)

    init = wandb.init
    monkeypatch.setattr(wandb, "init", refusing)
    with open_loggers(tmp_path, RECORD, TRACKING) as loggers:
        log(loggers, 1)
    assert [steps(start) for start in starts(tmp_path)] == [[1]]


def test_a_trial_is_the_agents_run_and_keeps_its_whole_config(tmp_path, monkeypatch):
    (tmp_path / "swept.yaml").write_text("model: {value: tiny}\noptimizer.lr: {value: 0.1}")
    agents = {
        "SWEEP_ID": "s",
        "RUN_ID": "r",
        "PROJECT": "p",
        "SWEEP_PARAM_PATH": str(tmp_path / "swept.yaml"),
    }
    for name, value in agents.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    with open_loggers(tmp_path, RECORD, TRACKING):
        pass
    (run,) = starts(tmp_path)[0]["run"]
    assert (run["sweep_id"], run["run_id"], run["project"]) == ("s", "r", "p")
    assert run["config"]["update"] == {"_wandb": {}, "model": "tiny", "optimizer.lr": 0.1, "settings": RECORD}
    assert (tmp_path / "wandb_id").read_text() == "r"


def test_wandb_mode_disabled_leaves_only_the_history(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    with open_loggers(tmp_path, RECORD, TRACKING) as loggers:
        log(loggers, 1)
    assert not starts(tmp_path) and read_history(tmp_path) == {1: {"loss": 1}}


@pytest.mark.parametrize(
    ("tracking", "message"), [(Tracking("a/b"), "project name"), (Tracking("a", tags=["x" * 65]), "Tag")]
)
def test_a_name_that_wandb_refuses_is_one_line(tmp_path, tracking, message):
    with pytest.raises(UserError, match=f"^logger: .*{message}.*$"), open_loggers(tmp_path, RECORD, tracking):
        pass
