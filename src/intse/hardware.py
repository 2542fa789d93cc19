"""Choosing a device and a precision, and readying the process for heavy work."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from intse.errors import IntseError

# glibc's mallopt parameters
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4


def choose_device(name: str) -> torch.device:
    name = name.strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in present:
        several = "\nFor several GPUs: torchrun --nproc-per-node gpu -m intse train ..." * ("," in name)
        raise IntseError(
            f"There is no device {name!r:.80} here. Use one of: auto, {', '.join(present)}.{several}"
        )
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> str:
    if name != "auto":
        return name
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Emulated bfloat16 is far slower than float32.
        native = torch.backends.mkldnn.is_available() and bool(
            torch.cpu.get_capabilities().get("avx512_bf16")
        )
    return "bfloat16" if native else "float32"


def relative_speed(precision: str, device: torch.device) -> float:
    """Roughly, in training, against a CPU that works in bfloat16. The GPU's is a cautious guess."""
    if device.type == "cuda":
        return 10
    return 1 if choose_precision(precision, device) == "bfloat16" else 0.4


def working_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    import psutil

    return psutil.virtual_memory().available


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Have glibc reuse large blocks. It would hand them back, and page faults would be half of each step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # The values at which glibc's own adjustment, which any call turns off, would have settled.
        libc.mallopt(_MMAP_MAX, 65536)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Optimiser state for rarely seen rows decays into denormal numbers, which some CPUs handle slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
