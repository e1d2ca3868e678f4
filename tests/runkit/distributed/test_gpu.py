"""With a scripted nvidia-smi, and PyTorch's answers as each kind of machine would give them."""

import pytest
import torch

from runkit.distributed.machine import pick_accelerator
from runkit.errors import UserError

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def set_up(says="", code=0, cuda="13.0", capability=None):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{says}'\nexit {code}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        answers = {"is_available": bool(capability), "device_count": 1, "get_arch_list": CUDA_13}
        answers |= {"get_device_capability": capability, "get_device_name": "Tesla V100"}
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return set_up


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"says": "535.104.05, NVIDIA A100"}, r"driver 535.104.05, .* needs 580.*torch==\d.*for CUDA 12.6"),
        ({"says": "470.82.01, NVIDIA A100"}, "Install driver 580"),
        ({"says": "580.65.06, NVIDIA A100", "cuda": None}, "built without CUDA.*for CUDA 13.0"),
        ({"says": "580.65.06, NVIDIA A100"}, "CUDA does not start"),
        ({"says": "Failed to initialize NVML: Driver/library version mismatch", "code": 18}, "Restart"),
        ({"capability": (7, 0)}, "no kernels for the Tesla V100.*for CUDA 12.6"),
    ],
)
def test_a_gpu_that_pytorch_cannot_use_stops_the_run_unless_the_cpu_was_asked_for(machine, settings, message):
    machine(**settings)
    for requested in ("auto", "cuda"):
        with pytest.raises(UserError, match=message):
            pick_accelerator(requested)
    assert pick_accelerator("cpu") == "cpu"


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (13, 0)])
def test_a_gpu_with_kernels_is_used(machine, capability):
    machine(capability=capability)
    assert pick_accelerator("auto") == "cuda"


def test_a_login_node_and_a_hidden_gpu_mean_the_cpu(machine, monkeypatch):
    machine("No devices were found", code=6)
    assert pick_accelerator("auto") == "cpu"
    machine("535.104.05, NVIDIA A100")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert pick_accelerator("auto") == "cpu"
