"""What this machine offers: a device, a fast precision, memory."""

import ctypes
import platform
from pathlib import Path

import psutil
import torch

from runkit.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def pick_accelerator(requested: str) -> str:
    """Resolve "auto" to "cuda" or "cpu"."""
    if requested == "cuda" and not torch.cuda.is_available():
        raise UserError("trainer.accelerator=cuda, but PyTorch sees no GPU")
    return "cuda" if requested != "cpu" and torch.cuda.is_available() else "cpu"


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
    """Free memory on the device, within a container's limit if there is one."""
    if accelerator == "cuda":
        return int(torch.cuda.mem_get_info()[0])
    limit = Path("/sys/fs/cgroup/memory.max")
    capped = limit.read_text().strip() if limit.exists() else "max"
    free = psutil.virtual_memory().available
    return free if capped == "max" else min(free, int(capped))


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors. By default it returns each to the kernel and faults it in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
