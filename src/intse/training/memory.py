"""Refusing a job that cannot fit, before it starts."""

import torch

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.hardware import free_memory
from intse.inference.weights import new_model
from intse.settings import Settings

# A weight, its gradient and two moments, then the copies made while those are saved.
_BYTES_PER_WEIGHT = 44
_BYTES_PER_WORKING_VALUE = 12


def check_fits(graph: Graph, settings: Settings, device: torch.device) -> None:
    with torch.device("meta"):
        model = new_model(graph, settings)
    weights = _BYTES_PER_WEIGHT * sum(tensor.numel() for tensor in (*model.parameters(), *model.buffers()))
    candidates = len(graph.entities)
    if settings.regime == "sampled":
        candidates = min(candidates, settings.negatives * settings.dimension)
    elif settings.candidates:
        candidates = min(candidates, settings.candidates + 2 * settings.batch_size)
    rows = min(settings.batch_size, 2 * len(graph.facts))
    working = _BYTES_PER_WORKING_VALUE * rows * model.working_values(candidates)
    if weights + working > (free := free_memory(device)):
        smaller = "batch_size" if working > weights else "dimension"
        raise IntseError(
            f"Training needs about {(weights + working) / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free on "
            f"{device}. Try --set {smaller}={max(2, getattr(settings, smaller) // 2)} or less."
        )
