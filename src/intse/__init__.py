"""Link prediction for knowledge graphs: read facts, train, and find the ones that are missing."""

from intse.api import Run, calibrate, demo, inspect, load, read, reproduce, split, train, tune
from intse.errors import IntseError

__all__ = [
    "IntseError",
    "Run",
    "calibrate",
    "demo",
    "inspect",
    "load",
    "read",
    "reproduce",
    "split",
    "train",
    "tune",
]
