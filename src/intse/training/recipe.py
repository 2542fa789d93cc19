"""The default recipe, scaled to the graph and the time allowed. Its values were chosen by validation MRR."""

import math
from typing import Any

from intse.graph.graph import Graph

# Midway, by ratio, between FB15k-237's 18.7 training facts for each entity and WN18RR's 2.1.
_DENSE = math.sqrt(18.7 * 2.1)
_FEW_ENTITIES, _MANY_ENTITIES, _TOO_MANY_TO_UPDATE = 1_000, 5_000, 80_000
# A teacher's width, and the seconds that it needs: for each training fact, and at least.
_DENSE_TEACHERS = (1024, 0.006, 1200), (512, 0.0011, 240)
_SPARSE_TEACHERS = ((512, 0.03, 2400),)
_SECONDS_TO_OVERFIT = 30  # on a small graph; in less, regularisation only slows learning
_LEAST_STEPS, _MOST_STEPS, _LEAST_CYCLE = 400, 40_000, 3_000

_EVERY_GRAPH = {
    "kernel": 5,
    "reduction": 1,  # with so few filters, a narrower gate can lose all its hidden units
    "last_relu": False,
    "input_dropout": 0.2,
    "channel_dropout": 0.0,
    "hidden_dropout": 0.1,
    "candidate_dropout": 0.1,
    "regime": "1-n",
    "draw_power": 0.5,
    "weight_power": 0.5,
    "loss": "softmax",
    "smoothing": 0.3,
    "batch_size": 512,
    "optimizer": "muon",
    "learning_rate": 0.01,
    "schedule": "linear",
    "weight_decay": 0.1,
    "embedding_decay": 0.1,
    "beta2": 0.99,
}
_WIDE = {"dimension": 200, "filters": 8, "learning_rate": 0.02, "relation_loss": 0.3}
_TINY = {**_WIDE, "smoothing": 0.1, "batch_size": 256, "candidate_dropout": 0.2}
_SMALL = {**_WIDE, "channel_dropout": 0.2, "weight_decay": 0.4, "start_rounds": 4}
_SMALL_IN_HASTE = {**_WIDE, "input_dropout": 0.1}
_LARGE_DENSE = {
    "dimension": 128,
    "filters": 12,
    "candidate_dropout": 0.2,
    "relation_loss": 2.0,
    "batch_size": 1024,
    "weight_decay": 0.2,
    "embedding_decay": 0.3,
    "candidates": 2000,
    "start_rounds": 6,
}
# An entity with two or three facts learns from its neighbours, and forgets fast what only it was told.
_LARGE_SPARSE = {
    "dimension": 128,
    "filters": 4,
    "input_dropout": 0.0,
    "hidden_dropout": 0.0,
    "draw_power": 1.0,
    "weight_power": 0.0,
    "smoothing": 0.1,
    "candidates": 1000,
    "batch_size": 2048,
    "embedding_decay": 1.0,
    "mirror_share": 0.6,
    "start_rounds": 4,
    "start_hops": 6,
}
_HUGE_DENSE = {**_LARGE_DENSE, "filters": 8, "candidates": 1000, "row_rate": 1.0}
_HUGE_SPARSE = {**_LARGE_SPARSE, "row_rate": 3.0, "embedding_decay": 3.0}
# The teacher's scores cannot be overfitted as facts can, so the network needs room and no dropout.
_TAUGHT = {
    "dimension": 256,
    **{f"{name}_dropout": 0.0 for name in ("input", "channel", "hidden", "candidate")},
    "draw_power": 1.0,
    "weight_power": 0.0,
    "smoothing": 0.0,
    "learning_rate": 0.02,
    "weight_decay": 0.05,
    "embedding_decay": 0.0,
    "batch_size": 2048,  # each step updates the whole of a wide table
    "start_rounds": 0,
    "first_cycle": 0,
}
_TAUGHT_DENSE = {**_TAUGHT, "filters": 8, "relation_loss": 4.0, "penalty": 0.05}
_TAUGHT_SPARSE = {**_TAUGHT, "relation_loss": 0.05, "penalty": 0.08}


def is_dense(graph: Graph) -> bool:
    return len(graph.train) >= _DENSE * len(graph.entities)


def affordable_teacher(graph: Graph, seconds: float) -> int:
    """Its width, or 0 where the network does as well without one."""
    if not _MANY_ENTITIES <= len(graph.entities) < _TOO_MANY_TO_UPDATE:
        return 0
    for width, each, least in _DENSE_TEACHERS if is_dense(graph) else _SPARSE_TEACHERS:
        if seconds >= max(each * len(graph.train), least):
            return width
    return 0


def recipe(graph: Graph, time_limit: float, teacher_dimension: int) -> dict[str, Any]:
    settings = {**_EVERY_GRAPH, **_for_size(graph, time_limit)}
    if teacher_dimension:
        settings |= _TAUGHT_DENSE if is_dense(graph) else _TAUGHT_SPARSE
    steps_per_pass = 2 * len(graph.train) / settings["batch_size"]
    passes, passes_before_overfitting = (10, 20) if is_dense(graph) else (40, 100)
    return {
        "teacher_dimension": teacher_dimension,
        "steps": min(max(int(passes * steps_per_pass), _LEAST_STEPS), _MOST_STEPS),
        "first_cycle": max(int(passes_before_overfitting * steps_per_pass), _LEAST_CYCLE),
        **settings,
    }


def _for_size(graph: Graph, time_limit: float) -> dict[str, Any]:
    entity_count = len(graph.entities)
    if entity_count < _MANY_ENTITIES:
        small = _SMALL_IN_HASTE if 0 < time_limit < _SECONDS_TO_OVERFIT else _SMALL
        return _TINY if entity_count < _FEW_ENTITIES else small
    if entity_count >= _TOO_MANY_TO_UPDATE:
        return _HUGE_DENSE if is_dense(graph) else _HUGE_SPARSE
    return _LARGE_DENSE if is_dense(graph) else _LARGE_SPARSE
