"""Whether PyTorch can use the GPU that this machine has. If not, a run would crawl or crash later."""

import os
import shutil
import subprocess
from importlib import metadata

import torch

from runkit.errors import UserError

_OLDEST_DRIVER = {12: 525, 13: 580}  # for each major version of CUDA


def has_usable_gpu() -> bool:
    """False where there is none. One that PyTorch cannot use is an error."""
    if not torch.cuda.is_available():
        _check_that_there_is_none()
        return False
    if torch.version.cuda:  # and not ROCm
        for index in range(torch.cuda.device_count()):
            _check_kernels(index)
    return True


def _check_that_there_is_none() -> None:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")  # the last is SLURM's
    if hidden or not shutil.which("nvidia-smi"):
        return
    query = ["nvidia-smi", "--query-gpu=driver_version,name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    if "version mismatch" in answer.stdout + answer.stderr:
        raise _unusable("the NVIDIA driver was updated while it was loaded", "Restart the machine")
    driver, _, name = answer.stdout.partition("\n")[0].partition(", ")
    if answer.returncode or not driver.partition(".")[0].isdigit():  # as on a login node
        return
    release = int(driver.partition(".")[0])
    if release < _OLDEST_DRIVER[12]:
        raise _unusable(f"the {name} has driver {driver}", f"Install driver {_OLDEST_DRIVER[13]} or later")
    if torch.version.cuda is None:
        build = "12.6" if release < _OLDEST_DRIVER[13] else "13.0"
        raise _unusable(f"there is a {name}, but this PyTorch was built without CUDA", _install(build))
    if release < (needed := _OLDEST_DRIVER.get(int(torch.version.cuda.partition(".")[0]), 0)):
        cause = f"the {name} has driver {driver}, and CUDA {torch.version.cuda} needs {needed} or later"
        raise _unusable(cause, _install("12.6"))
    raise _unusable(
        f"nvidia-smi lists a {name} with driver {driver}, but CUDA does not start",
        'Check CUDA_VISIBLE_DEVICES, and see what `python -c "import torch; torch.cuda.init()"` says',
    )


def _check_kernels(index: int) -> None:
    """Machine code runs on later GPUs of its own generation, and PTX on any later one."""
    major, minor = torch.cuda.get_device_capability(index)
    built = []
    for architecture in torch.cuda.get_arch_list():  # such as sm_90a and compute_120
        kind, _, number = architecture.partition("_")
        built.append(target := divmod(int(number.rstrip("af")), 10))
        if target <= (major, minor) and (kind == "compute" or target[0] == major):
            return
    if built:
        name = torch.cuda.get_device_name(index)
        cause = f"this PyTorch has no kernels for the {name}, of compute capability {major}.{minor}"
        raise _unusable(cause, _install("12.6" if (major, minor) < min(built) else "13.0 or later"))


def _install(cuda: str) -> str:
    pins = " ".join(
        f"{name}=={metadata.version(name).partition('+')[0]}" for name in ("torch", "torchvision")
    )
    return (
        f"Run `pip install --force-reinstall {pins} --index-url <index>`, with the index that "
        f"https://pytorch.org/get-started/locally/ gives for CUDA {cuda}"
    )


def _unusable(cause: str, advice: str) -> UserError:
    return UserError(
        f"PyTorch cannot use the GPU: {cause}. {advice}. To run on the CPU, set CUDA_VISIBLE_DEVICES=-1"
    )
