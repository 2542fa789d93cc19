"""Estimates of what training costs in time and memory, and refusing a job that cannot fit."""

import math

import torch

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.hardware import free_memory
from intse.models import Model
from intse.models.factwise import FactwiseModel
from intse.models.weights import outline
from intse.settings import Settings
from intse.settings.teaching import in_teachers_steps
from intse.training.distributed import world

# A weight, its gradient and two moments, then the copies made while those are saved.
_BYTES_PER_WEIGHT = 44
_BYTES_PER_ROW_WEIGHT = 20  # updated by rows, it has no whole gradient and no moments
_BYTES_PER_WORKING_VALUE = 12
_SAVING_SHARE = 0.6  # of a weight's bytes; on a GPU they are the host's
_QUERY_IN_EXAMPLES = 0.8  # the cost of ranking a query against that of training on one, for equal candidates
# At a speed of 1, roughly: for each number that an example holds, and for each held-out fact of a graph of
# 10,000 entities.
_SECONDS_PER_VALUE, _SECONDS_PER_HELD_OUT_FACT = 4e-9, 3e-4
_VALUES_PER_TEACHERS_NUMBER = 7  # what its example costs, for each number of its width


def expected_seconds(graph: Graph, settings: Settings, speed: float) -> tuple[float, float]:
    """Of training, and of evaluation with evidence. They only start the forecast of the time left."""
    examples = min(
        settings.steps * settings.batch_size or math.inf, settings.epochs * graph.fact_count or math.inf
    )
    if settings.teacher_dimension:
        steps_each = settings.teacher_share + (1 - settings.teacher_share) * in_teachers_steps(settings)
        values = examples * steps_each * _VALUES_PER_TEACHERS_NUMBER * settings.teacher_dimension
    else:
        values = examples * example_values(outline(graph.sizes, settings), settings)
    training = min(values * _SECONDS_PER_VALUE / speed, settings.time_limit or math.inf)
    held_out = (len(graph.valid) + len(graph.test)) * (len(graph.entities) / 10_000) ** 0.5
    return training, held_out * _SECONDS_PER_HELD_OUT_FACT * (1 if settings.evidence else 0.2) / speed


def example_values(model: Model, settings: Settings) -> int:
    """About how many numbers one example holds in training."""
    candidates = model.entity_count
    if settings.regime == "sampled":
        candidates = min(
            candidates, settings.negatives * (1 if isinstance(model, FactwiseModel) else settings.dimension)
        )
    elif settings.candidates:
        candidates = min(candidates, settings.candidates + 2 * settings.batch_size // settings.micro_batches)
    return model.working_values(candidates)


def ranking_in_examples(model: Model, fact_count: int, candidate_count: int) -> float:
    """How many examples, with this many candidates each, could be trained on while these facts are ranked."""
    query = model.working_values(model.entity_count) / model.working_values(candidate_count)
    return 2 * fact_count * _QUERY_IN_EXAMPLES * query


def check_fits(graph: Graph, settings: Settings, device: torch.device, side_width: int = 0) -> None:
    model = outline(graph.sizes, settings)
    in_table = len(graph.entities) * (settings.dimension + model.entity_bias)
    others = model.parameter_count() + sum(tensor.numel() for tensor in model.buffers())
    others += (len(graph.entities) + 2 * len(graph.relations)) * settings.teacher_dimension
    table = in_table * (_BYTES_PER_ROW_WEIGHT if settings.row_rate else _BYTES_PER_WEIGHT)
    saving = _SAVING_SHARE * (device.type == "cpu")
    weights = _BYTES_PER_WEIGHT * others + table * (saving + (1 - _SAVING_SHARE) / world.launched())
    rows = min(settings.batch_size, 2 * graph.fact_count) / world.launched()
    working = (
        _BYTES_PER_WORKING_VALUE
        * rows
        * example_values(model, settings)
        * (2 if settings.teacher_dimension else 1)
    )
    if settings.side_units:  # its inputs, and the map's work on a step's entities
        mapped = min(len(graph.entities), (settings.candidates or math.inf) + 2 * settings.batch_size)
        weights += 2 * side_width * len(graph.entities)
        working += _BYTES_PER_WORKING_VALUE * mapped * (side_width + settings.side_units)
    if weights + working > (free := free_memory(device)):
        widest = "teacher_dimension" if settings.teacher_dimension > settings.dimension else "dimension"
        smaller = "batch_size" if working > weights else widest
        raise IntseError(
            f"Training needs about {(weights + working) / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free on "
            f"{device}. Try --set {smaller}={max(2, getattr(settings, smaller) // 2)} or less."
        )
