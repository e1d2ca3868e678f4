"""A user's whole path: download on a login node, then train on two nodes that have no network."""

import json
import re
import threading
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer

import pytest

from rpgcm import fill_mask
from runkit.history import read_history

ROOT = Path(__file__).parents[2]

# The real train.py, with its last step read from a file: the first start cannot end before it is signalled.
TRAIN = f"""
import pathlib, runpy, sys
sys.argv.append("trainer.max_steps=" + pathlib.Path("max_steps").read_text())
runpy.run_path({str(ROOT / "train.py")!r}, run_name="__main__")
"""


@pytest.fixture
def dead_end():
    """A server that hangs up on everyone: its URL, and the first line of each request."""
    requests = []

    class Handler(StreamRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline().strip())

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", requests
        server.shutdown()


@pytest.mark.slow
@pytest.mark.usefixtures("run")  # which prepares the corpus and the lexicon
def test_an_offline_job_on_two_nodes_is_signalled_requeues_and_finishes(
    cluster, small_overrides, dead_end, test_cache, tmp_path
):
    overrides = [*small_overrides, "trainer.log_every=1", "batch.workers=1", "logger=wandb"]
    (cluster.checkout / "train.py").write_text(TRAIN)
    max_steps = cluster.checkout / "max_steps"
    max_steps.write_text("100000")

    del cluster.env["HF_HUB_OFFLINE"], cluster.env["WANDB_MODE"]
    cluster.env |= {"RPGCM_CACHE": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hub")}
    cluster.env["PYTHONPATH"] = str(ROOT)
    cluster.run(".venv/bin/python", ROOT / "prepare.py", "job=assets", *overrides)
    for prepared in ("corpora", "lexicons"):
        (tmp_path / "cache" / prepared).symlink_to(test_cache / prepared)

    url, requests = dead_end
    routes = ["HF_ENDPOINT", "WANDB_BASE_URL", "npm_config_registry", "http_proxy", "https_proxy"]
    cluster.env |= dict.fromkeys(routes, url)
    cluster.env |= {"no_proxy": "127.0.0.1", "npm_config_cache": str(tmp_path / "npm")}
    cluster.env["WANDB_API_KEY"] = "0" * 40  # a user who is logged in
    job = cluster.submit("--nodes=2", "--ntasks-per-node=1", "slurm/pretrain.sbatch", *overrides)
    run_dir = cluster.checkout / "outputs" / f"rpgcm_tiny-{job.id}"

    job.wait_until(lambda: 2 in read_history(run_dir))
    job.warn()
    assert job.outcome() == "PENDING", job.log
    stopped = int(re.search(r"Stopped by SIGUSR1 after step (\d+)", job.log)[1])
    before = read_history(run_dir)

    max_steps.write_text(str(stopped + 3))
    job.restart()
    assert (job.outcome(), job["Restarts"]) == ("COMPLETED", "1"), job.log
    assert job.log.count("2 CPU ranks") == 2
    assert int(re.search(r"Resuming from .*?(\d+)$", job.log, re.MULTILINE)[1]) == stopped
    history = read_history(run_dir)
    assert list(history) == list(range(stopped + 4))
    assert history[stopped] == before[stopped]  # a step that ran again would have another speed
    assert json.loads((run_dir / "metrics.json").read_text())["step"] == stopped + 3
    assert fill_mask(run_dir / "model", "不亦[MASK]乎")[0]
    assert set(requests) == {b"HEAD / HTTP/1.1"}  # the script's own question
