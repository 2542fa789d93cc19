"""How fast a device is, measured by matrix products."""

import time
from functools import cache

import torch

from intse.hardware.devices import choose_precision

_LAPTOP_RATE = 4e11  # float32 operations a second: the machine that limits on work were set for
# Of the two cores that the recipe was sized for, and the rate at which a teacher would be as fast in float32.
_RECIPE_RATES = {"bfloat16": 9e11, "float32": 5e11}
_MOST_CPU_LEAD = 3  # a batch has work for only so many cores
_MOST_LEAD = 30  # past this, the host's share of the work is what takes the time


def multiply_rate(device: torch.device, dtype: torch.dtype, size: int = 2048, repeats: int = 5) -> float:
    """Operations a second in the fastest of a few products of two square matrices."""
    matrix = torch.full((size, size), 1 / size, device=device, dtype=dtype)
    product, seconds = torch.empty_like(matrix), []
    for _ in range(repeats):
        start = time.perf_counter()
        torch.mm(matrix, matrix, out=product)[0, 0].item()  # reading a value waits for the device
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / max(min(seconds), 1e-9)


@cache
def relative_speed(device: torch.device) -> float:
    """How many times a CPU's work the device can afford. Every CPU counts as 1, so that its runs repeat."""
    if device.type == "cpu":
        return 1
    lead = multiply_rate(device, torch.float32, 4096) / _LAPTOP_RATE
    return min(max(lead, 1), _MOST_LEAD)


def training_speed(device: torch.device, precision: str) -> float:
    """How many times as fast the device trains as the CPU that the recipe was sized for."""
    if device.type != "cpu":
        return relative_speed(device)
    precision = choose_precision(precision, device)
    rate = multiply_rate(device, getattr(torch, precision), 1024)
    return min(rate / _RECIPE_RATES[precision], _MOST_CPU_LEAD)
