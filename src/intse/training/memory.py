"""What training costs, and refusing a job that cannot fit before it starts."""

import torch

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.hardware import choose_precision, free_memory
from intse.models import Model
from intse.models.factwise import FactwiseModel
from intse.models.weights import new_model
from intse.settings import Settings
from intse.training import team
from intse.training.teacher import new_teacher

# A weight, its gradient and two moments, then the copies made while those are saved.
_BYTES_PER_WEIGHT = 44
_BYTES_PER_ROW_WEIGHT = 20  # updated by rows, it has no whole gradient and no moments
_BYTES_PER_WORKING_VALUE = 12
_SAVING_SHARE = 0.6  # of a weight's bytes; on a GPU they are the host's


def example_values(model: Model, settings: Settings) -> int:
    """About how many numbers one example holds in training."""
    candidates = model.entity_count
    if settings.regime == "sampled":
        candidates = min(
            candidates, settings.negatives * (1 if isinstance(model, FactwiseModel) else settings.dimension)
        )
    elif settings.candidates:
        candidates = min(candidates, settings.candidates + 2 * settings.batch_size)
    return model.working_values(candidates)


def check_fits(graph: Graph, settings: Settings, device: torch.device) -> None:
    with torch.device("meta"):
        model, teacher = new_model(graph, settings), new_teacher(*graph.sizes, settings)
    in_table = sum(tensor.numel() for tensor in model.entities.parameters())
    others = model.parameter_count() - in_table + sum(tensor.numel() for tensor in model.buffers())
    others += teacher.parameter_count() if teacher else 0
    table = in_table * (_BYTES_PER_ROW_WEIGHT if settings.row_rate else _BYTES_PER_WEIGHT)
    saving = _SAVING_SHARE * (device.type == "cpu")
    weights = _BYTES_PER_WEIGHT * others + table * (saving + (1 - _SAVING_SHARE) / team.size())
    rows = min(settings.batch_size, 2 * graph.fact_count) / team.size()
    working = _BYTES_PER_WORKING_VALUE * rows * example_values(model, settings) * (2 if teacher else 1)
    if weights + working > (free := free_memory(device)):
        widest = "teacher_dimension" if settings.teacher_dimension > settings.dimension else "dimension"
        smaller = "batch_size" if working > weights else widest
        raise IntseError(
            f"Training needs about {(weights + working) / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free on "
            f"{device}. Try --set {smaller}={max(2, getattr(settings, smaller) // 2)} or less."
        )


def relative_speed(precision: str, device: torch.device) -> float:
    """Roughly, in training, against a CPU that works in bfloat16. The GPU's is a cautious guess."""
    if device.type == "cuda":
        return 10
    return 1 if choose_precision(precision, device) == "bfloat16" else 0.4
