"""Choosing a device and a precision."""

import logging

import torch

from intse.errors import IntseError
from intse.hardware.limits import free_host_memory

log = logging.getLogger("intse")


def choose_device(name: str) -> torch.device:
    name = name.strip().lower()
    if name == "auto":
        try:
            return choose_device("cuda" if torch.cuda.is_available() else "cpu")
        except IntseError as error:
            log.warning("Using the CPU. %s", error)
            return torch.device("cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda"] if gpus else []), *gpus]
    present += ["mps"] * torch.backends.mps.is_available()
    if name not in present:
        several = "\nFor several GPUs: torchrun --nproc-per-node gpu -m intse train ..." * ("," in name)
        raise IntseError(
            f"There is no device {name!r:.80} here. Use one of: auto, {', '.join(present)}.{several}"
        )
    device = torch.device(name)
    if device.type != "cpu":
        _try_a_kernel(device)
    return device


def _try_a_kernel(device: torch.device) -> None:
    """PyTorch also lists the GPUs that it was not built for."""
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise IntseError(
            f"This PyTorch cannot run on {device} ({cause:.200}). Install a build that supports the GPU."
        ) from error


def choose_precision(name: str, device: torch.device) -> str:
    if name != "auto":
        return name
    # Emulated bfloat16 is far slower than float32.
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":  # its chips gain little from it
        native = False
    else:
        has_instructions = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        native = has_instructions and torch.backends.mkldnn.is_available()
    return "bfloat16" if native else "float32"


def working_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def free_memory(device: torch.device) -> int:
    """The bytes that this process may still take."""
    if device.type != "cuda":
        return free_host_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
