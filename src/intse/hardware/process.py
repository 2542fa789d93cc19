"""State that belongs to the caller's process: changed for a while, and put back."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from intse.hardware.limits import cpu_quota


@contextmanager
def ordinary_torch() -> Iterator[None]:
    """PyTorch's own defaults, whatever the caller's autocast, default dtype, device and inference mode.

    Gradients are on, and threads keep to a container's quota. It also works as a decorator, and nests.
    """
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(_float32_by_default)
        stack.enter_context(_within_cpu_quota())
        for kind in ("cpu", "cuda", "mps"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


class _Float32ByDefault:
    """All threads share one default dtype, so the last to leave puts the caller's back."""

    def __init__(self) -> None:
        self._lock, self._users, self._callers = threading.Lock(), 0, torch.float32

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._callers = torch.get_default_dtype()
                torch.set_default_dtype(torch.float32)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._callers != torch.float32:
                torch.set_default_dtype(self._callers)


_float32_by_default = _Float32ByDefault()


@contextmanager
def _within_cpu_quota() -> Iterator[None]:
    """PyTorch starts a thread for each core of the host, and they would spend the quota on waiting."""
    threads, quota = torch.get_num_threads(), cpu_quota()
    if quota is None or quota >= threads or "OMP_NUM_THREADS" in os.environ:
        yield
        return
    torch.set_num_threads(quota)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Optimiser state for rarely seen rows decays into denormal numbers, which some CPUs handle slowly."""
    was_flushing = sys.float_info.min / 2 == 0  # PyTorch has no way to ask
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
