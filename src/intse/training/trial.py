"""Short trainings that show, on the validation facts, whether a teacher suits a graph, and what penalty."""

from dataclasses import replace
from typing import Any

import torch

from intse.graph.graph import Graph
from intse.hardware import keeping_freed_memory
from intse.progress import Progress, counter
from intse.settings import Settings
from intse.training.budget import rate_factor
from intse.training.learner import Learner
from intse.training.presets import resolve
from intse.training.priors import started_model
from intse.training.recipe import is_dense
from intse.training.validation import Validator

_WIDTH = 256
_DENSE_PASSES, _SPARSE_PASSES, _LEAST_STEPS = 2, 10, 400
_FIRST_CYCLE_IN_PASSES = {True: 12, False: 60}  # by whether the graph is dense
# A trial is short and narrow. That favours the lighter penalty, and the network over any teacher.
_LIGHTER_LEAD, _LEAST_SHARE = 0.015, 0.75


def teacher_changes(
    graph: Graph, settings: Settings, device: torch.device, progress: Progress
) -> dict[str, Any]:
    """Nothing, a lighter penalty, or no teacher."""
    # From the recipe alone, since the user's own batch size could make a trial far longer.
    kept = {"seed": settings.seed, "precision": settings.precision}
    network, taught = (resolve(graph, {**kept, "teacher_dimension": width}) for width in (0, _WIDTH))
    teacher = replace(taught, model="complex", dimension=_WIDTH, teacher_dimension=0, start_hops=0)
    lighter: dict[str, Any] = {"penalty": 0.3 * teacher.penalty, "relation_loss": teacher.relation_loss / 4}
    passes = _DENSE_PASSES if is_dense(graph) else _SPARSE_PASSES
    length = max(_LEAST_STEPS, passes * 2 * len(graph.train) // teacher.batch_size)
    advance = counter(progress, "Trying a teacher", 2 * length + length // 2)

    def mrr(tried: Settings, steps: int) -> float:
        learner = Learner(started_model(graph, tried).to(device), graph.train, tried)
        for step in range(steps):
            learner.step(step, tried.learning_rate * rate_factor("linear", (step + 0.5) / steps))
            advance(1)
        return Validator(learner, graph).mrr()

    with keeping_freed_memory():
        strong, light = mrr(teacher, length), mrr(replace(teacher, **lighter), length)
        if max(strong, light) < _LEAST_SHARE * mrr(network, length // 2):
            return {"teacher_dimension": 0}
    if light <= strong + _LIGHTER_LEAD:
        return {}
    # A lightly penalised teacher may overfit in the end, so validation also gets an early finish to choose.
    first_cycle = _FIRST_CYCLE_IN_PASSES[is_dense(graph)] * 2 * len(graph.train) // settings.batch_size
    return {**lighter, "first_cycle": first_cycle}
