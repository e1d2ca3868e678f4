"""What this machine offers: a device, a fast precision, memory."""

import ctypes
import platform
import resource
import sys
import timeit
import warnings
from functools import cache
from pathlib import Path

import psutil
import torch

from runkit.distributed.gpu import has_usable_gpu
from runkit.errors import UserError

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}  # of the matmuls
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def pick_accelerator(requested: str) -> str:
    """Resolve "auto" to "cuda" or "cpu"."""
    if requested != "cpu" and has_usable_gpu():
        return "cuda"
    if requested == "cuda":
        raise UserError("trainer.accelerator=cuda, but PyTorch sees no GPU")
    return "cpu"


def pick_precision(requested: str, accelerator: str) -> str:
    """Resolve "auto" to bf16 where the hardware has it. Emulated, it is many times slower than fp32."""
    if (requested, accelerator) == ("16-mixed", "cpu"):
        raise UserError("trainer.precision=16-mixed needs a GPU: set trainer.precision=auto on a CPU")
    if requested != "auto":
        return requested
    if accelerator == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    features = torch.cpu.get_capabilities()
    return "bf16-mixed" if features.get("avx512_bf16") or features.get("amx_bf16") else "32-true"


def available_bytes(accelerator: str) -> int:
    """A GPU's whole memory, which is known without claiming it, or the host's free memory."""
    if accelerator == "cuda":
        return int(torch.cuda.get_device_properties(0).total_memory)
    limit = Path("/sys/fs/cgroup/memory.max")
    capped = limit.read_text().strip() if limit.exists() else "max"
    free = psutil.virtual_memory().available
    return free if capped == "max" else min(free, int(capped))


def peak_bytes(device: torch.device) -> int:
    """The most that this process has held: of a GPU's memory, or else of the host's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@cache
def peak_flops(device: torch.device, precision: str) -> float:
    """The data sheet's figure for a GPU that Lightning knows. For any other device, a measured one."""
    from lightning.fabric.utilities.throughput import get_available_flops  # only training needs Lightning

    dtype = DTYPES[precision]
    if device.type == "cuda":
        if torch.cuda.get_device_name(device) == "NVIDIA H200" and dtype != torch.float32:
            return 989e12  # Lightning's table has this card under another name
        with warnings.catch_warnings(action="ignore"):
            if listed := get_available_flops(device, dtype):
                return listed
    size = 8192 if device.type == "cuda" else 768
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    return 2 * size**3 / min(timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=5))


def avoid_cudnn_attention() -> None:
    """Where PyTorch prefers cuDNN, it would build a plan for every new length, and few lengths recur."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors. By default it returns each to the kernel and faults it in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
