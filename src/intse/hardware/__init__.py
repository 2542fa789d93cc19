"""The machine: its devices, the limits set on this process, and sharing the process with a caller."""

from intse.hardware.devices import choose_device, choose_precision, free_memory, working_in
from intse.hardware.process import flushing_denormals, ordinary_torch
from intse.hardware.speed import multiply_rate, relative_speed, training_speed
from intse.hardware.workers import Workers

__all__ = [
    "Workers",
    "choose_device",
    "choose_precision",
    "flushing_denormals",
    "free_memory",
    "multiply_rate",
    "ordinary_torch",
    "relative_speed",
    "training_speed",
    "working_in",
]
