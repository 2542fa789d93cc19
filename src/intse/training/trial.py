"""Choosing a teacher's penalty. What one graph needs against overfitting stops another from learning."""

from dataclasses import replace
from typing import Any

import torch

from intse.graph.graph import Graph
from intse.hardware import keeping_freed_memory
from intse.inference.weights import new_model
from intse.progress import Progress, counter
from intse.settings import Settings
from intse.training.budget import rate_factor
from intse.training.learner import Learner
from intse.training.presets import resolve
from intse.training.recipe import is_dense
from intse.training.validation import Validator

_WIDTH = 256
_DENSE_PASSES, _SPARSE_PASSES, _LEAST_STEPS = 2, 10, 400
_MARGIN = 0.015  # of MRR; a trial is short and narrow, which favours the lighter


def with_tried_penalty(
    graph: Graph, settings: Settings, device: torch.device, progress: Progress
) -> Settings:
    """These settings, or lighter ones if a small ComplEx ranks the validation facts clearly better so."""
    lighter: dict[str, Any] = {"penalty": 0.3 * settings.penalty, "relation_loss": settings.relation_loss / 4}
    # From the recipe alone, since the user's own batch size or regime could make a trial far longer.
    base = resolve(
        graph, {name: getattr(settings, name) for name in ("teacher_dimension", "seed", "precision")}
    )
    alone = replace(base, model="complex", dimension=min(_WIDTH, base.teacher_dimension), teacher_dimension=0)
    passes = _DENSE_PASSES if is_dense(graph) else _SPARSE_PASSES
    steps = max(_LEAST_STEPS, passes * 2 * len(graph.train) // alone.batch_size)
    advance = counter(progress, "Choosing the teacher's penalty", 2 * steps)

    def mrr(tried: Settings) -> float:
        learner = Learner(new_model(graph, tried).to(device), graph.train, tried)
        for step in range(steps):
            learner.step(step, tried.learning_rate * rate_factor("linear", (step + 0.5) / steps))
            advance(1)
        return Validator(learner, graph).mrr()

    with keeping_freed_memory():
        is_better = mrr(replace(alone, **lighter)) > mrr(alone) + _MARGIN
    return replace(settings, **lighter) if is_better else settings
